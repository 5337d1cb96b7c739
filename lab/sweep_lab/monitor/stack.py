"""Finding and starting Prometheus and Grafana, and running them together with the relay."""

import ctypes
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep

from sweep_core.addresses import LOOPBACK
from sweep_core.errors import InputError, SweepfarmError
from sweep_core.locks import locked
from sweep_dashboards import GRAFANA, PROMETHEUS
from sweep_lab.monitor.relay import http_get, http_reply, relaying
from sweep_server.hosting import listen

# Where Grafana's own packages put it; their launcher is not on an ordinary user's PATH.
PACKAGED_GRAFANA = Path("/usr/share/grafana")
# They move its bundled plugins here, and tell only their own service. Since Grafana 13.2, the
# Prometheus data source is one of those.
PACKAGED_PLUGINS = Path("/var/lib/grafana/plugins-bundled")

PROMETHEUS_PORT, GRAFANA_PORT = 9090, 3000
START_TIMEOUT_S = 180
STOP_TIMEOUT_S = 30

_PR_SET_PDEATHSIG = 1
_ERROR_LINE = re.compile(r"level=error|^error|^panic", re.IGNORECASE)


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
    """Find Grafana's program and its home, the folder of its pages and defaults."""
    homes = [Path(home).absolute()] if (home := os.environ.get("GF_PATHS_HOME")) else []
    if on_path := shutil.which("grafana"):
        prefix = Path(on_path).resolve().parent.parent
        homes += [prefix, prefix / "share" / "grafana"]
    for each in [*homes, PACKAGED_GRAFANA]:
        program = shutil.which("grafana", path=each / "bin") or on_path
        if program and (each / "conf" / "defaults.ini").is_file():
            return Path(program), each
    return None


def grafana(
    program: Path, home: Path, port: int, scratch: Path, plugins: Path, prometheus_url: str
) -> Program:
    """How to start Grafana. All it shows is provisioned, so its database is temporary."""
    command = [str(program), "server", f"--homepath={home}", f"--config={GRAFANA / 'grafana.ini'}"]
    variables = {
        "GF_SERVER_HTTP_ADDR": LOOPBACK,
        "GF_SERVER_HTTP_PORT": str(port),
        "GF_LOG_MODE": "console",
        "GF_PATHS_PROVISIONING": str(GRAFANA / "provisioning"),
        **{f"GF_PATHS_{use}": str(scratch / use.lower()) for use in ("DATA", "LOGS")},
        "GF_PATHS_PLUGINS": str(plugins),
        "SWEEPFARM_DASHBOARDS": str(GRAFANA / "dashboards"),
        "SWEEPFARM_PROMETHEUS": prometheus_url,
    }
    if home == PACKAGED_GRAFANA and os.access(PACKAGED_PLUGINS, os.R_OK | os.X_OK):
        bundled = os.environ.get("GF_PATHS_BUNDLED_PLUGINS") or str(PACKAGED_PLUGINS)
        variables["GF_PATHS_BUNDLED_PLUGINS"] = bundled
    return Program("Grafana", command, port, "/api/health", variables)


def _missing_data_source(grafana: Program, home: Path, plugins: Path) -> str | None:
    """Say how to add the Prometheus data source if Grafana lacks it: it is healthy even so."""
    reply = http_reply(f"{LOOPBACK}:{grafana.port}", "/api/plugins/prometheus/settings", 10)
    if reply is None or reply[0] != HTTPStatus.NOT_FOUND:
        return None
    install = [grafana.command[0], "cli", "--homepath", str(home), "--pluginsDir", str(plugins)]
    return (
        "this Grafana has no Prometheus data source, which is a plugin since 13.2, so no "
        f"dashboards; add it with `{shlex.join(install)} plugins install prometheus`"
    )


@dataclass(frozen=True)
class _RunningProgram:
    program: Program
    process: subprocess.Popen[bytes]
    log: Path

    def is_ready(self) -> bool:
        return http_get(f"{LOOPBACK}:{self.program.port}", self.program.ready_path, 2) is not None

    def check(self) -> None:
        if self.process.poll() is not None:
            lines = self.log.read_text(encoding="utf-8", errors="replace").splitlines()
            errors = [line for line in lines if _ERROR_LINE.search(line)]
            cause = f": {errors[-1].strip()}" if errors else ""
            code = self.process.returncode
            raise SweepfarmError(f"{self.program.name} ended with code {code}{cause}")


@dataclass(frozen=True)
class MonitorStack:
    children: list[_RunningProgram]
    grafana_fault: str | None = None

    @property
    def urls(self) -> dict[str, str]:
        return {child.program.name.lower(): child.program.url for child in self.children}

    def wait(self, until: Callable[[], object]) -> None:
        """Block until `until()` is true, or raise if one of the programs ends first."""
        while not until():
            for child in self.children:
                child.check()
            sleep(0.1)


def default_data_folder() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data, "sweepfarm", "metrics")


@contextmanager
def monitoring(
    data: Path, prometheus_port: int | None, grafana_port: int | None
) -> Iterator[MonitorStack]:
    """Run the stack, yielding once scraping begins. A port of None is the default or a free one."""
    with ExitStack() as running:
        scratch = Path(running.enter_context(TemporaryDirectory(prefix="sweepfarm-monitor-")))
        relay = running.enter_context(relaying())
        plugins = Path(os.environ.get("GF_PATHS_PLUGINS") or data / "grafana-plugins").absolute()
        with ExitStack() as held:
            port = _reserve(held, prometheus_port, PROMETHEUS_PORT)
            programs = [prometheus(port, data, scratch, relay.address)]
            if found := find_grafana():
                port = _reserve(held, grafana_port, GRAFANA_PORT)
                programs.append(grafana(*found, port, scratch, plugins, programs[0].url))
        # Debian's Prometheus takes no lock of its own, and two in one folder corrupt it.
        taken = f"another monitor is using {data}; stop it, or give --data"
        running.enter_context(locked(data / "monitor.lock", taken))
        stack = MonitorStack([running.enter_context(_started(each, scratch)) for each in programs])
        deadline = monotonic() + START_TIMEOUT_S

        def is_ready() -> bool:
            if monotonic() > deadline:
                raise SweepfarmError(f"the monitor did not start within {START_TIMEOUT_S} s")
            return relay.was_scraped.is_set() and all(each.is_ready() for each in stack.children)

        stack.wait(is_ready)
        if found and (fault := _missing_data_source(programs[1], found[1], plugins)):
            stack.children[1].process.terminate()
            stack = MonitorStack(stack.children[:1], fault)
        yield stack


def _reserve(held: ExitStack, asked: int | None, default: int) -> int:
    try:
        listener = listen(LOOPBACK, default if asked is None else asked)
    except InputError:
        if asked is not None:
            raise
        listener = listen(LOOPBACK, 0)  # Debian's package, for one, starts a service there
    return int(held.enter_context(listener).getsockname()[1])


@contextmanager
def _started(program: Program, scratch: Path) -> Iterator[_RunningProgram]:
    log = scratch / f"{program.name}.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            program.command,
            env=os.environ | program.variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=_exit_with_parent(),
        )
    try:
        yield _RunningProgram(program, process, log)
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_TIMEOUT_S)
        process.kill()
        process.wait()


def _exit_with_parent() -> Callable[[], object] | None:
    """A hook that ends the child if we are killed, or it would share its folder with the next."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
