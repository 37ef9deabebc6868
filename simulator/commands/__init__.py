"""One module for each `rackcast-sim` subcommand."""
