"""The dashboards as code. `python -m sweep_dashboards.generator` rewrites their JSON."""

from pathlib import Path

from sweep_dashboards import GRAFANA
from sweep_dashboards.generator import farm, score, server


def dashboard_files() -> dict[Path, str]:
    pages = {"score": score.page(), "server": server.page(), "farm": farm.page()}
    return {GRAFANA / "dashboards" / f"{name}.json": text for name, text in pages.items()}
