"""What the terminal view, the status page and other subscribers have in common."""
