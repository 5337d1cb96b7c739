"""When a worker deals: the slots that it keeps filled at each shard, and the spacing of deals."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic, process_time

from sweep_core.game.geometry import Shape
from sweep_core.messages import Garbled, read_dealt
from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint
from sweep_farm.client.pool import backoff_s
from sweep_farm.runner import StrategyRunner
from sweep_farm.worker.board import OK, REFUSED, ActiveBoard
from sweep_farm.worker.context import ShardContext
from sweep_farm.worker.stats import Fault

# A few seconds' work for a worker and a shard, which pacing always allows.
CELLS_AT_FIRST = 100_000
BOARDS_AT_FIRST = 8
# The gap between deals, as a share of a board's CPU time. Under 1, so it never limits the rate.
SPACING = 0.9
# The event loop's timers count whole milliseconds.
_TICK_S = 0.001


class StartPacer:
    """Spaces a worker's deals about as far apart as it can play the boards.

    Boards that compete for a processor otherwise fall into step, and it then idles while they all
    wait for the same slow answers.
    """

    def __init__(self) -> None:
        self._waiting: deque[Callable[[], bool]] = deque()
        self._next_at = self._apart_s = 0.0
        self._dealt = 0
        self._cpu_before_s = 0.0

    def schedule(self, deal: Callable[[], bool]) -> None:
        """Call `deal` in its turn. If it returns False it sent nothing, and delays no other."""
        self._waiting.append(deal)
        if len(self._waiting) == 1:
            self._next_at = max(self._next_at, monotonic())
            self._deal_what_is_due()

    def note_board(self) -> None:
        """Count a new board. Open ones count as done, which errs toward too little spacing."""
        if not self._dealt:
            self._cpu_before_s = process_time()
        self._dealt += 1
        self._apart_s = SPACING * (process_time() - self._cpu_before_s) / self._dealt

    def _deal_what_is_due(self) -> None:
        while self._waiting:
            if (wait_s := self._next_at - monotonic()) > _TICK_S:
                asyncio.get_running_loop().call_later(wait_s, self._deal_what_is_due)
                return
            if self._waiting[0]():  # still in the queue, since it may ask for another turn
                self._next_at += self._apart_s
            self._waiting.popleft()


class BoardSlots:
    """A worker's boards at one shard. A new one is dealt as soon as one is checked."""

    def __init__(
        self,
        shard: ShardContext,
        new_runner: Callable[[Shape], StrategyRunner],
        tickets: Iterator[str],
        pacer: StartPacer,
    ) -> None:
        self.shard = shard
        self.boards: dict[str, ActiveBoard] = {}
        self.quota = 0
        self._always_allowed = self._allowed = max(
            CELLS_AT_FIRST // shard.config.settings.shape.cells, BOARDS_AT_FIRST
        )
        self._dealing = 0
        self._is_cut_short = False
        self._new_runner = new_runner
        self._tickets = tickets
        self._pacer = pacer

    @property
    def taken(self) -> int:
        return len(self.boards) + self._dealing

    def fill(self) -> None:
        most = min(self.quota, self._allowed) if self.shard.config.paced else self.quota
        while self.taken < most:
            self._dealing += 1
            self._pacer.schedule(_DealCall(self, next(self._tickets)).send)

    def pace(self, *, is_queueing: bool) -> None:
        """Allow more boards, or fewer if requests queue: a surplus only delays the run's end."""
        allowed = self._allowed * 7 // 8 if is_queueing else min(self._allowed * 2, self.quota)
        self._allowed = max(allowed, self._always_allowed)
        self.fill()

    def play(self, board_id: str, shape: Shape) -> None:
        self._pacer.note_board()
        on_end = partial(self._release, board_id)
        self.boards[board_id] = ActiveBoard(
            self.shard, board_id, shape, self._new_runner(shape), on_end
        )
        if self._is_cut_short:
            self.boards[board_id].cut_short()

    def cut_short(self) -> None:
        """Check every board in as it stands."""
        self._is_cut_short = True
        for board in self.boards.values():
            board.cut_short()

    def abandon(self) -> None:
        """Stop playing. The driver checks in the open boards, unless their server is down."""
        self.quota = 0
        for board in self.boards.values():
            board.closed = True
        if self.shard.pool.is_down:
            self.shard.stats.faults[Fault.BOARDS_LOST] += len(self.boards)
        self.shard.pool.close()

    def end_deal(self) -> None:
        self._dealing -= 1
        self.fill()

    def _release(self, board_id: str) -> None:
        del self.boards[board_id]
        self.fill()


class _DealCall:
    """A request for a board. Resent under its ticket, it gets the same board from our server."""

    def __init__(self, slots: BoardSlots, ticket: str) -> None:
        shard = slots.shard
        target = f"/board?ticket={ticket}" if shard.config.has_ops_api else "/board"
        self.data = shard.requests.bare("POST", target)
        self.expected_s = shard.config.longest_wait_s[Endpoint.BOARD]
        self._slots = slots
        self._resends = 0
        self._started = monotonic()

    def is_wanted(self) -> bool:
        return True

    def settle(self, status: int, body: bytes, seconds: float) -> None:
        shard = self._slots.shard
        if status == OK and self._take_board(body):
            shard.stats.requests.record(Endpoint.BOARD, Outcome.OK, seconds)
            shard.stats.seconds["deal"] += monotonic() - self._started
            self._slots.end_deal()
            return
        may_be_dealt = status != REFUSED
        outcome = Outcome.FAILED if may_be_dealt else Outcome.REFUSED
        shard.stats.requests.record(Endpoint.BOARD, outcome, seconds)
        if may_be_dealt and not shard.config.has_ops_api:
            shard.stats.faults[Fault.DEALS_IN_DOUBT] += 1
        can_be_recovered = may_be_dealt and shard.config.has_ops_api
        asyncio.get_running_loop().call_later(
            backoff_s(self._resends), self._resend, can_be_recovered
        )

    def _take_board(self, body: bytes) -> bool:
        try:
            dealt = read_dealt(body)
            shape = dealt.shape
        except Garbled:
            return False
        self._slots.play(str(dealt.id), shape)
        return True

    def _resend(self, even_if_unwanted: bool) -> None:
        self._resends += 1
        self.send(even_if_unwanted)

    def send(self, even_if_unwanted: bool = False) -> bool:
        if is_sent := even_if_unwanted or self._slots.taken <= self._slots.quota:
            self._slots.shard.pool.send(self, urgent=True)
        else:
            self._slots.end_deal()
        return is_sent
