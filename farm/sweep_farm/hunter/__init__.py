"""Our Mine Hunter agent, for any host of the protocol."""
