"""The Mine Hunter host: every TCP connection is one agent with boards of its own."""
