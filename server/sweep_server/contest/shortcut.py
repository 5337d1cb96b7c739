"""Our HTTP protocol, with a fast path to the dispatcher for plain game requests.

A task, a scope and a pass through FastAPI cost many times what the game does. A plain request
needs none of them: it goes straight to `Dispatcher.submit`, and its reply is one write.
"""

import asyncio
from http import HTTPStatus
from math import inf
from time import monotonic
from typing import Any

from sweep_core.handlers import RETRY_AFTER_S
from sweep_core.wire import Endpoint
from sweep_server.contest.dispatcher import Dispatcher
from sweep_server.contest.plain import is_head_awaiting_body, recognise
from sweep_server.protocol import BoundedProtocol

_REPLY = {
    status.value: b"HTTP/1.1 %d %b\r\n" % (status, status.phrase.encode())
    + (b"retry-after: %d\r\n" % RETRY_AFTER_S if status == HTTPStatus.TOO_MANY_REQUESTS else b"")
    + b"content-length: %d\r\ncontent-type: application/json\r\nserver-timing: %b\r\n%b\r\n%b"
    for status in HTTPStatus
}


class ShortcutProtocol(BoundedProtocol):
    def __init__(self, dispatcher: Dispatcher, **uvicorn_arguments: Any) -> None:
        super().__init__(**uvicorn_arguments)
        self._dispatcher = dispatcher
        self._is_last_reply = False
        self._unanswered: Endpoint | None = None
        self._arrived = 0.0
        self._held = b""

    def data_received(self, data: bytes) -> None:
        if self._held:
            data, self._held = self._held + data, b""
        if self._unanswered:  # replies must leave in the order asked
            self._held = data
            self.flow.pause_reading()
            return
        self._arrived = monotonic()
        if self.timeout_keep_alive_task:
            self._unset_keepalive_if_required()
        if self._is_parsing or self._uvicorn_is_answering() or self.flow.write_paused:
            super().data_received(data)
        elif request := recognise(data):
            endpoint, key, x, y = request
            self._unanswered = endpoint
            self._dispatcher.queue_time.count(self._arrived, self.transport)
            self._dispatcher.submit(self._respond, self._arrived, endpoint, key, x, y)
        elif is_head_awaiting_body(data):
            self._held = data
        else:
            super().data_received(data)

    def _uvicorn_is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _respond(self, status: int, body: bytes, started: float, due: float) -> None:
        endpoint, self._unanswered = self._unanswered, None
        assert endpoint
        timing = self._dispatcher.metrics.answered(endpoint, status, self._arrived, started, due)
        if self.transport.is_closing():
            return
        close_header = b"connection: close\r\n" if self._is_last_reply else b""
        self.transport.write(_REPLY[status] % (len(body), timing, close_header, body))
        if self._is_last_reply:
            self.transport.close()
        elif self._held:
            self.flow.resume_reading()
            self.data_received(b"")

    def shutdown(self) -> None:
        if self._unanswered:
            self._is_last_reply = True
            self._abort_if_unread_later()
        else:
            super().shutdown()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {**self.app_state, "transport": transport}  # for the routes
        self._watch_idleness(monotonic())

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_timer.cancel()
        super().connection_lost(exc)

    def _watch_idleness(self, since: float) -> None:
        """Start the idle timer: one for each period, where uvicorn sets one for every reply."""
        self._idle_timer = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle, since)

    def _close_if_idle(self, since: float) -> None:
        if self._unanswered or (self._uvicorn_is_answering() and not self._is_parsing):
            self._watch_idleness(-inf)  # the reply is still to come, and earns a whole period
        elif self._arrived > since:
            self._watch_idleness(monotonic())
        else:
            self.transport.close()
