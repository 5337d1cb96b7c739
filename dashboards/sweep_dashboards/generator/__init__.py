"""The dashboards as code. `python -m sweep_dashboards.generator` rewrites their JSON."""
