"""When a worker deals: the slots that it keeps filled at each shard, and the spacing of deals."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from math import inf
from random import random
from time import monotonic, process_time

from sweep_core.game.geometry import Shape
from sweep_core.messages import Garbled, read_dealt
from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint
from sweep_farm.client.connection import TICK_S, Connection
from sweep_farm.runner import StrategyRunner
from sweep_farm.tracing.recorder import BoardRecorder
from sweep_farm.tracing.trace import Ending
from sweep_farm.worker.board import ActiveBoard
from sweep_farm.worker.calls import OK, GameCall
from sweep_farm.worker.context import ShardConfig, ShardContext
from sweep_farm.worker.path import CriticalPath, Part
from sweep_farm.worker.stats import ExpectedFailure, Fault

# A few seconds' work for a worker and a shard, which pacing always allows.
CELLS_AT_FIRST = 100_000
BOARDS_AT_FIRST = 8
# With this many requests waiting for a connection, more boards would only take memory.
LONGEST_BACKLOG = 50_000
# The gap between deals, as a share of a board's CPU time. Under 1, so it never limits the rate.
SPACING = 0.9
# Following every critical path would cost a busy worker 5%, so it follows about this many at once.
TIMED_BOARDS = 16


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
            if (wait_s := self._next_at - monotonic()) > TICK_S:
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
        new_runner: Callable[[Shape, BoardRecorder | None], StrategyRunner],
        tickets: Iterator[str],
        pacer: StartPacer,
    ) -> None:
        self.shard = shard
        self.boards: dict[str, ActiveBoard] = {}
        self.quota = 0
        # How many keep the processors busy, where that is known.
        self.enough: float = inf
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
        most = (
            min(self.quota, self._allowed, self.enough) if self.shard.config.paced else self.quota
        )
        if self.shard.pool.backlog > LONGEST_BACKLOG:
            most = min(most, self._always_allowed)
        while self.taken < most and self._dealing < self._allowed:
            self._dealing += 1
            self._pacer.schedule(_DealCall(self, next(self._tickets)).send)

    def pace(self, *, is_queueing: bool) -> None:
        """Allow more boards, or fewer if requests queue: a surplus only delays the run's end."""
        allowed = self._allowed * 7 // 8 if is_queueing else min(self._allowed * 2, self.quota)
        self._allowed = max(allowed, self._always_allowed)
        self.fill()

    def new_recorder(self) -> BoardRecorder | None:
        """Begin a board's trace, if traces are kept."""
        return BoardRecorder(self.shard.traces, monotonic) if self.shard.traces else None

    def play(
        self,
        board_id: str,
        shape: Shape,
        recorder: BoardRecorder | None,
        path: CriticalPath | None = None,
    ) -> None:
        self._pacer.note_board()
        path = path or CriticalPath({}, monotonic())
        on_end = partial(self._release, board_id)
        is_timed = random() * len(self.boards) < TIMED_BOARDS
        runner = self._new_runner(shape, recorder)
        self.boards[board_id] = ActiveBoard(
            self.shard, board_id, shape, runner, path, on_end, is_timed=is_timed, recorder=recorder
        )
        if self._is_cut_short:
            self.boards[board_id].cut_short()

    def reconfigure(self, config: ShardConfig) -> None:
        """Follow a change of the server's settings, which may also delay requests already sent."""
        self.shard.config, self.enough = config, inf
        for call in self.shard.pool.calls():
            if isinstance(call, GameCall):
                call.extend_wait()

    def cut_short(self) -> None:
        """Check every board in as it stands."""
        self._is_cut_short = True
        for board in self.boards.values():
            board.cut_short()

    def abandon(self) -> None:
        """Stop playing. The driver checks in the open boards, unless their server is down."""
        self.quota = 0
        for board in self.boards.values():
            self.shard.stats.faults[Fault.CHECKS_IN_DOUBT] += board.closed
            board.closed = True
            if board.recorder:
                board.recorder.end(Ending.UNSCORED, is_answered=False)
        if self.shard.pool.is_down:
            self.shard.stats.faults[Fault.BOARDS_LOST] += len(self.boards)
        elif self._is_cut_short:  # not even their checks got through
            self.shard.stats.faults[Fault.BOARDS_CUT_SHORT] += len(self.boards)
        self.shard.pool.close()

    def end_deal(self) -> None:
        self._dealing -= 1
        self.fill()

    def _release(self, board_id: str) -> None:
        del self.boards[board_id]
        self.fill()


class _DealCall(GameCall):
    """A request for a board. Resent under its ticket, it gets the same board from our server."""

    def __init__(self, slots: BoardSlots, ticket: str) -> None:
        shard = slots.shard
        target = f"/board?ticket={ticket}" if shard.config.has_ops_api else "/board"
        self.data = shard.requests.bare("POST", target)
        self._slots = slots
        self._started = monotonic()
        self._may_hold_a_board = False
        self._recorder: BoardRecorder | None = None

    def send(self) -> bool:
        if is_sent := self.is_wanted():
            self._recorder = self._slots.new_recorder()
            self.start(
                self._slots.shard,
                Endpoint.BOARD,
                CriticalPath({}, self._started).then(Part.WORKER, monotonic()),
            )
        else:
            self.drop()
        return is_sent

    def is_wanted(self) -> bool:
        return self._may_hold_a_board or self._slots.taken <= self._slots.quota

    def drop(self) -> None:
        self._slots.end_deal()

    def settle(self, status: int, body: bytes, seconds: float, connection: Connection) -> None:
        stats, has_tickets = self.shard.stats, self.shard.config.has_ops_api
        if status == OK and (dealt := _read_deal(body)):
            stats.requests.record(Endpoint.BOARD, Outcome.OK, seconds)
            stats.seconds["deal"] += monotonic() - self._started
            self._slots.play(
                *dealt, self._recorder, self.path_after(self.trip(seconds, connection))
            )
            self._slots.end_deal()
            return
        if self.is_refused(status, body):
            stats.requests.record(Endpoint.BOARD, Outcome.REFUSED, seconds)
            self._may_hold_a_board = False
        else:
            expected = self.note_failure(status, body, seconds, connection)
            # A 3xx, a 4xx or an injected error was turned away before the server could deal.
            if not (300 <= status < 500 or expected is ExpectedFailure.INJECTED):
                self._may_hold_a_board = has_tickets
                stats.faults[Fault.DEALS_IN_DOUBT] += not has_tickets
        if self._recorder:
            self._recorder.note_failure(Endpoint.BOARD)
        self.resend_later(connection)


def _read_deal(body: bytes) -> tuple[str, Shape] | None:
    try:
        dealt = read_dealt(body)
        return str(dealt.id), dealt.shape
    except Garbled:
        return None
