"""The built-in strategies, and the loading of a user's own."""
