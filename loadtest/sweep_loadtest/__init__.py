"""Load tests under Locust: an `engine` for any HTTP service, and the `workloads` it sends."""
