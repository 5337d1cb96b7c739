"""The workloads that the load engine can send."""
