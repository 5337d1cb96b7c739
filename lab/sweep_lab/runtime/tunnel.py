"""Runs a Python module on a Ray node, and joins its one connection to a loopback port of ours.

The bytes travel in Ray's calls. So neither end listens beyond loopback, Ray's token guards the
link, and it works from behind `ray://`. Import this inside `ray_session`.
"""

import os
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from select import select
from tempfile import mkdtemp
from threading import Thread
from typing import Any, NamedTuple

import psutil
import ray

from sweep_core.addresses import LOOPBACK
from sweep_lab.runtime.output_tail import output_tail
from sweep_lab.runtime.supervisor import supervised

_LOOK_EVERY_S = 0.5
_READ_BYTES = 2**20


class Node(NamedTuple):
    name: str
    address: str

    @property
    def is_this_machine(self) -> bool:
        ours = {each.address for card in psutil.net_if_addrs().values() for each in card}
        return self.name == socket.gethostname() and self.address in ours


class _NodeEnd:
    """The actor. What it starts ends with it, and it ends with the driver."""

    def __init__(self) -> None:
        self._running = ExitStack()

    def node(self) -> tuple[str, str]:
        return socket.gethostname(), ray.util.get_node_ip_address()

    def start(self, arguments: Sequence[str], files: Mapping[str, bytes], grace_s: float) -> bool:
        """Start the module, and say whether it connected before it ended."""
        enter, folder = self._running.enter_context, mkdtemp(prefix="sweepfarm-")
        for name, content in files.items():
            (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        self._output = enter(output_tail())
        with socket.create_server((LOOPBACK, 0)) as listener:
            *first, last = arguments
            command = [sys.executable, "-P", "-m", *first, f"{last}{listener.getsockname()[1]}"]
            env = {n: v for n, v in os.environ.items() if not n.startswith("LOCUST_")}
            process = enter(
                supervised(
                    command,
                    cwd=folder,
                    env=env,
                    output=self._output.file,
                    grace_s=grace_s,
                    scratch=folder,
                )
            )
            self._running.callback(process.kill)
            while not select([listener], [], [], _LOOK_EVERY_S)[0]:
                if process.poll() is not None:
                    return False
            self._connection = enter(_without_delay(listener.accept()[0]))
        return True

    def read(self) -> tuple[bytes | None, list[str]]:
        """What it has sent, or None once it has closed the connection, and what it has printed."""
        data: bytes | None = b""
        if select([self._connection], [], [], _LOOK_EVERY_S)[0]:
            data = _receive(self._connection) or None
        return data, self._output.new_lines()

    def write(self, data: bytes) -> None:
        with suppress(OSError):
            self._connection.sendall(data)

    def last_output(self) -> str:
        return self._output.last_lines()

    def stop(self) -> None:
        self._running.close()


class Tunnel:
    """An actor that holds one CPU. Its methods that return Ray's references do not wait.

    Attributes:
        printed: The lines that the module has printed. Its owner may empty the list.
    """

    def __init__(self) -> None:
        actor: Any = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_NodeEnd)
        self._actor = actor.options(max_concurrency=4).remote()  # to write while it reads
        self._reading: Thread | None = None
        self.printed: list[str] = []
        self.is_started = False

    def node(self) -> Any:
        """A reference to the fields of its `Node`, which is ready once it has been placed."""
        return self._actor.node.remote()

    def start(self, arguments: Sequence[str], files: Mapping[str, bytes], grace_s: float) -> Any:
        """Run `python -m ARGUMENTS` among `files`. The port is appended to the last argument.

        If the actor dies, the module gets SIGTERM, and SIGKILL after `grace_s`.
        """
        self.is_started = True
        return self._actor.start.remote(arguments, files, grace_s)

    def last_output(self) -> Any:
        return self._actor.last_output.remote()

    def join(self, port: int) -> None:
        """Carry its connection to our `port`, until either end closes it or the actor dies."""
        ours = _without_delay(socket.create_connection((LOOPBACK, port)))
        self._reading = Thread(target=self._carry_here, args=[ours], daemon=True)
        self._reading.start()
        Thread(target=self._carry_there, args=[ours], daemon=True).start()

    @property
    def is_open(self) -> bool:
        return bool(self._reading and self._reading.is_alive())

    @property
    def is_lost(self) -> bool:
        return bool(self._reading) and not self.is_open

    def stop(self) -> Any:
        return self._actor.stop.remote()

    def kill(self) -> None:
        ray.kill(self._actor)

    # Ray's client raises errors of many kinds, bare ones too, once its link is broken.
    def _carry_here(self, ours: socket.socket) -> None:
        with suppress(Exception):
            data: bytes | None = b""
            while data is not None:
                data, lines = ray.get(self._actor.read.remote())
                self.printed += lines
                with suppress(OSError):  # it may print on after our end has gone
                    ours.sendall(data or b"")
        with suppress(OSError):
            ours.shutdown(socket.SHUT_RDWR)

    def _carry_there(self, ours: socket.socket) -> None:
        with ours, suppress(Exception):
            while data := _receive(ours):
                ray.get(self._actor.write.remote(data))


def _receive(connection: socket.socket) -> bytes:
    with suppress(OSError):
        return connection.recv(_READ_BYTES)
    return b""


def _without_delay(connection: socket.socket) -> socket.socket:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
