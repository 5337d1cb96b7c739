"""An HTTP protocol that takes game requests straight to the dispatcher, and the rest to uvicorn.

A task, a scope and a pass through FastAPI cost many times what the game does. A valid game request
needs none of them: it goes to `Dispatcher.submit`, as its route would, and its reply is one write.
"""

import asyncio
from http import HTTPStatus
from math import inf
from time import monotonic
from typing import Any

from sweep_core.handlers import RETRY_AFTER_S
from sweep_core.wire import Endpoint
from sweep_server.contest.dispatcher import Dispatcher
from sweep_server.contest.reader import CLOSE, NoRequest, read_request
from sweep_server.protocol import BoundedProtocol, abort_if_unread_later

_REPLY = {
    status.value: b"HTTP/1.1 %d %b\r\n" % (status, status.phrase.encode())
    + (b"retry-after: %d\r\n" % RETRY_AFTER_S if status == HTTPStatus.TOO_MANY_REQUESTS else b"")
    + b"content-length: %d\r\ncontent-type: application/json\r\nserver-timing: %b\r\n%b\r\n%b"
    for status in HTTPStatus
}


class ShortcutProtocol(asyncio.Protocol):
    """One connection. uvicorn's protocol is made only for the requests that need it."""

    def __init__(
        self, dispatcher: Dispatcher, is_on: bool, uvicorn_arguments: dict[str, Any]
    ) -> None:
        self._dispatcher, self._is_on = dispatcher, is_on
        self._uvicorn_arguments = uvicorn_arguments
        self._unread = self._connection_header = b""
        self._uvicorn: BoundedProtocol | None = None
        self._unanswered: Endpoint | None = None
        self._is_reading, self._is_writing = True, True
        self._arrived = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._transport, self._loop = transport, asyncio.get_running_loop()
        self._uvicorn_arguments["server_state"].connections.add(self)  # for `shutdown`
        self._watch_idleness(monotonic())
        if not self._is_on:
            self._hand_over()

    def connection_lost(self, exc: Exception | None) -> None:
        self._uvicorn_arguments["server_state"].connections.discard(self)
        self._idle_timer.cancel()
        if self._uvicorn:
            self._uvicorn.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._uvicorn:
            if not (self._is_on and self._uvicorn.release_if_idle()):
                self._arrived = monotonic()
                self._uvicorn.data_received(data)
                return
            self._uvicorn = None
        self._unread += data
        if self._unanswered or not (self._is_reading and self._is_writing):
            self._pause_reading()  # replies must leave in the order asked
            return
        self._arrived = arrived = monotonic()
        found = read_request(self._unread)
        if isinstance(found, tuple):
            (endpoint, key, x, y), self._connection_header, self._unread = found
            self._unanswered = endpoint
            if self._unread:
                self._pause_reading()
            self._dispatcher.queue_time.count(arrived, self._transport)
            self._dispatcher.submit(self._respond, arrived, endpoint, key, x, y)
        elif found is NoRequest.FOR_FASTAPI:
            self._hand_over()
        elif found is NoRequest.AWAITS_CONTINUE:
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _hand_over(self) -> None:
        data, self._unread = self._unread, b""
        self._uvicorn = BoundedProtocol(**self._uvicorn_arguments)
        self._uvicorn.borrow(self._transport)
        self._uvicorn.data_received(data)

    def _respond(self, status: int, body: bytes, started: float, due: float) -> None:
        endpoint, self._unanswered = self._unanswered, None
        assert endpoint
        timing = self._dispatcher.metrics.answered(endpoint, status, self._arrived, started, due)
        if self._transport.is_closing():
            return
        connection = self._connection_header
        self._transport.write(_REPLY[status] % (len(body), timing, connection, body))
        if connection == CLOSE:
            self._transport.close()
        elif not self._is_reading:
            # Not at once: with no wait, a long pipeline would recurse, and starve other clients.
            self._loop.call_soon(self._read_on)

    def _pause_reading(self) -> None:
        self._is_reading = False
        self._transport.pause_reading()

    def _read_on(self) -> None:
        """Go on to the requests that were sent ahead, once the client takes its replies."""
        is_held_up = self._unanswered or not self._is_writing or self._transport.is_closing()
        if not (self._is_reading or is_held_up):
            self._is_reading = True
            self._transport.resume_reading()
            self.data_received(b"")

    def pause_writing(self) -> None:
        self._is_writing = False
        if self._uvicorn:
            self._uvicorn.pause_writing()

    def resume_writing(self) -> None:
        self._is_writing = True
        if self._uvicorn:
            self._uvicorn.resume_writing()
        self._loop.call_soon(self._read_on)

    def shutdown(self) -> None:
        """Close after the reply to a request that has been begun, or else at once."""
        if self._uvicorn:
            self._uvicorn.shutdown()
            return
        if self._unanswered:
            self._connection_header = CLOSE
        else:
            self._transport.close()
        abort_if_unread_later(self._transport)

    def _watch_idleness(self, since: float) -> None:
        """Start the idle timer: one for each period, where uvicorn sets one for every reply."""
        period_s = self._uvicorn_arguments["config"].timeout_keep_alive
        self._idle_timer = self._loop.call_later(period_s, self._close_if_idle, since)

    def _close_if_idle(self, since: float) -> None:
        if self._unanswered or (self._is_writing and self._uvicorn and self._uvicorn.owes_a_reply):
            self._watch_idleness(-inf)  # the reply is still to come, and earns a whole period
        elif self._arrived > since:
            self._watch_idleness(monotonic())
        else:
            self._transport.close()
            abort_if_unread_later(self._transport)
