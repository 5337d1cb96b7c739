"""The Mine Hunter wire: its messages, their framing, and how a board is spelt in them."""
