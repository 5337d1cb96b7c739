"""Statistics of a finished game, computed from its replay. An undefined ratio is None."""
