"""One keep-alive HTTP connection under gevent. llhttp does the parsing.

Locust's own fastest client costs several times what our server spends on a request, and silently
sends a GET again when its connection drops.
"""

import re
from contextlib import suppress
from functools import cache
from math import nan
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

from gevent import get_hub, getcurrent, socket, ssl
from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

# Stock uvicorn closes an idle connection after five seconds, which would fail the next request.
FRESH_FOR_S = 4
MAX_REPLY_BYTES = 2**20

_SERVER_TIMING = re.compile(rb"wait;dur=([0-9]+\.[0-9]+), overhead;dur=([0-9]+\.[0-9]+)")
_READ = 1
_tls = cache(ssl.create_default_context)
# gevent would ask its resolver's threads anew for each of thousands of connections.
_known_addresses: dict[tuple[str | None, int], tuple[int, Any]] = {}


def _connect(host: str | None, port: int) -> Any:
    if not (known := _known_addresses.get((host, port))):
        connected = socket.create_connection((host, port))
        _known_addresses[host, port] = connected.family, connected.getpeername()
        return connected
    connected = socket.socket(known[0])
    try:
        connected.connect(known[1])
    except OSError:
        connected.close()
        _known_addresses.pop((host, port), None)
        raise
    return connected


class KeepAliveConnection:
    """A connection that reopens itself when needed, and carries one request at a time.

    After `exchange`, its attributes describe the reply. Timings that it did not report are NaN.
    """

    def __init__(self, url: str, timeout_s: float) -> None:
        self._url = urlsplit(url)
        self._hub = get_hub()
        # Set by `again`, for `start` would give a stopped timer only the time that it had left.
        self._deadline = self._hub.loop.timer(timeout_s, repeat=timeout_s)
        self._socket: Any = None
        self._stale_at = 0.0
        self._status = 0
        self._stays_open = False
        self.body = b""
        self.injected_s = self.server_overhead_s = nan

    def open_ahead(self) -> None:
        """Connect now. A failure is ignored: the first request will meet it again and count it."""
        self._deadline.again(getcurrent().throw, TimeoutError, update=True)
        try:
            self._open()
        except OSError:
            self.close()
        finally:
            self._deadline.stop()

    def _open(self) -> None:
        self.close()
        host, is_tls = self._url.hostname, self._url.scheme == "https"
        self._socket = _connect(host, self._url.port or (443 if is_tls else 80))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if is_tls:
            self._socket = _tls().wrap_socket(self._socket, server_hostname=host)
        self._readable = self._hub.loop.io(self._socket.fileno(), _READ)
        self._parser = HttpResponseParser(self)
        self._stale_at = monotonic() + FRESH_FOR_S

    def close(self) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.close()
        self._socket, self._stale_at = None, 0.0

    def exchange(self, request: bytes) -> int:
        """Send a request, never twice, and return the reply's status. Failures raise `OSError`."""
        self._status, self.body = 0, b""
        self.injected_s = self.server_overhead_s = nan
        self._deadline.again(getcurrent().throw, TimeoutError, update=True)
        try:
            if monotonic() > self._stale_at:
                self._open()
            while request:  # gevent's sendall costs a system call more
                request = request[self._socket.send(request) :]
            self._hub.wait(self._readable)
            self._read_reply()
        except OSError:
            self.close()
            raise
        finally:
            self._deadline.stop()
        if self._stays_open:
            self._stale_at = monotonic() + FRESH_FOR_S
        else:
            self.close()
        return self._status

    def _read_reply(self) -> None:
        received = 0
        while not self._status:
            if not (data := self._socket.recv(4096)):
                if not self.body or self._parser.should_keep_alive():
                    raise ConnectionError("the server closed the connection")
                # A reply may state no length, and end with its connection.
                self.on_message_complete()
            if (received := received + len(data)) > MAX_REPLY_BYTES:
                raise ConnectionError("the reply is too long")
            try:
                self._parser.feed_data(data)
            except (HttpParserError, HttpParserUpgrade):
                raise ConnectionError("the reply is not HTTP") from None

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"server-timing" and (match := _SERVER_TIMING.match(value)):
            self.injected_s, self.server_overhead_s = float(match[1]) / 1000, float(match[2]) / 1000

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        self._status = self._parser.get_status_code()
        self._stays_open = self._parser.should_keep_alive()
