"""Contest servers as child processes, one for each shard."""

import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

import msgspec

from sweep_core.errors import InputError, SweepfarmError
from sweep_core.settings import ADMIN_TOKEN, Settings
from sweep_core.shards import shard_settings
from sweep_lab.runtime.targets import announce
from sweep_server.hosting import listen, url_of

START_TIMEOUT_S = 120


@dataclass(frozen=True)
class LocalServer:
    urls: list[str]
    processes: list[subprocess.Popen[bytes]]
    admin_token: str = field(default="", repr=False)

    @property
    def pids(self) -> list[int]:
        return [process.pid for process in self.processes]


def with_admin_token(settings: Settings) -> Settings:
    """Settings for a command's own server, which gets a random token unless the user set one."""
    return replace(settings, admin_token=settings.admin_token or secrets.token_urlsafe())


@contextmanager
def local_server(
    settings: Settings, shards: int = 1, host: str = "127.0.0.1", port: int = 0
) -> Iterator[LocalServer]:
    """Run a server's shards during this block, on consecutive ports from `port` or free ones."""
    if port and port + shards > 65_536:
        raise InputError(f"{shards} shards from port {port} run past the last port, 65535")
    server = LocalServer([], [], settings.admin_token)
    with ExitStack() as running:
        for shard, its_settings in enumerate(shard_settings(settings, shards)):
            with listen(host, port and port + shard) as listener:
                server.urls.append(url_of(listener))
                server.processes.append(running.enter_context(_child(its_settings, listener)))
        for url in server.urls:
            _await_health(url)
            running.enter_context(announce("server", url))
        yield server


@contextmanager
def _child(settings: Settings, listener: socket.socket) -> Iterator[subprocess.Popen[bytes]]:
    variables = settings.variables() | {ADMIN_TOKEN: settings.admin_token}
    # -P keeps the working folder off the child's import path.
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "sweep_server.contest", str(listener.fileno())],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        pass_fds=[listener.fileno()],
        start_new_session=True,
    ) as process:
        try:
            assert process.stdin
            process.stdin.write(msgspec.json.encode((variables, settings.schedule)) + b"\n")
            process.stdin.flush()
            yield process
        finally:
            process.kill()


def _await_health(url: str) -> None:
    """Wait until a server has started. Its socket already listens, so one request is enough."""
    try:
        with closing(HTTPConnection(urlsplit(url).netloc, timeout=START_TIMEOUT_S)) as connection:
            connection.request("GET", "/health")
            connection.getresponse().read()
    except (OSError, HTTPException) as error:
        raise SweepfarmError(f"the server at {url} did not start: {error}") from None
