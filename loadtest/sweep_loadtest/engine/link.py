"""The socket between `sweepfarm load` and Locust's master. Each message is a line of JSON.

The command sends a `LoadTest` with the host and port for its metrics, then any `Adjustment`s, and
closes its half to stop the test. A command line would show the headers and body, which are secret.
"""

import socket
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from sweep_loadtest.engine.config import Adjustment, LoadTest
from sweep_loadtest.engine.stats import GeneratorReport, decode_histogram


class Listening(msgspec.Struct, tag=True):
    """The master's first message. Workers can now connect to it."""

    metrics_port: int


class Exiting(msgspec.Struct, tag=True):
    """The master's last message, with any exit code that a locustfile's hook has set."""

    exit_code: int | None


MasterMessage = Listening | GeneratorReport | Exiting
decode_message = msgspec.json.Decoder(MasterMessage, dec_hook=decode_histogram).decode


class ParentLink:
    """The master's end. Making it reads the `test` and `metrics_at`."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._lines = self._socket.makefile("rb")
        self.test, self.metrics_at = msgspec.json.decode(
            self._lines.readline(), type=tuple[LoadTest, tuple[str, int]]
        )

    def send(self, message: Listening | Exiting | bytes) -> None:
        """Send a message, or an encoded report."""
        line = message if isinstance(message, bytes) else msgspec.json.encode(message)
        with suppress(OSError):
            self._socket.sendall(line + b"\n")

    def adjustments(self) -> Iterator[Adjustment]:
        """Those that the command sends, until it closes its half."""
        with suppress(OSError):
            for line in self._lines:
                yield msgspec.json.decode(line, type=Adjustment)

    def close(self) -> None:
        self._lines.close()
        self._socket.close()
