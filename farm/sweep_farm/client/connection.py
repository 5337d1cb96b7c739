"""One keep-alive HTTP connection that carries one call at a time. llhttp does the parsing."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Protocol, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

# In place of a status: the request was written, and may have been applied, but no reply came.
LOST = 0
MAX_REPLY_BYTES = 64 * 2**20


class Call(Protocol):
    """A request, ready for the wire. `expected_s` is the longest wait the server should inject."""

    data: bytes
    expected_s: float

    def is_wanted(self) -> bool: ...

    def settle(self, status: int, body: bytes, seconds: float) -> None: ...


class Connection(asyncio.Protocol):
    """A connection that passes each reply to its call.

    `on_free` gets the seconds by which the reply was late. After `on_lost` it cannot be used.
    """

    def __init__(
        self,
        on_free: Callable[["Connection", float], None],
        on_lost: Callable[["Connection"], None],
    ) -> None:
        self.call: Call | None = None
        self.since = monotonic()
        self.is_broken = False
        self._on_free, self._on_lost = on_free, on_lost
        self._parser = HttpResponseParser(self)
        self._body = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def send(self, call: Call) -> None:
        self.call = call
        self.since = monotonic()
        self._transport.write(call.data)

    def data_received(self, data: bytes) -> None:
        self._reply: tuple[int, bool] | None = None
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            return self.close()
        if self.call is None:
            return self.close()
        if self._reply:
            self._deliver(self.call, *self._reply)
        return None

    def on_body(self, body: bytes) -> None:
        self._body += body
        if len(self._body) > MAX_REPLY_BYTES:
            raise ValueError("the reply is too long")

    def on_message_complete(self) -> None:
        if self._reply:
            raise ValueError("two replies came to one request")
        self._reply = self._parser.get_status_code(), self._parser.should_keep_alive()

    def _deliver(self, call: Call, status: int, stays_open: bool) -> None:
        body, self._body, self.call = self._body, b"", None
        sent_at, self.since = self.since, monotonic()
        seconds = self.since - sent_at
        if stays_open:
            self._on_free(self, seconds - call.expected_s)
        else:
            self.close()
        call.settle(status, body, seconds)

    def eof_received(self) -> None:
        if self.call and self._body and not self._parser.should_keep_alive():
            # A reply may state no length, and end with its connection. Half of one is no JSON.
            self._deliver(self.call, self._parser.get_status_code(), stays_open=False)
        else:
            self._break()

    def connection_lost(self, exc: Exception | None) -> None:
        self._break()
        # They refer back to us, and a worker goes minutes between full garbage collections.
        del self._parser, self._transport

    def _break(self) -> None:
        self.is_broken = True
        self.close()

    def close(self) -> None:
        """Abort at once, so that no call is written to a closing connection."""
        self._on_lost(self)
        self._transport.abort()
        if call := self.call:
            self.call = None
            call.settle(LOST, b"", monotonic() - self.since)
