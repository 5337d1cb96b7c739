"""Plays the real strategies by the real rules, in virtual time."""
