"""Mine Hunter in a terminal: hosting, playing, and the record that both print."""
