"""Mine Hunter in a terminal: hosting, playing, and the summary that both print."""
