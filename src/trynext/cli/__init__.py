"""The command line: arguments in, a page or JSON out."""
