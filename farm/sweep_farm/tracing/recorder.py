"""Records one board's trace, in the same way for a worker and for the simulator.

Any board may turn out the worst, so all are recorded, but few are kept. A turn therefore only notes
its replies and orders. They are paired into spans when the board is kept, or when they grow many.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import Any, ParamSpec, TypeVar

from sweep_core.game.contest import BoardScore
from sweep_core.game.geometry import Cell
from sweep_core.messages import Breakdown
from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint
from sweep_farm.runner import EARLY_S, PendingOrder, StrategyRunner
from sweep_farm.strategy import Ledger, Reply, Request, StrategyFactory, Table, Think
from sweep_farm.tracing.keeper import TraceKeeper
from sweep_farm.tracing.trace import (
    FLAG_MARK,
    MINE_MARK,
    MOST_SPANS,
    UNANSWERED_MARK,
    UNTOUCHED_MARK,
    BoardTrace,
    Ending,
    Span,
    compact,
)

P = ParamSpec("P")
T = TypeVar("T")

# The replies and orders that may lie unpaired.
_MOST_NOTED = 4000
_DIGITS = 6
_tie_breaks = count()

# When it began, the replies that it was given, when it ended, and its orders.
_Turn = tuple[float, Sequence[Reply], float, list[PendingOrder]]


class BoardRecorder:
    """Records a board from now, as it is asked for, and offers its trace to `keeper` at its end.

    Args:
        keeper: Decides whether the trace is kept.
        clock: Gives the time in seconds, real or virtual. Any thread may call it.
    """

    def __init__(self, keeper: TraceKeeper, clock: Callable[[], float]) -> None:
        self._keeper = keeper
        self._log = _SpanLog(clock)
        self._deal = self._log.open(Endpoint.BOARD, None, clock())
        self._check: Span | None = None
        self._runner: _RecordedRunner | None = None
        self._has_ended = False

    def runner(self, factory: StrategyFactory, table: Table) -> StrategyRunner:
        """End the deal, and return a runner whose turns and solves are recorded."""
        self._deal.end_s = self._log.clock()
        self._runner = _RecordedRunner(factory, table, self._log)
        return self._runner

    def note_failure(
        self, endpoint: Endpoint, cell: Cell | None = None, *, is_final: bool = False
    ) -> None:
        """Note a failed try of a request, which the strategy never sees unless it `is_final`."""
        if not self._has_ended:
            self._log.note_failure(endpoint, cell, is_final=is_final)

    def note_check(self) -> None:
        """Note that the check is being sent."""
        self._check = self._log.open(Endpoint.CHECK, None, self._log.clock())

    def end(
        self,
        ending: Ending,
        score: BoardScore | Breakdown | None = None,
        *,
        perfect: bool = False,
        is_answered: bool = True,
        origin: float = 0,
    ) -> None:
        """Offer the board's trace, if it was dealt.

        `is_answered` is said of its check, and `origin` is the time from which `began_s` counts.
        """
        runner, self._runner, self._has_ended = self._runner, None, True
        if not runner:
            return
        asked_at, now = self._deal.start_s, self._log.clock()
        began_s, seconds = round(asked_at - origin, _DIGITS), round(now - asked_at, _DIGITS)
        ending = Ending.RAISED if runner.failure else ending
        trace = BoardTrace(began_s, seconds, ending, perfect)
        if score:
            trace.points, trace.won, trace.lost = score.points, score.won, score.lost
        if not self._keeper.offer(trace):
            return
        if self._check:
            self._check.end_s = now
            if not is_answered:
                self._check.outcome = Outcome.ABANDONED
            elif ending is Ending.UNSCORED:
                self._check.outcome = Outcome.REFUSED
        trace.rows = runner.rows()
        self._log.fill(trace, asked_at, self._check.start_s if self._check else now)


class _SpanLog:
    """A board's spans, on its clock's own scale. One that has not ended ends at infinity."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.clock = clock
        self.turns: list[_Turn] = []
        # Solves begin on any thread, so they are handed over through a deque.
        self.new_solves = deque[tuple[str, Span]]()
        self.latest_solves: dict[str, Span] = {}
        self._awaited = defaultdict[tuple[Endpoint, Cell | None], list[Span]](list)
        self._thinks: list[tuple[Think[Any], Span]] = []
        # A heap of when each is due, and a tie-break.
        self._wakes: list[tuple[float, int, Span]] = []
        self._requests = defaultdict[Endpoint, list[Span]](list)
        self._solves = defaultdict[str, list[Span]](list)
        self._pauses = defaultdict[str, list[Span]](list)

    def open(self, endpoint: Endpoint, cell: Cell | None, at: float) -> Span:
        self._awaited[endpoint, cell].append(span := Span(at, inf, cell))
        return span

    def note_failure(self, endpoint: Endpoint, cell: Cell | None, *, is_final: bool) -> None:
        self.pair()
        for span in self._awaited.get((endpoint, cell), [])[:1]:
            span.failures, span.failed_s = span.failures + 1, self.clock()
            if is_final:
                span.outcome = Outcome.FAILED

    def end_pauses(self, at: float) -> None:
        """End the span of each `Wake` that is due and each `Think` that is done."""
        self.pair()
        while self._wakes and self._wakes[0][0] <= at + EARLY_S:
            _, _, span = heappop(self._wakes)
            span.end_s = at
            self._pauses["Wake"].append(span)
        for think, span in self._thinks:
            if think.done:
                span.end_s = at
                self._pauses["Think"].append(span)
        self._thinks = [each for each in self._thinks if each[1].end_s == inf]

    def pair(self) -> None:
        """Turn what has been noted into spans, and keep each lane within its bound."""
        turns, self.turns = self.turns, []
        for began, replies, ended, orders in turns:
            for reply in replies:
                self._close(reply, began)
            for order in orders:
                if isinstance(order, Request):
                    self.open(order.endpoint, order.cell, ended)
                elif isinstance(order, Think):
                    self._thinks.append((order, Span(ended)))
                else:
                    heappush(self._wakes, (ended + order.after_s, next(_tie_breaks), Span(ended)))
        for _ in range(len(self.new_solves)):
            engine, span = solve = self.new_solves.popleft()
            if span.end_s == inf or span is self.latest_solves.get(engine):  # it may yet change
                self.new_solves.append(solve)
            else:
                self._solves[engine].append(span)
        for lanes in self._requests, self._solves, self._pauses:
            for spans in lanes.values():
                if len(spans) > 2 * MOST_SPANS:
                    spans[:] = compact(spans)

    def _close(self, reply: Reply, at: float) -> None:
        endpoint, cell, answer, mine = reply
        span = (awaited := self._awaited[endpoint, cell]).pop(0)
        if not awaited:
            del self._awaited[endpoint, cell]
        span.end_s, span.answer, span.mine = at, answer, mine
        if answer is None and span.outcome is Outcome.OK:
            is_a_503 = endpoint is Endpoint.IS_SPACE_A_MINE
            span.outcome = Outcome.UNAVAILABLE if is_a_503 else Outcome.REFUSED
        self._requests[endpoint].append(span)

    def fill(self, trace: BoardTrace, asked_at: float, checked_at: float) -> None:
        """Give `trace` the lanes. Whatever had not ended by `checked_at` was abandoned then."""
        self.pair()
        for (endpoint, _), spans in self._awaited.items():
            self._requests[endpoint] += spans
        for engine, span in list(self.new_solves):
            self._solves[engine].append(copy(span))  # its thread may still be running
        for _, span in self._thinks:
            self._pauses["Think"].append(span)
        for _, _, span in self._wakes:
            self._pauses["Wake"].append(span)

        def lane(name: str, spans: list[Span]) -> list[Span]:
            for span in spans:
                if span.end_s > checked_at and name is not Endpoint.CHECK:
                    span.end_s, span.outcome = max(checked_at, span.start_s), Outcome.ABANDONED
                span.start_s = round(span.start_s - asked_at, _DIGITS)
                span.end_s = round(span.end_s - asked_at, _DIGITS)
                span.failed_s = span.failed_s and round(span.failed_s - asked_at, _DIGITS)
            return compact(spans)

        trace.requests = {name: lane(name, each) for name, each in self._requests.items()}
        trace.solves = {name: lane(name, each) for name, each in self._solves.items()}
        trace.pauses = {name: lane(name, each) for name, each in self._pauses.items()}


class _RecordedRunner(StrategyRunner):
    def __init__(self, factory: StrategyFactory, table: Table, log: _SpanLog) -> None:
        self._log, self._noted = log, 0
        super().__init__(factory, replace(table, ledger=_RecordedLedger(table.ledger, log)))

    def step(
        self, replies: Sequence[Reply], elapsed_s: float, wakeups: int = 0
    ) -> list[PendingOrder]:
        log = self._log
        began, noted = log.clock(), tuple(replies)  # a strategy may empty the list that it is given
        if wakeups:
            log.end_pauses(began)
        orders = super().step(replies, elapsed_s, wakeups)
        log.turns.append((began, noted, log.clock(), orders))
        self._noted += len(noted) + len(orders)
        if self._noted > _MOST_NOTED:
            self._noted = 0
            log.pair()
        return orders

    def rows(self) -> list[str]:
        """The board as the replies to its moves have shown it."""
        marks, width = [UNTOUCHED_MARK] * self._shape.cells, self._shape.width
        for cells, mark in (
            (self._flagged, FLAG_MARK),
            (self._hit_unanswered, UNANSWERED_MARK),
            (self._exploded, MINE_MARK),
        ):
            for cell in cells:
                marks[cell] = mark
        for cell, value in self._values.items():
            marks[cell] = str(min(value, 9))
        return ["".join(marks[start : start + width]) for start in range(0, len(marks), width)]


class _RecordedLedger(Ledger):
    """One board's view of the ledger that all boards share. It also notes when each solve ran."""

    __slots__ = ("_log",)

    def __init__(self, shared: Ledger, log: _SpanLog) -> None:
        self.__dict__, self._log = vars(shared), log

    def solve(self, engine: str, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        log = self._log
        log.new_solves.append((engine, span := Span(log.clock())))
        try:
            return super().solve(engine, call, *args, **kwargs)
        except BaseException:
            span.outcome = Outcome.FAILED
            raise
        finally:
            log.latest_solves[engine] = span
            span.end_s = log.clock()

    def note_proved(self, engine: str, cells: int) -> None:
        super().note_proved(engine, cells)
        if engine not in self._log.latest_solves:  # a strategy may prove without `solve`
            now = self._log.clock()
            self._log.latest_solves[engine] = span = Span(now, now)
            self._log.new_solves.append((engine, span))
        self._log.latest_solves[engine].proved += int(cells)
