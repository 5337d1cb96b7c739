"""Prometheus and Grafana on this machine, fed by whatever of ours runs here."""
