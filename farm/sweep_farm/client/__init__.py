"""The farm's HTTP client: connections, their pool, and the probe that identifies a server."""
