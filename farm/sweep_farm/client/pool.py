"""The connections to one server, and the calls that wait for them.

A call is written once at most. While the server cannot be reached, calls stay in the queue.
"""

import asyncio
import ssl
from collections import Counter, deque
from functools import cache
from time import monotonic
from typing import NamedTuple

from sweep_core.errors import InputError, UnreachableError
from sweep_core.http import OPEN_ACCESS, HttpAccess, route_to
from sweep_farm.client.connection import TIMED_OUT, Call, Connection
from sweep_farm.client.window import ConnectionWindow
from sweep_farm.policy import backoff_s

REACH_TIMEOUT_S = 5
CONNECT_TIMEOUT_S = 30  # long, for it also runs while the event loop is busy
MAX_CONNECTING = 128  # well inside a listener's backlog
# uvicorn hangs up after five idle seconds, and a request written just then would be lost.
MAX_IDLE_S = 3
# How far past its expected wait a reply may be before it counts as lost.
REPLY_GRACE_S = 5
OPEN_AHEAD_LIMIT_S = 15
EXPIRY_CHECK_S = 0.5
# Long enough for the last cut of the window to have taken effect.
CUT_EVERY_S = 0.06


@cache
def _tls_context(ca_pem: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cadata=ca_pem or None)
    except ssl.SSLError as error:
        raise InputError(f"the certificates to trust cannot be read: {error}") from None


def _cause_of(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); see --ca-cert"
    return error.strerror or str(error) or "no answer"


class Response(NamedTuple):
    status: int
    body: bytes
    seconds: float
    retry_after_s: float = 0
    location: bytes = b""


class _AwaitedCall:
    def __init__(self, data: bytes, expected_s: float) -> None:
        self.data = data
        self.expected_s = expected_s
        self.timeout_s = 0.0
        self.response: asyncio.Future[Response] = asyncio.get_running_loop().create_future()

    def is_wanted(self) -> bool:
        return not self.response.done()

    def drop(self) -> None:
        pass

    def settle(self, status: int, body: bytes, seconds: float, connection: Connection) -> None:
        if self.is_wanted():
            rest = (
                ()
                if status == 200
                else (connection.retry_after_s(), connection.header(b"location"))
            )
            self.response.set_result(Response(status, body, seconds, *rest))


class Pool:
    """Up to `limit` connections to one shard, or as many as its `window` allows."""

    def __init__(self, url: str, limit: int, access: HttpAccess = OPEN_ACCESS) -> None:
        self.url = url
        self.window = ConnectionWindow(limit)
        self.keeps_idle = False
        self.breaks = 0  # connections that failed, or that the server ended without notice
        self.failed_connects: Counter[str] = Counter()  # by cause
        self.full_s = 0.0  # how long calls have waited for want of a connection
        self._route = route_to(url, access)
        self._tls = _tls_context(access.ca_pem) if self._route.tls_name else None
        self._loop = asyncio.get_running_loop()
        self._urgent: deque[Call] = deque()
        self._normal: deque[Call] = deque()
        self._open: set[Connection] = set()
        self._idle: dict[Connection, None] = {}  # a stack with quick removal
        self._connecting: set[asyncio.Task[None]] = set()
        self._failures_in_a_row = 0
        self._last_failure = "it hung up"
        self._lateness_s = self._adjusted_at = 0.0
        self._closed = False
        self._close_expired(monotonic())

    @property
    def backlog(self) -> int:
        return len(self._urgent) + len(self._normal)

    @property
    def is_down(self) -> bool:
        return self._failures_in_a_row > 0 and not self._open

    def calls(self) -> list[Call]:
        """Those in flight, and those that wait for a connection."""
        return [*(each.call for each in self._open if each.call), *self._urgent, *self._normal]

    def send(self, call: Call, *, urgent: bool) -> bool:
        """Send a call, or queue it and return False. Urgent ones have an eighth of the pool."""
        if self._idle and (urgent or self._has_room_for_normal()):
            self._idle.popitem()[0].send(call)
            return True
        (self._urgent if urgent else self._normal).append(call)
        self._grow()
        return False

    def request(self, data: bytes, expected_s: float = 0) -> asyncio.Future[Response]:
        """Send an urgent call that can be awaited. Play uses `send`, which costs no future."""
        call = _AwaitedCall(data, expected_s)
        self.send(call, urgent=True)
        return call.response

    async def reach(self) -> None:
        """Open a first connection, or raise `UnreachableError` with the cause."""
        await self._connect(REACH_TIMEOUT_S)
        if not self._open:
            raise UnreachableError(f"cannot reach {self.url}: {self._last_failure}")

    async def open_ahead(self, connections: int) -> None:
        """Do the TLS handshakes for this many connections now, and keep them until they are used.

        A failure only ends that early, since play opens whatever it lacks.
        """
        self.keeps_idle, deadline = bool(self._tls), monotonic() + OPEN_AHEAD_LIMIT_S
        wanted = min(connections, self.window.size) if self._tls else 0
        while (had := len(self._open)) < wanted and monotonic() < deadline:
            batch = min(wanted - had, MAX_CONNECTING)
            await asyncio.gather(*(self._connect(REACH_TIMEOUT_S) for _ in range(batch)))
            if len(self._open) < had + batch:
                break
        self.failed_connects.clear()

    def close(self) -> None:
        self._closed = True
        for task in self._connecting:
            task.cancel()
        for connection in list(self._open):
            connection.close()

    def _has_room_for_normal(self) -> bool:
        return len(self._open) - len(self._idle) < self.window.size * 7 // 8

    def _on_reply(self, connection: Connection, lateness_s: float, is_failure: bool) -> None:
        if lateness_s > self._lateness_s:
            self._lateness_s = lateness_s
        self._failures_in_a_row = 0
        if is_failure:
            self._count_failure()
        else:
            self.window.served += 1
        if len(self._open) > self.window.size:
            connection.stays_open = False
        if connection.stays_open:
            self._idle[connection] = None
            if self._urgent or self._normal:
                self._dispatch()

    def _count_failure(self) -> None:
        self.window.failed += 1
        if self.window.has_many_failures and monotonic() > self._adjusted_at + CUT_EVERY_S:
            self._adjust_window(is_short=False)

    def _adjust_window(self, *, is_short: bool) -> None:
        self._adjusted_at = monotonic()
        self.window.adjust(len(self._open), is_short=is_short)

    def _dispatch(self) -> None:
        while self._idle:
            if self._urgent:
                call = self._urgent.popleft()
            elif self._normal and self._has_room_for_normal():
                call = self._normal.popleft()
            else:
                return
            if call.is_wanted():
                self._idle.popitem()[0].send(call)
            else:
                call.drop()

    def _lose(self, connection: Connection) -> None:
        if connection.call and not self._closed and connection.failure != TIMED_OUT:
            self._count_failure()
        self.breaks += connection.is_broken and connection in self._open
        self._open.discard(connection)
        self._idle.pop(connection, None)
        self._dispatch()
        self._grow()

    def _grow(self) -> None:
        at_once = 1 if self._failures_in_a_row else MAX_CONNECTING
        if self._closed or self._idle or len(self._connecting) >= at_once:
            return
        for _ in range(
            min(at_once, self.backlog, self.window.size - len(self._open)) - len(self._connecting)
        ):
            task = self._loop.create_task(self._connect(CONNECT_TIMEOUT_S))
            task.add_done_callback(self._connected)
            self._connecting.add(task)

    async def _connect(self, within_s: float) -> None:
        if self._failures_in_a_row:
            await asyncio.sleep(backoff_s(self._failures_in_a_row - 1))
        try:
            async with asyncio.timeout(within_s):
                transport, connection = await self._loop.create_connection(
                    lambda: Connection(self._on_reply, self._lose),
                    self._route.address,
                    self._route.port,
                    ssl=self._tls,
                    server_hostname=self._route.tls_name,
                )
        except OSError as error:
            self.breaks += 1
            self._last_failure = _cause_of(error)
            self.failed_connects[self._last_failure] += 1
        else:
            if not transport.is_closing():
                self._open.add(connection)
                self._idle[connection] = None
                self._failures_in_a_row = 0
                return
        self._failures_in_a_row += 1

    def _connected(self, task: "asyncio.Task[None]") -> None:
        self._connecting.discard(task)
        self._dispatch()
        self._grow()

    def _close_expired(self, last_check: float) -> None:
        """Close connections that are overdue or long idle. One timer serves all calls."""
        if self._closed:
            return
        now = monotonic()
        # A server that still answers, however slowly, gets more time. And a call is judged
        # as of the last check: had this loop stalled, its reply could be here and unread.
        overdue = last_check - REPLY_GRACE_S - 3 * self._lateness_s
        self._lateness_s *= 0.9
        is_short = bool(self.backlog) and not self._has_room_for_normal()
        self.full_s += is_short * (now - last_check)
        self._adjust_window(is_short=is_short)
        for each in list(self._open):
            if each.call:
                if each.since < overdue - each.call.expected_s:
                    each.close("no reply in time")
            elif self.keeps_idle:
                each.since = now
            elif each.since < now - MAX_IDLE_S or len(self._open) > self.window.size:
                each.close()
        self._dispatch()
        self._grow()
        self._loop.call_later(EXPIRY_CHECK_S, self._close_expired, now)
