"""Running the relay, Prometheus and Grafana together."""

import ctypes
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep

from sweep_core.errors import InputError, SweepfarmError
from sweep_core.locks import locked
from sweep_lab.monitor.programs import LOOPBACK, Program, find_grafana, grafana, prometheus
from sweep_lab.monitor.relay import relaying
from sweep_server.hosting import listen

USUAL_PROMETHEUS_PORT, USUAL_GRAFANA_PORT = 9090, 3000
START_TIMEOUT_S = 180
STOP_TIMEOUT_S = 30

_PR_SET_PDEATHSIG = 1
_ERROR_LINE = re.compile(r"level=error|^error|^panic", re.IGNORECASE)


@dataclass(frozen=True)
class _Child:
    program: Program
    process: subprocess.Popen[bytes]
    log: Path

    def is_ready(self) -> bool:
        with (
            suppress(OSError, HTTPException),
            closing(HTTPConnection(LOOPBACK, self.program.port, timeout=2)) as connection,
        ):
            connection.request("GET", self.program.ready_path)
            return connection.getresponse().status == 200
        return False

    def check(self) -> None:
        if self.process.poll() is not None:
            lines = self.log.read_text(encoding="utf-8", errors="replace").splitlines()
            errors = [line for line in lines if _ERROR_LINE.search(line)]
            cause = f": {errors[-1].strip()}" if errors else ""
            code = self.process.returncode
            raise SweepfarmError(f"{self.program.name} ended with code {code}{cause}")


@dataclass(frozen=True)
class Stack:
    children: list[_Child]

    @property
    def urls(self) -> dict[str, str]:
        return {child.program.name.lower(): child.program.url for child in self.children}

    def wait(self, until: Callable[[], object]) -> None:
        """Raises if one of the programs ends first."""
        while not until():
            for child in self.children:
                child.check()
            sleep(0.1)


def usual_data_folder() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data, "sweepfarm", "metrics")


@contextmanager
def monitoring(
    data: Path, prometheus_port: int | None, grafana_port: int | None
) -> Iterator[Stack]:
    """Entered once scraping has begun. A port of None is the usual one or, if taken, a free one."""
    with ExitStack() as running:
        scratch = Path(running.enter_context(TemporaryDirectory(prefix="sweepfarm-monitor-")))
        relay = running.enter_context(relaying())
        with ExitStack() as held:
            port = _reserve(held, prometheus_port, USUAL_PROMETHEUS_PORT)
            programs = [prometheus(port, data, scratch, relay.address)]
            if found := find_grafana():
                port = _reserve(held, grafana_port, USUAL_GRAFANA_PORT)
                programs.append(grafana(*found, port, scratch, programs[0].url))
        running.enter_context(_claimed(data))
        stack = Stack([running.enter_context(_started(each, scratch)) for each in programs])
        deadline = monotonic() + START_TIMEOUT_S

        def is_ready() -> bool:
            if monotonic() > deadline:
                raise SweepfarmError(f"the monitor did not start within {START_TIMEOUT_S} s")
            return relay.was_scraped.is_set() and all(each.is_ready() for each in stack.children)

        stack.wait(is_ready)
        yield stack


def _reserve(held: ExitStack, asked: int | None, usual: int) -> int:
    try:
        listener = listen(LOOPBACK, usual if asked is None else asked)
    except InputError:
        if asked is not None:
            raise
        listener = listen(LOOPBACK, 0)  # Debian's package, for one, starts a service there
    return int(held.enter_context(listener).getsockname()[1])


def _claimed(data: Path) -> AbstractContextManager[None]:
    """Debian's Prometheus takes no lock of its own, and two in one folder corrupt it."""
    taken = f"another monitor is using {data}; stop it, or give --data"
    return locked(data / "monitor.lock", taken)


@contextmanager
def _started(program: Program, scratch: Path) -> Iterator[_Child]:
    log = scratch / f"{program.name}.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            program.command,
            env=os.environ | program.variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=_end_with_us(),
        )
    try:
        yield _Child(program, process, log)
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_TIMEOUT_S)
        process.kill()
        process.wait()


def _end_with_us() -> Callable[[], object] | None:
    """Even when we are killed: a Prometheus left behind would share its folder with the next."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
