"""Starts the user's own service from a shell line, waits until it answers, and stops it."""

import re
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector
from time import monotonic, sleep

from sweep_core.addresses import LOOPBACK, url_to_reach
from sweep_core.errors import InputError, UnreachableError
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.masking import without_secrets_of
from sweep_lab.runtime.output_tail import OutputTail, output_tail
from sweep_lab.runtime.supervisor import Supervised, supervised
from sweep_server.hosting import listen

START_TIMEOUT_S = 60.0
STOP_GRACE_S = 5
LINES_SHOWN = 20

_LONGEST_LINE_SHOWN = 300
_LOOK_EVERY_S = 0.05
_SOCKET_TIMEOUT_S = 2
# With a dollar before it, it is the shell's own.
_PLACEHOLDER = re.compile(r"(?<!\$)\{(host|port)\}")


class ServiceError(UnreachableError):
    """The service did not start, or ended before there was anything to measure."""


@dataclass(frozen=True)
class Service:
    """How to start a service.

    Attributes:
        command: A line for `sh`, in which `{host}` and `{port}` are where it should listen.
        folder: Where it runs.
        ready: A path that answers 2xx once it is ready. Without one, an open port will do.
        variables: Added to its environment.
    """

    command: str = field(repr=False)
    folder: Path
    ready: str | None = None
    start_timeout_s: float = START_TIMEOUT_S
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    def fixed_port(self) -> int | None:
        """The `PORT` among its variables, unless the command is told another."""
        if "PORT" not in self.variables or "port" in _PLACEHOLDER.findall(self.command):
            return None
        text = self.variables["PORT"]
        if not (re.fullmatch("[0-9]{1,5}", text) and 0 < int(text) < 2**16):
            raise InputError("PORT is from 1 to 65535; leave it out to get a free one")
        return int(text)


class RunningService:
    """A started service at `url`."""

    def __init__(
        self, url: str, process: Supervised, tail: OutputTail, given: Mapping[str, str]
    ) -> None:
        self.url, self.tail = url, tail
        self._process, self._given = process, given

    def ending(self, within_s: float = 0) -> str | None:
        """How it ended, like `ended with code 1`; None if it runs on."""
        try:
            code = self._process.wait(within_s)
        except subprocess.TimeoutExpired:
            return None
        with suppress(ValueError):
            return f"was ended by {signal.Signals(-code).name}"
        return f"ended with code {code}"

    def output(self) -> str:
        """The end of its standard output and error, without its secrets."""
        return without_secrets_of(self._given, self.tail.text())

    def last_output(self) -> str:
        """Its last lines under a heading, to follow a message."""
        if not (lines := self.output().rstrip().splitlines()[-LINES_SHOWN:]):
            return "It printed nothing."
        indented = (f"  {line[:_LONGEST_LINE_SHOWN]}" for line in lines)
        return "\n".join(["Its last output:", *indented])


@contextmanager
def running_service(
    service: Service, host: str, environment: Mapping[str, str], stop: StopRequests
) -> Iterator[RunningService]:
    """Run a service during this block, which begins once it is ready.

    Its variables are added over `environment`. A stop before it is ready is a `KeyboardInterrupt`.
    """
    port = _free_port(host, service.fixed_port())
    address = {"host": host, "port": str(port)}
    line = _PLACEHOLDER.sub(lambda match: address[match[1]], service.command)
    # Python would hold its output back, since that goes to a file, and lose it if it is killed.
    env = {"PYTHONUNBUFFERED": "1", **environment, "PORT": str(port), **service.variables}
    with ExitStack() as stack:
        try:
            tail = stack.enter_context(output_tail())
            shell = supervised(
                ["/bin/sh", "-c", line],
                cwd=service.folder,
                env=env,
                output=tail.file,
                grace_s=STOP_GRACE_S,
            )
            process = stack.enter_context(shell)
        except OSError as error:
            raise ServiceError(f"the service cannot be started: {error}") from None
        given = env | {"command": line}  # either may hold a secret
        running = RunningService(url_to_reach(host, port), process, tail, given)
        _Start(service, running, stop).await_ready(host, port)
        yield running


def _free_port(host: str, wanted: int | None) -> int:
    """Find a port, or check the wanted one, so that no other program is taken for the service."""
    try:
        with listen(host, wanted or 0) as listener:
            return int(listener.getsockname()[1])
    except InputError as error:
        raise ServiceError(f"the service {error}") from None


class _Start:
    """The wait for a service to be ready."""

    def __init__(self, service: Service, running: RunningService, stop: StopRequests) -> None:
        self._service, self._running, self._stop = service, running, stop
        self._deadline = monotonic() + service.start_timeout_s

    def await_ready(self, host: str, port: int) -> None:
        while obstacle := self._obstacle(host, port):
            self._check(obstacle)
            sleep(_LOOK_EVERY_S)

    def _obstacle(self, host: str, port: int) -> str | None:
        """Ask once, and say why it is not ready, if it is not."""
        url = self._running.url + (self._service.ready or "")
        with closing(HTTPConnection(host, port, timeout=_SOCKET_TIMEOUT_S)) as connection:
            try:
                connection.connect()
            except OSError:
                told = "{port} or $PORT" if host == LOOPBACK else "{host}, and {port} or $PORT"
                return f"nothing listens at {self._running.url}; the command should use {told}"
            if not self._service.ready:
                return None
            try:
                connection.request("GET", self._service.ready)
                with DefaultSelector() as selector:
                    selector.register(connection.sock, EVENT_READ)
                    while not selector.select(_LOOK_EVERY_S):
                        self._check(f"{url} does not answer")
                with connection.getresponse() as response:
                    status = response.status
            except (OSError, HTTPException) as error:
                return f"{url} gives no HTTP reply ({type(error).__name__})"
        return None if 200 <= status < 300 else f"{url} answers {status}"

    def _check(self, obstacle: str) -> None:
        """Raise if there is no use in waiting on."""
        if self._stop:
            raise KeyboardInterrupt
        self._running.tail.trim()
        if ending := self._running.ending():
            hint = "; it must stay in the foreground" if ending.endswith("code 0") else ""
            cause = f"{ending} before it was ready{hint}"
        elif monotonic() > self._deadline:
            timeout_s = self._service.start_timeout_s
            cause = f"was not ready within its start-timeout of {timeout_s:g} s: {obstacle}"
        else:
            return
        raise ServiceError(f"the service {cause}. {self._running.last_output()}")
