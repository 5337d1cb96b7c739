"""Locust as a child process. Importing it here would patch this whole process with gevent."""

import os
import signal
import site
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from select import select
from tempfile import TemporaryDirectory, TemporaryFile
from time import monotonic
from typing import IO

import msgspec

from sweep_core.errors import SweepfarmError
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.targets import announce
from sweep_lab.workloads.load.options import LoadOptions
from sweep_loadtest.engine.adjustment import Adjustment
from sweep_loadtest.engine.stats import GeneratorReport, decode_report
from sweep_loadtest.engine.timeouts import Timeouts

LOOPBACK = "127.0.0.1"
# Beyond the reply timeout. Generators report every second, so this is spent on starting.
SILENCE_S = 120
_POLL_S = 0.02


def locust_reports(
    options: LoadOptions, wanted: Callable[[], Adjustment], seed: int | None, stop: StopRequests
) -> Iterator[GeneratorReport]:
    """Run the test, and yield each generator's reports up to its last.

    `wanted` is asked many times a second for the load and the timeouts, and the test follows it.
    """
    timeouts = (in_force := wanted()).timeouts

    def adjust() -> None:
        nonlocal in_force
        if (new := wanted()) != in_force:
            in_force = new
            with suppress(OSError):
                ours.sendall(msgspec.json.encode(new) + b"\n")

    with ExitStack() as stack:
        ours, theirs = map(stack.enter_context, socket.socketpair())
        folder = stack.enter_context(TemporaryDirectory())
        log = stack.enter_context(TemporaryFile())
        stack.enter_context(_locust(_arguments(options, timeouts, seed), theirs, folder, log))
        with suppress(OSError):  # if Locust has died, its log says why
            ours.sendall(msgspec.json.encode((options.servers, options.access)) + b"\n")
        lines = _lines(ours, timeouts.housekeeping_s + SILENCE_S, stop, adjust)
        running = options.processes
        if metrics_port := next(lines, None):
            stack.enter_context(announce("load", f"{LOOPBACK}:{int(metrics_port)}"))
        has_reported = False
        for report in map(decode_report, lines):
            yield report
            has_reported = True
            if not (running := running - report.is_last):
                return
        if not (has_reported or stop):
            log.seek(0)
            last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise SweepfarmError(f"Locust did not start: {last_line or 'it gave no reason'}")


def _arguments(options: LoadOptions, timeouts: Timeouts, seed: int | None) -> list[str]:
    users = options.users or options.processes
    values = {
        "player": options.profile,
        "shape": options.shape,
        "users": users,
        "spawn-rate": users,
        "rate": options.rate or 0,
        "window": options.duration_s,
        "arrivals": options.arrivals,
        "arrival-seed": seed or 0,
        "reply-timeout": timeouts.reply_s,
        "housekeeping-timeout": timeouts.housekeeping_s,
        "end-patience": timeouts.patience_s or 0,
        "metrics-port": 0,
        "loglevel": "ERROR",
    }
    if options.processes > 1:
        with socket.create_server((LOOPBACK, 0)) as spare:
            port = spare.getsockname()[1]
        values |= {"processes": options.processes, "master-bind-port": port, "master-port": port}
    return ["--headless", "--only-summary", *(f"--{key}={each}" for key, each in values.items())]


@contextmanager
def _locust(
    arguments: list[str], channel: socket.socket, folder: str, log: IO[bytes]
) -> Iterator[None]:
    # The user's own Locust variables, and their files here and at home, are meant for other tests.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("LOCUST_")}
    environment |= {"HOME": folder, "PYTHONUSERBASE": site.getuserbase()}
    locust = [sys.executable, "-P", "-m", "sweep_loadtest", f"--parent-fd={channel.fileno()}"]
    with subprocess.Popen(
        [*locust, *arguments],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        pass_fds=[channel.fileno()],
        start_new_session=True,
    ) as process:
        channel.close()
        try:
            yield
        finally:
            with suppress(ProcessLookupError, PermissionError):  # macOS, if it has ended
                os.killpg(process.pid, signal.SIGKILL)


def _lines(
    channel: socket.socket, silence_s: float, stop: StopRequests, meanwhile: Callable[[], None]
) -> Iterator[bytes]:
    """Read lines until Locust ends or falls silent. A stop closes our half, which stops Locust."""
    unread, last_read = b"", monotonic()
    while not stop.urgent and monotonic() - last_read < silence_s:
        if stop:
            with suppress(OSError):
                channel.shutdown(socket.SHUT_WR)
        meanwhile()
        if select([channel], [], [], _POLL_S)[0]:
            try:
                data = channel.recv(2**16)
            except ConnectionResetError:  # it ended before it had read our line
                return
            if not data:
                return
            *lines, unread = (unread + data).split(b"\n")
            last_read = monotonic()
            yield from lines
