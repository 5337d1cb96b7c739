"""One keep-alive HTTP connection that carries one call at a time. llhttp does the parsing."""

import asyncio
import re
from collections.abc import Callable
from time import monotonic, time
from typing import Protocol, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from sweep_core.http import is_temporary_error, retry_after_s
from sweep_core.kernel_waits import seconds_since_data
from sweep_core.messages import is_from_the_game

# In place of a status: the request was written, and may have been applied, but no reply came.
LOST = 0
TIMED_OUT = "timed out"
MAX_REPLY_BYTES = 64 * 2**20
# The event loop's timers count whole milliseconds.
TICK_S = 0.001


def is_transient(status: int) -> bool:
    """Whether a request that failed with this status may succeed if it is sent again."""
    return status < 300 or is_temporary_error(status)


class Call(Protocol):
    """A request, ready for the wire.

    Attributes:
        expected_s: The longest wait that the server should inject.
        timeout_s: When to give it up, however the server is doing; 0 to leave that to the pool.
    """

    data: bytes
    expected_s: float
    timeout_s: float

    def is_wanted(self) -> bool: ...

    def drop(self) -> None:
        """Called instead of `settle`, if it was no longer wanted when its turn came."""

    def settle(
        self, status: int, body: bytes, seconds: float, connection: "Connection"
    ) -> None: ...


class Connection(asyncio.Protocol):
    """A connection that passes each reply to its call.

    `on_reply` gets the seconds by which the reply was late, and whether it was a failure of the
    server or a proxy. After `on_lost` the connection cannot be used.

    Attributes:
        reply: The last reply as it came. Few need their headers read, so that is left to `header`.
        failure: Why the last call was `LOST`.
    """

    def __init__(
        self,
        on_reply: Callable[["Connection", float, bool], None],
        on_lost: Callable[["Connection"], None],
    ) -> None:
        self.call: Call | None = None
        self.since = monotonic()
        self.is_broken = False
        self.stays_open = True
        self.reply = self._received = self._body = b""
        self.failure = ""
        self._on_reply, self._on_lost = on_reply, on_lost
        self._parser = HttpResponseParser(self)
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._descriptor = transport.get_extra_info("socket").fileno()

    def send(self, call: Call) -> None:
        self.call = call
        self.since = monotonic()
        self._transport.write(call.data)
        if call.timeout_s:
            self._time_out_in(call.timeout_s, call)

    def _time_out_in(self, seconds: float, call: Call, *, is_due: bool = False) -> None:
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(max(seconds, TICK_S), self._time_out, call, is_due)

    def _time_out(self, call: Call, was_due: bool) -> None:
        if was_due:
            self.close(TIMED_OUT)
        else:
            # A timer may fire early, or before a busy loop has read a reply that came in time.
            left_s = self.since + call.timeout_s - monotonic()
            self._time_out_in(left_s, call, is_due=left_s <= 0)

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def header(self, name: bytes) -> bytes:
        """A header of the last reply; empty if it had none."""
        found = re.search(rb"(?im)^%b:[ \t]*([^\r\n]*)" % name, self.reply)
        return found[1] if found else b""

    def retry_after_s(self) -> float:
        return retry_after_s(self.header(b"retry-after"), time())

    def unread_s(self) -> float:
        """How long the last reply lay in this socket; 0 where the system does not say."""
        return seconds_since_data(self._descriptor) or 0

    def data_received(self, data: bytes) -> None:
        self._status = 0
        self._received += data
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            return self.close("the reply is not HTTP")
        if self.call is None or len(self._received) > MAX_REPLY_BYTES:
            return self.close("the reply is too long")
        if self._status:
            self._deliver(self.call, self._status)
        return None

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        if self._status:
            raise ValueError("two replies came to one request")
        if (status := self._parser.get_status_code()) >= 200:  # the real one follows a 1xx
            self._status, self.stays_open = status, self._parser.should_keep_alive()

    def _deliver(self, call: Call, status: int) -> None:
        body, self.reply, self.call = self._body, self._received, None
        self._body = self._received = b""
        if call.timeout_s:
            self._cancel_timer()
        sent_at, self.since = self.since, monotonic()
        seconds = self.since - sent_at
        is_failure = is_temporary_error(status) and not is_from_the_game(body)
        self._on_reply(self, seconds - call.expected_s, is_failure)
        if not self.stays_open:
            self.close()
        call.settle(status, body, seconds, self)

    def eof_received(self) -> None:
        if self.call and self._body and not self._parser.should_keep_alive():
            # A reply may state no length, and end with its connection. Half of one is no JSON.
            self.stays_open = False
            self._deliver(self.call, self._parser.get_status_code())
        else:
            self._break()

    def connection_lost(self, exc: Exception | None) -> None:
        self._break()
        # They refer back to us, and a worker goes minutes between full garbage collections.
        del self._parser, self._transport

    def _break(self) -> None:
        self.is_broken = True
        self.close("the server closed the connection")

    def close(self, failure: str = "") -> None:
        """Abort at once, so that no call is written to a closing connection."""
        if self.call:
            self.failure = failure
        self._cancel_timer()
        self._on_lost(self)
        self._transport.abort()
        if call := self.call:
            self.call, self.reply = None, b""
            call.settle(LOST, b"", monotonic() - self.since, self)
