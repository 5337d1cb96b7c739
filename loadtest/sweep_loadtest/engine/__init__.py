"""Pacing, connections, statistics, master and workers. `workload` says what plugs in."""
