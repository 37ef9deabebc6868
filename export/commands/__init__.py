"""One module for each `rackcast-export` subcommand."""
