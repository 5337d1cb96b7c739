"""The classic game on the command line: reading its files, and showing boards."""
