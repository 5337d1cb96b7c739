"""Traces of single boards: what one holds, how it is recorded, and which ones are kept."""
