"""The Mine Hunter protocol: its messages and their encoding."""
