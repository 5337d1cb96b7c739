"""One keep-alive HTTP connection, driven by callbacks on gevent's loop. llhttp does the parsing.

Locust's own fastest client costs several times what our server spends on a request, and silently
sends a GET again when its connection drops. A switch of greenlets for each reply would cost as
much again as everything here.
"""

import re
from _socket import socket as raw_socket
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from math import inf
from time import monotonic, time
from typing import Any, ClassVar

import gevent
from gevent import socket, ssl
from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from sweep_core.http import HttpAccess, retry_after_s, route_to

# A connection that was idle for this long is checked before use: the other end may have closed it.
CHECK_AFTER_S = 0.05
# A firewall may forget an idle connection without closing it.
LONGEST_IDLE_S = 30
# Idle timeouts are whole seconds. A request sent this near to one could cross the close.
_RACE_S = 0.02
# Of a body that is kept. One that is not may be of any size.
MAX_BODY_BYTES = 2**20
_READ_BYTES = 2**16

_READ, _WRITE = 1, 2
_NOT_NOW = BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError
_RETRY_AFTER = re.compile(rb"(?i)\r\nretry-after:([^\r]*)")
_STATES_ITS_LENGTH = re.compile(rb"(?i)\r\n(content-length:|transfer-encoding:[^\r]*chunked)")
# gevent would ask its resolver's threads anew for each of thousands of connections.
_known_addresses: dict[tuple[str, int], tuple[int, Any]] = {}

# Called with a reply's status, or with None and the reason that there was no reply.
OnEnd = Callable[[int | None, OSError | None], None]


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

    Each `send` leads to one call of `on_end`, during which the attributes describe the reply.

    Attributes:
        head: The reply's first bytes, with its headers among them.
        body: Empty unless it `keeps_bodies`.
        is_busy: Whether a request is in flight.
        most_open: The most connections that this process has held at once.
    """

    _open_now: ClassVar[int] = 0
    most_open: ClassVar[int] = 0

    def __init__(
        self, url: str, access: HttpAccess, timeout_s: float, on_end: OnEnd, keeps_bodies: bool
    ) -> None:
        self._route = route_to(url, access)
        self._ca_pem = access.ca_pem
        self._on_end = on_end
        self.on_body = self._keep if keeps_bodies else None  # the parser looks for it
        self._loop = gevent.get_hub().loop
        self._timeout_s = timeout_s
        self._deadline = self._new_deadline()
        self._socket: Any = None
        self._opening: Any = None
        self._idle_from = -inf
        self._status = 0
        self._stays_open = self.is_busy = False
        self._request = self.head = self.body = b""
        self._unsent: memoryview | None = None

    @property
    def retry_at(self) -> float:
        """The monotonic time until which the reply's `Retry-After` asks for a pause."""
        asked = _RETRY_AFTER.search(self.head)
        return monotonic() + retry_after_s(asked[1], time()) if asked else -inf

    def send(self, request: bytes) -> None:
        """Send a request, never twice."""
        self._request, self._status, self.is_busy = request, 0, True
        self.head = self.body = b""
        self._deadline.again(self.give_up, update=True)
        idle_s = monotonic() - self._idle_from  # infinite while it is closed
        if idle_s <= CHECK_AFTER_S or self._is_usable(idle_s):
            self._write(request)
        else:
            self.close()
            self._opening = gevent.spawn(self._open)
            self._opening.rawlink(self._send_once_open)

    def open_ahead(self) -> None:
        """Connect now. A failure is ignored: the first request will meet it again and count it."""
        with gevent.Timeout(self._timeout_s, False):
            self._open()

    def extend_timeout(self, timeout_s: float) -> None:
        """Allow every request this long from now on, the one in flight too."""
        if timeout_s > self._timeout_s:
            self._deadline.stop()
            self._timeout_s = timeout_s
            self._deadline = self._new_deadline()
            if self.is_busy:
                self._deadline.again(self.give_up, update=True)

    def give_up(self, reason: str = "no reply in time") -> None:
        """Time out the request in flight, if there is one. Call it in gevent's hub."""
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
        self._socket = self._opening = self._unsent = None
        self._idle_from = -inf

    def _new_deadline(self) -> Any:
        # Set by `again`, for `start` would give a stopped timer only the time that it had left.
        return self._loop.timer(self._timeout_s, repeat=self._timeout_s)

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
        self._socket, self._parser, self._idle_from = opened, HttpResponseParser(self), monotonic()
        self._readable = self._loop.io(opened.fileno(), _READ)
        self._writable = self._loop.io(opened.fileno(), _WRITE)
        self._readable.start(self._read)
        return None

    def _send_once_open(self, opening: gevent.Greenlet) -> None:
        if opening is self._opening:  # or else its request has been given up
            self._opening = None
            if self._socket:
                self._write(self._request)
            else:
                self._fail(opening.value or ConnectionError(repr(opening.exception)))

    def _is_usable(self, idle_s: float) -> bool:
        if idle_s > LONGEST_IDLE_S or (idle_s > 0.5 and abs(idle_s - round(idle_s)) < _RACE_S):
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
            if not self.is_busy:  # the other end has closed it, or says what nobody asked
                self.close()
                return
            if len(self.head) < _READ_BYTES:
                self.head += data
            self._parser.feed_data(data)
            if not (self._status or self._has_ended_otherwise(is_closed=not data)):
                return
        except _NOT_NOW:
            return
        except OSError as error:
            self._fail(error)
            return
        except (HttpParserError, HttpParserUpgrade):
            self._fail(ConnectionError("the reply is not HTTP"))
            return
        self.is_busy, self._idle_from = False, monotonic()
        self._deadline.stop()
        if self._unsent or not self._stays_open:
            self.close()
        self._on_end(self._status, None)

    def _has_ended_otherwise(self, is_closed: bool) -> bool:
        """End the replies whose end the parser cannot see, and refuse one that cannot end well."""
        if len(self.body) > MAX_BODY_BYTES:
            raise ConnectionError("the reply is too long")
        if self._request.startswith(b"HEAD ") and self.head.endswith(b"\r\n\r\n"):
            self.on_message_complete()
            self._parser = HttpResponseParser(self)
        elif is_closed:
            headers, has_headers, _ = self.head.partition(b"\r\n\r\n")
            if has_headers and not _STATES_ITS_LENGTH.search(headers):
                self.on_message_complete()
            if not self._status:
                when = "during" if self.head else "before"
                raise ConnectionResetError(f"the connection was closed {when} the reply")
        return bool(self._status)

    def _fail(self, error: OSError) -> None:
        was_busy, self.is_busy = self.is_busy, False
        self._deadline.stop()
        self.close()
        if was_busy:
            self._on_end(None, error)

    def _keep(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # the real reply follows a 1xx
            self._status, self._stays_open = status, self._parser.should_keep_alive()
