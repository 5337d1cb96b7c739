"""Pages that open offline, and the charts on them."""
