"""One module for each `rackcast` subcommand."""
