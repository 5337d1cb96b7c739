"""The driver of a contest on Ray: it gives workers their quotas, and adds up their reports."""
