"""One module a command, each exposing `command`. Heavy imports wait until it runs."""
