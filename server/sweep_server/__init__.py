"""The three ways to host a game: the contest, Mine Hunter and the arcade."""
