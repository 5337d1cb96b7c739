"""The async contest's server."""
