"""The workload of `--locustfile`: a user's own file, which Locust runs unchanged."""
