"""uvicorn's HTTP protocol, with bounds on what one connection can cost, and a prompt shutdown."""

import asyncio
from math import inf
from typing import Any

from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

MAX_HEAD_BYTES = 65_536
PARSED_AT_ONCE_BYTES = 1024
UNREAD_REPLY_GRACE_S = 1

# All that this class uses or overrides of `HttpToolsProtocol`, which is not public API.
# test_uvicorn_internals.py checks the list against uvicorn and the class.
UVICORN_INTERNALS = (
    "connection_made", "connection_lost", "data_received", "shutdown", "send_400_response",
    "on_message_begin", "on_body", "on_message_complete", "on_response_complete",
    "_start_asgi_task", "connections", "transport", "pipeline", "app_state",
    "_unset_keepalive_if_required", "cycle.response_complete", "flow.pause_reading",
    "flow.resume_reading",
)  # fmt: skip


class _BacklogFlow(FlowControl):
    """Reads no more while bytes wait to be parsed. uvicorn would resume after every reply."""

    backlog = memoryview(b"")

    def resume_reading(self) -> None:
        if not self.backlog:
            super().resume_reading()


class BoundedProtocol(HttpToolsProtocol):
    def __init__(self, **uvicorn_arguments: Any) -> None:
        super().__init__(**uvicorn_arguments)
        self._is_parsing = False
        self._head_bytes_left = inf
        # uvicorn's own `cycle` is the last request parsed, which may be far down the pipeline.
        self._running: RequestResponseCycle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = self._flow = _BacklogFlow(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._running and not self._running.response_complete:
            self._running.disconnected = True
            self._running.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """Parse a little at a time, and stop while requests wait their turn."""
        rest = memoryview(bytes(self._flow.backlog) + data) if data else self._flow.backlog
        while rest and not self.pipeline and not self.transport.is_closing():
            piece, rest = rest[:PARSED_AT_ONCE_BYTES], rest[PARSED_AT_ONCE_BYTES:]
            self._head_bytes_left -= len(piece)
            super().data_received(bytes(piece))
            # uvicorn would buffer a head, or a chunked body's trailers, of any length.
            if self._head_bytes_left < 0 and not self.transport.is_closing():
                self.send_400_response("The request's head is too long.")
        self._flow.backlog = rest or _BacklogFlow.backlog  # an empty view would pin its bytes
        if rest and not self.transport.is_closing():
            self.flow.pause_reading()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self._flow.backlog and not self.transport.is_closing():
            self.data_received(b"")
            if not self.transport.is_closing():
                self.flow.resume_reading()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def on_message_begin(self) -> None:
        self._is_parsing, self._head_bytes_left = True, MAX_HEAD_BYTES
        super().on_message_begin()

    def on_body(self, body: bytes) -> None:
        self._head_bytes_left = MAX_HEAD_BYTES
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._is_parsing, self._head_bytes_left = False, inf
        super().on_message_complete()

    def shutdown(self) -> None:
        """Close after the reply to a whole request that has been begun, or else at once."""
        if self._running and not self._running.response_complete and not self._running.more_body:
            self._running.keep_alive = False
        else:
            self.transport.close()
        abort_if_unread_later(self.transport)

    def borrow(self, transport: asyncio.Transport) -> None:
        """Serve on another protocol's connection. That one passes on its events and `shutdown`."""
        self.connection_made(transport)
        self.connections.discard(self)
        self.app_state = {**self.app_state, "transport": transport}  # for the routes

    @property
    def owes_a_reply(self) -> bool:
        return not self._is_parsing and self.cycle is not None and not self.cycle.response_complete

    def release_if_idle(self) -> bool:
        """Give a borrowed connection back if it is between requests, and say whether it was."""
        if self._is_parsing or self.owes_a_reply:
            return False
        self._unset_keepalive_if_required()
        return True


def abort_if_unread_later(transport: asyncio.Transport) -> None:
    """Give up on a client that does not read, since closing would wait for it for ever."""

    def check() -> None:
        if transport.get_write_buffer_size():
            transport.abort()
        elif not transport.is_closing():
            abort_if_unread_later(transport)

    asyncio.get_running_loop().call_later(UNREAD_REPLY_GRACE_S, check)
