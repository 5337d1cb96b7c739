"""Opening a listening socket and running an ASGI app on it, for all our servers."""

import logging
import signal
import socket
from collections.abc import Callable
from math import ceil
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from sweep_core.addresses import url_to_reach
from sweep_core.errors import InputError
from sweep_core.file_limit import raise_file_limit
from sweep_server.protocol import BoundedProtocol

BACKLOG = 65_535  # the kernel lowers it to its own limit
# Longer than clients keep an idle connection, so that we never close one as they reuse it.
KEEP_ALIVE_S = 120


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket; port 0 takes any free port."""
    name = host.strip().strip("[]")
    if not name:
        raise InputError("the host is empty; write 127.0.0.1, or 0.0.0.0 for every interface")
    listener = socket.socket(socket.AF_INET6 if ":" in name else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((name, port))
        listener.listen(BACKLOG)
    except (OSError, TypeError) as error:
        listener.close()
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"cannot listen on {name} port {port}: {cause}") from None
    return listener


def url_of(listener: socket.socket) -> str:
    return url_to_reach(*listener.getsockname()[:2])


class _Server(uvicorn.Server):
    on_stop: Callable[[], float] | None = None

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.on_stop:
            self.config.timeout_graceful_shutdown = ceil(self.on_stop())
        await super().shutdown(sockets)


def run_app(
    app: ASGIApp,
    listener: socket.socket,
    on_stop: Callable[[], float] | None = None,
    **uvicorn_options: Any,
) -> None:
    """Serve until SIGTERM or Ctrl-C, answer what is in flight, and return.

    `on_stop` is called at the signal, and returns the seconds to allow for those answers.
    """
    raise_file_limit()
    defaults: dict[str, Any] = {
        "loop": "uvloop",
        "http": BoundedProtocol,
        "ws": "none",
        "workers": 1,
        "backlog": BACKLOG,
        "timeout_keep_alive": KEEP_ALIVE_S,
        "log_level": logging.WARNING,
        "access_log": False,
        "server_header": False,
        "proxy_headers": False,
    }
    server = _Server(uvicorn.Config(app, **defaults | uvicorn_options))
    server.on_stop = on_stop
    # A second Ctrl-C cancels what is running, which uvicorn would log as so many crashes.
    logging.getLogger("uvicorn.error").addFilter(lambda _: not server.force_exit)
    # uvicorn raises the signal again once it has stopped; being asked to stop is no failure.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, server.handle_exit)
    server.run([listener])
