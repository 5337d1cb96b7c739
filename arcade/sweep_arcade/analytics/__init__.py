"""What a finished game's replay says about how it was played. An undefined ratio is None."""
