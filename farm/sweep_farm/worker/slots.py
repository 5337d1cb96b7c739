"""A worker's seats at one shard. Each seat takes a new board as soon as its last is checked."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic

from sweep_core.game.geometry import Shape
from sweep_core.messages import Garbled, read_dealt
from sweep_core.wire import Endpoint
from sweep_farm.client.backoff import backoff_s
from sweep_farm.runner import StrategyRunner
from sweep_farm.worker.board import OK, REFUSED, Board
from sweep_farm.worker.context import ShardContext
from sweep_farm.worker.pacer import StartPacer
from sweep_farm.worker.stats import Fault, Outcome

# A few seconds' work for a worker and a shard, which is taken on without question.
CELLS_AT_FIRST = 100_000
BOARDS_AT_FIRST = 8


class BoardSlots:
    def __init__(
        self,
        venue: ShardContext,
        new_match: Callable[[Shape], StrategyRunner],
        tickets: Iterator[str],
        dealer: StartPacer,
    ) -> None:
        self.venue = venue
        self.boards: dict[str, Board] = {}
        self.wanted = 0
        self._always_allowed = self._allowed = max(
            CELLS_AT_FIRST // venue.brief.settings.shape.cells, BOARDS_AT_FIRST
        )
        self._dealing = 0
        self._hurried = False
        self._new_match = new_match
        self._tickets = tickets
        self._dealer = dealer

    @property
    def taken(self) -> int:
        return len(self.boards) + self._dealing

    def fill(self) -> None:
        most = min(self.wanted, self._allowed) if self.venue.brief.paced else self.wanted
        while self.taken < most:
            self._dealing += 1
            self._dealer.in_turn(_Deal(self, next(self._tickets)).send)

    def pace(self, *, is_queueing: bool) -> None:
        """Boards beyond those that can be played would only hold up the end of the run."""
        allowed = self._allowed * 7 // 8 if is_queueing else min(self._allowed * 2, self.wanted)
        self._allowed = max(allowed, self._always_allowed)
        self.fill()

    def play(self, board_id: str, shape: Shape) -> None:
        self._dealer.note_board()
        on_end = partial(self._vacate, board_id)
        self.boards[board_id] = Board(self.venue, board_id, shape, self._new_match(shape), on_end)
        if self._hurried:
            self.boards[board_id].cut_short()

    def hurry(self) -> None:
        """Check every board in as it stands."""
        self._hurried = True
        for board in self.boards.values():
            board.cut_short()

    def abandon(self) -> None:
        """The driver checks in what is left, unless its server is down."""
        self.wanted = 0
        for board in self.boards.values():
            board.closed = True
        if self.venue.pool.is_down:
            self.venue.tally.faults[Fault.BOARDS_LOST] += len(self.boards)
        self.venue.pool.close()

    def end_deal(self) -> None:
        self._dealing -= 1
        self.fill()

    def _vacate(self, board_id: str) -> None:
        del self.boards[board_id]
        self.fill()


class _Deal:
    """Under its ticket, an extended server answers a repeated deal with the same board."""

    def __init__(self, seats: BoardSlots, ticket: str) -> None:
        venue = seats.venue
        target = f"/board?ticket={ticket}" if venue.brief.extended else "/board"
        self.data = venue.requests.bare("POST", target)
        self.expected_s = venue.brief.longest_wait_s[Endpoint.BOARD]
        self._seats = seats
        self._resends = 0
        self._started = monotonic()

    def is_wanted(self) -> bool:
        return True

    def settle(self, status: int, body: bytes, seconds: float) -> None:
        venue = self._seats.venue
        if status == OK and self._take_board(body):
            venue.tally.requests[Endpoint.BOARD, Outcome.OK] += 1
            venue.tally.latency[Endpoint.BOARD].record(seconds)
            venue.tally.seconds["deal"] += monotonic() - self._started
            self._seats.end_deal()
            return
        may_be_dealt = status != REFUSED
        outcome = Outcome.FAILED if may_be_dealt else Outcome.REFUSED
        venue.tally.requests[Endpoint.BOARD, outcome] += 1
        if may_be_dealt and not venue.brief.extended:
            venue.tally.faults[Fault.DEALS_IN_DOUBT] += 1
        can_be_recovered = may_be_dealt and venue.brief.extended
        asyncio.get_running_loop().call_later(
            backoff_s(self._resends), self._resend, can_be_recovered
        )

    def _take_board(self, body: bytes) -> bool:
        try:
            dealt = read_dealt(body)
            shape = dealt.shape
        except Garbled:
            return False
        self._seats.play(str(dealt.id), shape)
        return True

    def _resend(self, even_if_unwanted: bool) -> None:
        self._resends += 1
        self.send(even_if_unwanted)

    def send(self, even_if_unwanted: bool = False) -> bool:
        if is_sent := even_if_unwanted or self._seats.taken <= self._seats.wanted:
            self._seats.venue.pool.send(self, urgent=True)
        else:
            self._seats.end_deal()
        return is_sent
