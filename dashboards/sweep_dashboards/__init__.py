"""Grafana dashboards and Prometheus rules, as files for `monitor`, Compose and Kubernetes."""

from pathlib import Path

GRAFANA = Path(__file__).with_name("grafana")
PROMETHEUS = Path(__file__).with_name("prometheus")
