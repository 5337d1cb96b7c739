"""Locust as a child process. Importing it here would patch this whole process with gevent."""

import os
import site
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from math import ceil
from select import select
from tempfile import TemporaryDirectory
from time import monotonic, sleep
from typing import TYPE_CHECKING, Self

import msgspec

from sweep_core.addresses import LOOPBACK, url_to_reach
from sweep_core.errors import SweepfarmError
from sweep_lab.display.progress import console
from sweep_lab.inputs.options import Placement
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.output_tail import output_tail
from sweep_lab.runtime.supervisor import supervised
from sweep_lab.runtime.targets import announce
from sweep_lab.workloads.load.options import LoadOptions
from sweep_loadtest.engine.config import Adjustment, LoadTest
from sweep_loadtest.engine.link import Exiting, Listening, decode_message
from sweep_loadtest.engine.stats import GeneratorReport

if TYPE_CHECKING:
    from sweep_lab.runtime.tunnel import Tunnel

# Beyond the reply timeout. Generators report every second, so this is spent on starting.
SILENCE_S = 120
# If this process is killed, Locust has this long to check its boards in, or to log its users out.
WIND_DOWN_S = 15
MAX_LINES_SHOWN = 100
_CHILD = "sweep_loadtest.child"
_POLL_S = 0.02


class LocustRun:
    """Locust's master and workers, which run during this object's block.

    Attributes:
        exit_code: What a locustfile's hooks set, or 0; None until Locust has said so.
    """

    def __init__(
        self,
        options: LoadOptions,
        test: LoadTest,
        placement: Placement,
        stop: StopRequests,
        is_quiet: bool,
    ) -> None:
        self._options, self._test, self._placement, self._stop = options, test, placement, stop
        self._lines_left = 0 if is_quiet or not options.locustfile else MAX_LINES_SHOWN
        self._tunnels: list[Tunnel] = []
        self._is_ended = False
        self.exit_code: int | None = None

    def __enter__(self) -> Self:
        options, placement = self._options, self._placement
        with socket.create_server((LOOPBACK, 0)) as spare:
            self._master_port = spare.getsockname()[1]
        with ExitStack() as stack:
            self._link, theirs = map(stack.enter_context, socket.socketpair())
            self._output = stack.enter_context(output_tail())
            folder = stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
            child = [sys.executable, "-P", "-m", _CHILD, options.profile, str(theirs.fileno())]
            master = supervised(
                [*child, *self._arguments()],
                cwd=None if options.locustfile else folder,
                env=None if options.locustfile else _bare(folder),
                output=self._output.file,
                pass_fds=[theirs.fileno()],
                grace_s=WIND_DOWN_S,
                scratch=folder,
            )
            if placement.ray_address:  # first, so that nothing is sent while they are awaited
                from sweep_lab.workloads.load.ray_workers import placed_workers

                worker = [_CHILD, options.profile, "-", "--loglevel=ERROR"]
                self._tunnels = stack.enter_context(
                    placed_workers(options, worker, WIND_DOWN_S, self._stop)
                )
            self._process = stack.enter_context(master)
            stack.callback(self._process.kill)
            theirs.close()
            self._send((self._test, (placement.metrics_host, placement.metrics_port)))
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def end(self) -> None:
        """End the test early, as a request to stop does."""
        self._is_ended = True

    def reports(self, wanted: Callable[[], Adjustment]) -> Iterator[GeneratorReport]:
        """Yield each generator's reports up to its last.

        `wanted` is asked many times a second for the load and the timeouts, which the test follows.
        """
        in_force, running, has_reported = wanted(), self._options.processes, False
        for line in self._lines():
            if (new := wanted()) != in_force:
                self._send(in_force := new)
            message = line and decode_message(line)
            if isinstance(message, Listening):
                self._admit(message)
            elif isinstance(message, Exiting):
                self.exit_code = abs(message.exit_code or 0)
                self._await_workers()
                break
            elif message:
                yield message
                has_reported = True
                # A locustfile's `on_stop` and its last hooks are still to run.
                if not ((running := running - message.is_last) or self._options.locustfile):
                    return
            elif not has_reported and any(each.is_lost for each in self._tunnels):
                raise SweepfarmError("a generator was lost before the test began")
        self._show_output()
        if not (has_reported or self._stop):
            why = self._output.last_lines() or "it gave no reason"
            raise SweepfarmError(f"Locust did not start: {why}")

    def _arguments(self) -> list[str]:
        options, port = self._options, self._master_port
        users = options.users or options.processes
        values: dict[str, object] = {"loglevel": "ERROR"}
        if file := options.locustfile:
            users = options.users or file.facts.fixed_users
            values["locustfile"] = os.path.abspath(file.path)  # noqa: PTH100 (keeps links)
            # A user that a shape takes away first ends its task, or slow requests would go missing.
            values["stop-timeout"] = ceil(self._test.timeouts.reply_s)
            if options.servers:
                values["host"] = options.servers[0]
        if not options.has_own_shape:
            values |= {"users": users, "spawn-rate": max(users, 1)}
        flags = ["--headless", "--only-summary"]
        if self._placement.ray_address or options.processes > 1:
            values |= {"master-bind-host": LOOPBACK, "master-bind-port": port, "master-port": port}
            count = "expect-workers" if self._placement.ray_address else "processes"
            values[count] = options.processes
            flags += ["--master"] * bool(self._placement.ray_address)
        return [*flags, *(f"--{key}={each}" for key, each in values.items())]

    def _admit(self, master: Listening) -> None:
        """Let Prometheus and the cluster's workers at the master."""
        metrics_at = url_to_reach(self._placement.metrics_host, master.metrics_port)
        self._running.enter_context(announce("load", metrics_at))
        for each in self._tunnels:
            each.join(self._master_port)

    def _await_workers(self) -> None:
        """Let the workers run their last hooks. The master waits for those that it forked."""
        deadline = monotonic() + self._test.timeouts.housekeeping_s
        while self._is_busy() and monotonic() < deadline and not self._stop.urgent:
            sleep(_POLL_S)

    def _is_busy(self) -> bool:
        return self._process.poll() is None or any(each.is_open for each in self._tunnels)

    def _send(self, message: object) -> None:
        with suppress(OSError):  # if Locust has died, its output says why
            self._link.sendall(msgspec.json.encode(message) + b"\n")

    def _lines(self) -> Iterator[bytes]:
        """Read lines until Locust ends or falls silent, and yield an empty one between them."""
        unread, last_read = b"", monotonic()
        silence_s = 2 * self._test.timeouts.housekeeping_s + SILENCE_S
        while not self._stop.urgent and monotonic() - last_read < silence_s:
            if self._stop or self._is_ended:
                with suppress(OSError):
                    self._link.shutdown(socket.SHUT_WR)  # which stops Locust
            if self._options.locustfile:
                self._show_output()
            yield b""
            if select([self._link], [], [], _POLL_S)[0]:
                try:
                    data = self._link.recv(2**20)
                except ConnectionResetError:  # it ended before it had read our line
                    return
                if not data:
                    return
                *lines, unread = (unread + data).split(b"\n")
                last_read = monotonic()
                yield from lines

    def _show_output(self) -> None:
        lines = self._output.new_lines()
        for each in self._tunnels:
            lines += (each.printed.pop(0) for _ in range(len(each.printed)))
        if lines and self._lines_left:
            console.print(self._test.access.headers.hidden_in("\n".join(lines[: self._lines_left])))
            self._lines_left = max(self._lines_left - len(lines), 0)
            if not self._lines_left:
                console.print("The rest of the locustfile's output is not shown.")


def _bare(home: str) -> dict[str, str]:
    """The environment without the user's own Locust settings, which are meant for other tests."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith("LOCUST_")}
    return kept | {"HOME": home, "PYTHONUSERBASE": site.getuserbase()}
