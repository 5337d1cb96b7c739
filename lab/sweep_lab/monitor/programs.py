"""Finding Prometheus and Grafana, and how each is started on our files."""

import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from sweep_core.errors import SweepfarmError
from sweep_dashboards import GRAFANA, PROMETHEUS

LOOPBACK = "127.0.0.1"
# Where Grafana's own packages put it; their launcher is not on an ordinary user's PATH.
PACKAGED_GRAFANA = Path("/usr/share/grafana")


@dataclass(frozen=True)
class Program:
    name: str
    command: list[str]
    port: int
    ready_path: str
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"


def prometheus(port: int, data: Path, scratch: Path, relay: str) -> Program:
    if not (program := shutil.which("prometheus")):
        raise SweepfarmError(
            "prometheus is not on PATH; install it (apt install prometheus, brew install "
            "prometheus), or run the whole stack with `docker compose up`"
        )
    for name in ("local.yml", "rules.yml"):
        shutil.copyfile(PROMETHEUS / name, scratch / name)
    (scratch / "relay.json").write_text(json.dumps([{"targets": [relay]}]), encoding="utf-8")
    command = [
        program,
        f"--config.file={scratch / 'local.yml'}",
        f"--web.listen-address={LOOPBACK}:{port}",
        f"--storage.tsdb.path={data}",
        "--storage.tsdb.retention.time=15d",
        "--storage.tsdb.retention.size=2GB",
    ]
    return Program("Prometheus", command, port, "/-/ready")


def find_grafana() -> tuple[Path, Path] | None:
    """The program and its home, which is the folder of its pages and defaults."""
    homes = [Path(home).absolute()] if (home := os.environ.get("GF_PATHS_HOME")) else []
    if on_path := shutil.which("grafana"):
        prefix = Path(on_path).resolve().parent.parent
        homes += [prefix, prefix / "share" / "grafana"]
    for each in [*homes, PACKAGED_GRAFANA]:
        program = shutil.which("grafana", path=each / "bin") or on_path
        if program and (each / "conf" / "defaults.ini").is_file():
            return Path(program), each
    return None


def grafana(program: Path, home: Path, port: int, scratch: Path, prometheus_url: str) -> Program:
    """All that it shows is provisioned, so its database lasts only as long as it runs."""
    command = [str(program), "server", f"--homepath={home}", f"--config={GRAFANA / 'grafana.ini'}"]
    variables = {
        "GF_SERVER_HTTP_ADDR": LOOPBACK,
        "GF_SERVER_HTTP_PORT": str(port),
        "GF_LOG_MODE": "console",
        "GF_PATHS_PROVISIONING": str(GRAFANA / "provisioning"),
        **{f"GF_PATHS_{use}": str(scratch / use.lower()) for use in ("DATA", "LOGS", "PLUGINS")},
        "SWEEPFARM_DASHBOARDS": str(GRAFANA / "dashboards"),
        "SWEEPFARM_PROMETHEUS": prometheus_url,
    }
    return Program("Grafana", command, port, "/api/health", variables)
