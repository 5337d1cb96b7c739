"""The command line: a module for each command, which only parses options and prints results."""
