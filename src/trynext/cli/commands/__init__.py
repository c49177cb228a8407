"""One module for each subcommand, each with a function `command`."""
