"""The command line, launching, experiments and reports."""
