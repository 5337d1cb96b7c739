"""The real strategies against the real rules, in virtual time."""
