"""One keep-alive HTTP connection under gevent. llhttp does the parsing.

Locust's own fastest client costs several times what our server spends on a request, and silently
sends a GET again when its connection drops.
"""

from contextlib import suppress
from functools import cache
from math import inf, nan
from time import monotonic, time
from typing import Any, ClassVar

from gevent import get_hub, getcurrent, socket, ssl
from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from sweep_core.http import SERVER_TIMING, HttpAccess, retry_after_s, route_to

# A connection that was idle for this long is checked before use: the other end may have closed it.
CHECK_AFTER_S = 0.05
# A firewall may forget an idle connection without closing it.
LONGEST_IDLE_S = 30
# Idle timeouts are whole seconds. A request sent this near to one could cross the close.
_RACE_S = 0.02
MAX_REPLY_BYTES = 2**20

_READ = 1
# gevent would ask its resolver's threads anew for each of thousands of connections.
_known_addresses: dict[tuple[str, int], tuple[int, Any]] = {}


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
    except OSError:
        connected.close()
        _known_addresses.pop((host, port), None)
        raise
    return connected


class KeepAliveConnection:
    """A connection that reopens itself when needed, and carries one request at a time.

    After `exchange`, its attributes describe the reply. Timings that it did not report are NaN.

    Attributes:
        queued_s: How long it waited for one of the server's handlers; 0 unless it says so.
        retry_at: The monotonic time until which the last `Retry-After` asked for a pause.
        most_open: The most connections that this process has held at once.
    """

    _open_now: ClassVar[int] = 0
    most_open: ClassVar[int] = 0

    def __init__(self, url: str, access: HttpAccess, timeout_s: float) -> None:
        self._route = route_to(url, access)
        self._ca_pem = access.ca_pem
        self._hub = get_hub()
        self._timeout_s = timeout_s
        self._deadline = self._new_deadline()
        self._socket: Any = None
        self._idle_from = self.retry_at = -inf
        self._status = 0
        self._stays_open = False
        self.body = b""
        self.injected_s = self.server_overhead_s = nan
        self.queued_s = 0.0

    def _new_deadline(self) -> Any:
        # Set by `again`, for `start` would give a stopped timer only the time that it had left.
        return self._hub.loop.timer(self._timeout_s, repeat=self._timeout_s)

    def extend_timeout(self, timeout_s: float) -> None:
        """Allow every request this long from now on, the one in flight too."""
        if timeout_s > self._timeout_s:
            self._timeout_s, old = timeout_s, self._deadline
            self._deadline = self._new_deadline()
            if old.active:
                self._deadline.again(old.callback, *old.args, update=True)
            old.stop()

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
        route = self._route
        self._socket = _connect(route.address, route.port)
        KeepAliveConnection._open_now += 1
        KeepAliveConnection.most_open = max(self.most_open, self._open_now)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if route.tls_name:
            context = tls_context(self._ca_pem)
            self._socket = context.wrap_socket(self._socket, server_hostname=route.tls_name)
        self._readable = self._hub.loop.io(self._socket.fileno(), _READ)
        self._parser = HttpResponseParser(self)
        self._idle_from = monotonic()

    def _is_usable(self, idle_s: float) -> bool:
        if idle_s > LONGEST_IDLE_S or (idle_s > 0.5 and abs(idle_s - round(idle_s)) < _RACE_S):
            return False
        self._socket.settimeout(0)
        try:
            self._socket.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
        finally:
            self._socket.settimeout(None)
        return False  # it was closed, or holds bytes that answer no request

    def close(self) -> None:
        if self._socket:
            KeepAliveConnection._open_now -= 1
            with suppress(OSError):
                self._socket.close()
        self._socket, self._idle_from = None, -inf

    def exchange(self, request: bytes) -> int:
        """Send a request, never twice, and return the reply's status. Failures raise `OSError`."""
        self._status, self.body, self.queued_s = 0, b"", 0.0
        self.injected_s = self.server_overhead_s = nan
        self._deadline.again(getcurrent().throw, TimeoutError, update=True)
        try:
            idle_s = monotonic() - self._idle_from  # infinite while it is closed
            if idle_s > CHECK_AFTER_S and not self._is_usable(idle_s):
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
            self._idle_from = monotonic()
        else:
            self.close()
        return self._status

    def give_up(self, reason: str) -> None:
        """Time out the request in flight, if there is one. Call it in gevent's hub."""
        if self._deadline.active:
            self._deadline.callback(TimeoutError(reason))

    def _read_reply(self) -> None:
        received = 0
        while not self._status:
            if not (data := self._socket.recv(4096)):
                # A reply may state no length, and end with its connection.
                if received and not self._parser.should_keep_alive():
                    self.on_message_complete()
                if not self._status:
                    raise ConnectionResetError("the connection was closed before the reply")
            if (received := received + len(data)) > MAX_REPLY_BYTES:
                raise ConnectionError("the reply is too long")
            try:
                self._parser.feed_data(data)
            except (HttpParserError, HttpParserUpgrade):
                raise ConnectionError("the reply is not HTTP") from None

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name == b"server-timing" and (match := SERVER_TIMING.search(value)):
            self.injected_s, self.server_overhead_s = float(match[1]) / 1000, float(match[2]) / 1000
            if match[3]:
                self.queued_s = float(match[3]) / 1000
        elif name == b"retry-after":
            self.retry_at = monotonic() + retry_after_s(value, time())

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # the real reply follows a 1xx
            self._status, self._stays_open = status, self._parser.should_keep_alive()
