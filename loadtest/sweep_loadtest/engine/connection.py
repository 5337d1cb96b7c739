"""One keep-alive HTTP connection, driven by callbacks on gevent's loop.

Locust's own fastest client costs several times what our server spends on a request, and silently
sends a GET again when its connection drops. A switch of greenlets for each reply would cost as
much again as everything here.
"""

from _socket import socket as raw_socket
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from math import inf
from time import monotonic
from typing import Any, ClassVar

import gevent
from gevent import socket, ssl

from sweep_core.http import HttpAccess, Route, route_to
from sweep_loadtest.engine.reply import ReplyReader

# A connection that was idle for this long is checked before use: the other end may have closed it.
CHECK_AFTER_S = 0.05
# A firewall may forget an idle connection without closing it.
LONGEST_IDLE_S = 30
# Idle timeouts are whole seconds. A request sent this near to one could cross the close.
_RACE_S = 0.02
# A server may close a connection this long after its timeout.
_SURE_S = 0.2
_READ_BYTES = 2**16

_READ, _WRITE = 1, 2
_NOT_NOW = BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError
# gevent would ask its resolver's threads anew for each of thousands of connections.
_known_addresses: dict[tuple[str, int], tuple[int, Any]] = {}

# The longest that each server has left a used connection open. Below that there is no race.
_outlived_s = defaultdict[Route, float](float)
# Idle readers, by whether they keep bodies. Most replies come in one piece, so the same reader
# takes them all, and stays in the processor's cache as one for each connection would not.
_spare_readers: dict[bool, list[ReplyReader]] = {False: [], True: []}

# Called with the time, and a reply's status, first bytes and body. If there was none, the status is
# None and the last argument says why.
OnEnd = Callable[[float, int | None, bytes, bytes, OSError | None], None]


@cache
def tls_context(ca_pem: str) -> Any:
    return ssl.create_default_context(cadata=ca_pem or None)


def _connect(host: str, port: int) -> Any:
    if not (known := _known_addresses.get((host, port))):
        connected = socket.create_connection((host, port))
        _known_addresses[host, port] = connected.family, connected.getpeername()
        return connected
    connected = socket.socket(known[0])
    try:
        connected.connect(known[1])
    except BaseException:
        connected.close()
        _known_addresses.pop((host, port), None)
        raise
    return connected


class KeepAliveConnection:
    """A connection that reopens itself when needed, and carries one request at a time.

    Each `send` leads to one call of `on_end`. It has no timeout: its owner calls `give_up`.

    Attributes:
        request: The one in flight, or None.
        most_open: The most connections that this process has held at once.
    """

    __slots__ = (
        *("request", "_idle_from", "_socket", "_unsent", "_reader", "_spare", "_on_end"),
        *(
            "_has_replied",
            "_keeps_bodies",
            "_route",
            "_ca_pem",
            "_opening",
            "_readable",
            "_writable",
        ),
    )
    _open_now: ClassVar[int] = 0
    most_open: ClassVar[int] = 0

    def __init__(self, url: str, access: HttpAccess, on_end: OnEnd, keeps_bodies: bool) -> None:
        self.request: bytes | None = None
        self._route, self._ca_pem, self._on_end = route_to(url, access), access.ca_pem, on_end
        self._keeps_bodies, self._spare = keeps_bodies, _spare_readers[keeps_bodies]
        self._socket: Any = None
        self._opening: Any = None
        self._reader: ReplyReader | None = None
        self._unsent: memoryview | None = None
        self._idle_from, self._has_replied = -inf, False

    def send(self, request: bytes, now: float) -> None:
        """Send a request, never twice."""
        self.request, idle_s = request, now - self._idle_from  # infinite while it is closed
        if idle_s <= CHECK_AFTER_S or self._is_usable(idle_s):
            self._write(request)
        else:
            self.close()
            self._opening = gevent.spawn(self._open)
            self._opening.rawlink(self._send_once_open)

    def open_ahead(self, timeout_s: float) -> None:
        """Connect now. A failure is ignored: the first request will meet it again and count it."""
        with gevent.Timeout(timeout_s, False):
            self._open()

    def note_if_still_open(self, now: float) -> None:
        """Learn how long the server lets a connection idle, to reopen fewer as a precaution."""
        if self._has_replied and not self.request:
            _outlived_s[self._route] = max(_outlived_s[self._route], now - self._idle_from)

    def give_up(self, reason: str) -> None:
        """Time out the request in flight, if there is one. Call it in gevent's hub."""
        if self.request:
            self._fail(TimeoutError(reason))

    def close(self) -> None:
        if self._opening is not None:
            self._opening.kill(block=False)
        if self._socket:
            KeepAliveConnection._open_now -= 1
            self._readable.close()
            self._writable.close()
            with suppress(OSError):
                self._socket.close()
        self._socket = self._opening = self._reader = self._unsent = None
        self._idle_from, self._has_replied = -inf, False

    def _open(self) -> OSError | None:
        """Connect, blocking this greenlet, and return what prevented that."""
        route, opened = self._route, None
        try:
            opened = _connect(route.address, route.port)
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if route.tls_name:
                context = tls_context(self._ca_pem)
                opened = context.wrap_socket(opened, server_hostname=route.tls_name)
            else:  # gevent's own methods are Python, and cost as much as the system calls
                opened = raw_socket(fileno=opened.detach())
        except OSError as error:
            if opened:
                opened.close()
            return error
        opened.setblocking(False)
        KeepAliveConnection._open_now += 1
        KeepAliveConnection.most_open = max(self.most_open, self._open_now)
        self._socket, self._idle_from, loop = opened, monotonic(), gevent.get_hub().loop
        self._readable = loop.io(opened.fileno(), _READ)
        self._writable = loop.io(opened.fileno(), _WRITE)
        self._readable.start(self._read)
        return None

    def _send_once_open(self, opening: gevent.Greenlet) -> None:
        if opening is self._opening:  # or else its request has been given up
            self._opening = None
            if self._socket and self.request:
                self._write(self.request)
            else:
                self._fail(opening.value or ConnectionError(repr(opening.exception)))

    def _is_usable(self, idle_s: float) -> bool:
        if idle_s > LONGEST_IDLE_S:
            return False
        if abs(idle_s - round(idle_s)) < _RACE_S and idle_s > _outlived_s[self._route] - _SURE_S:
            return False
        try:
            self._socket.recv(1)
        except OSError as error:
            return isinstance(error, _NOT_NOW)
        return False  # it was closed, or holds bytes that answer no request

    def _write(self, data: bytes | memoryview) -> None:
        try:
            written = self._socket.send(data)
        except _NOT_NOW:
            written = 0
        except OSError as error:
            self._fail(error)
            return
        if written < len(data):
            self._unsent = memoryview(data)[written:]
            self._writable.start(self._write, self._unsent)
        elif self._unsent:
            self._unsent = None
            self._writable.stop()

    def _read(self) -> None:
        try:
            data = self._socket.recv(_READ_BYTES)
            if not self.request:  # the other end has closed it, or says what nobody asked
                self.close()
                return
            spare = self._spare
            reader = self._reader or (spare.pop() if spare else ReplyReader(self._keeps_bodies))
            if not reader.feed(data, self.request):
                self._reader = reader
                return
        except _NOT_NOW:
            return
        except OSError as error:
            self._fail(error)
            return
        self.request = self._reader = None
        self._idle_from = now = monotonic()
        self._has_replied = True
        status, head, body = reader.status, reader.head, b"".join(reader.chunks)
        if self._unsent or not reader.stays_open:
            self.close()
        if reader.is_reusable:
            reader.status, reader.head = 0, b""
            reader.chunks.clear()
            spare.append(reader)
        self._on_end(now, status, head, body, None)

    def _fail(self, error: OSError) -> None:
        request, self.request = self.request, None
        self.close()
        if request:
            self._on_end(monotonic(), None, b"", b"", error)
