"""The host's connections. Whatever one peer sends, or fails to send or read, costs only itself."""

import asyncio
import socket
from collections import OrderedDict
from collections.abc import Callable
from itertools import count
from random import Random, SystemRandom
from time import monotonic
from typing import cast

from sweep_core.errors import InputError
from sweep_core.file_limit import max_connections, raise_file_limit
from sweep_core.game.geometry import Shape
from sweep_core.hunter.mine_pb2 import MineAction
from sweep_core.hunter.protocol import FrameReader, OversizedFrameError, ProtocolError
from sweep_server.hosting import BACKLOG
from sweep_server.hunter.session import AgentSession, OffBoardError
from sweep_server.hunter.stats import Disconnect, HostStats

MAX_ACTION_BYTES = 1024  # the longest honest one has 33
MOVES_PER_TURN = 16  # of an agent that sends ahead, before the others are served again
TICK_S = 0.1

_REASON_OF = {OversizedFrameError: Disconnect.OVERSIZED, OffBoardError: Disconnect.OFF_BOARD}


class HunterHost:
    def __init__(
        self,
        shape: Shape,
        *,
        seed: int | None = None,
        idle_timeout_s: float = 600,
        max_agents: int | None = None,
        on_fault: Callable[[str], None] = lambda message: None,
    ) -> None:
        if shape.mines == 0:
            raise InputError(f"Mine Hunter is won by flagging mines, and {shape} has none")
        raise_file_limit()
        self.stats = HostStats()
        self.on_fault = on_fault
        self._shape = shape
        self._seed = seed
        self._idle_timeout_s = idle_timeout_s
        self._max_agents = max_agents or max_connections()
        self._connection_numbers = count()
        self._last_move_at: OrderedDict[_AgentProtocol, float] = OrderedDict()  # quietest first

    async def serve(self, listener: socket.socket, keep_going: Callable[[], bool]) -> None:
        """Accept and serve agents until `keep_going`, called every tick, returns false."""
        loop = asyncio.get_running_loop()
        async with await loop.create_server(
            lambda: _AgentProtocol(self), sock=listener, backlog=BACKLOG
        ):
            while keep_going():
                await asyncio.sleep(TICK_S)
                self._drop_silent()
            for connection in list(self._last_move_at):
                connection.end(Disconnect.LEFT)

    def admit(self, connection: "_AgentProtocol") -> AgentSession:
        if len(self._last_move_at) >= self._max_agents:
            quietest = next(iter(self._last_move_at))
            quietest.end(Disconnect.SILENT, "the quietest agent of a full host")
        self._last_move_at[connection] = monotonic()
        self.stats.agents += 1
        number = next(self._connection_numbers)
        # An agent sees enough layouts to work out the state of an ordinary generator.
        rng = SystemRandom() if self._seed is None else Random(f"{self._seed}/{number}")
        return AgentSession(self._shape, rng, self.stats)

    def record_move(self, connection: "_AgentProtocol") -> None:
        self._last_move_at[connection] = monotonic()
        self._last_move_at.move_to_end(connection)

    def release(self, connection: "_AgentProtocol", reason: Disconnect, abandoned: bool) -> None:
        del self._last_move_at[connection]
        self.stats.agents -= 1
        self.stats.disconnects[reason] += 1
        self.stats.abandoned += abandoned

    def _drop_silent(self) -> None:
        while self._last_move_at:
            quietest, moved_at = next(iter(self._last_move_at.items()))
            if monotonic() - moved_at < self._idle_timeout_s:
                return
            quietest.end(Disconnect.SILENT, f"no move for {self._idle_timeout_s:g} s")


class _AgentProtocol(asyncio.Protocol):
    def __init__(self, host: HunterHost) -> None:
        self._host = host
        self._frames = FrameReader(MAX_ACTION_BYTES)
        self._is_ended = self._is_backed_up = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._session = self._host.admit(self)
        self._transport.write(self._session.state())

    def data_received(self, data: bytes) -> None:
        self._frames.feed(data)
        self._take_turn()

    def pause_writing(self) -> None:
        self._is_backed_up = True

    def resume_writing(self) -> None:
        self._is_backed_up = False
        asyncio.get_running_loop().call_soon(self._take_turn)

    def connection_lost(self, exc: Exception | None) -> None:
        self.end(Disconnect.LEFT)

    def end(self, reason: Disconnect, fault: str = "") -> None:
        if self._is_ended:
            return
        self._is_ended = True
        self._host.release(self, reason, self._session.is_mid_episode)
        if fault:
            address, port, *_ = self._transport.get_extra_info("peername") or ("?", "?")
            self._host.on_fault(f"dropped {address} port {port}: {fault}")
        self._transport.abort()  # close() would wait for a peer that may never read

    def _take_turn(self) -> None:
        """Answer a few moves. Nothing more is read while moves wait or replies go unread."""
        for _ in range(MOVES_PER_TURN):
            if self._transport.is_closing():
                return
            if self._is_backed_up:
                break
            if not self._answer_next():
                return
        else:
            asyncio.get_running_loop().call_soon(self._take_turn)
        self._transport.pause_reading()

    def _answer_next(self) -> bool:
        try:
            if (move := self._frames.take(MineAction)) is None:
                self._await_more()
                return False
            self._transport.write(self._session.answer(move))
        except ProtocolError as error:
            self.end(_REASON_OF.get(type(error), Disconnect.MALFORMED), str(error))
            return False
        self._host.record_move(self)
        return True

    def _await_more(self) -> None:
        self._transport.resume_reading()
        # An agent that writes length and message apart holds the message back until the length
        # is acknowledged, which Linux would put off for 40 ms.
        if self._frames.has_unread and hasattr(socket, "TCP_QUICKACK"):
            peer = self._transport.get_extra_info("socket")
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
