"""One outstanding board, from its first order to its check: a `StrategyRunner` driven over HTTP.

Callbacks rather than tasks: a board sends a hundred requests or more, and a task for each would
cost as much as the request.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from time import monotonic, thread_time
from typing import Any

from sweep_core.game.geometry import Shape
from sweep_core.messages import (
    Breakdown,
    Garbled,
    Scored,
    deliberate_failure,
    is_from_the_game,
    read_answered,
    read_flagged,
    read_hit,
    read_scored,
)
from sweep_core.stats.requests import Outcome
from sweep_core.wire import MOVES, Endpoint
from sweep_farm.client.connection import Connection, is_transient
from sweep_farm.runner import StrategyRunner
from sweep_farm.strategy import Reply, Request, Think, Wake
from sweep_farm.tracing.recorder import BoardRecorder
from sweep_farm.tracing.trace import Ending
from sweep_farm.worker.calls import OK, UNAVAILABLE, GameCall
from sweep_farm.worker.context import ShardContext
from sweep_farm.worker.path import CriticalPath, Part, RoundTrip
from sweep_farm.worker.stats import Fault

# About half a minute of backing off. A failure that is not transient gets one more try, and one
# that the user asked for any number.
MAX_RESENDS = 35

_ANSWERED = Outcome.OK


class ActiveBoard:
    def __init__(
        self,
        shard: ShardContext,
        board_id: str,
        shape: Shape,
        runner: StrategyRunner,
        path: CriticalPath,
        on_end: Callable[[], None],
        *,
        is_timed: bool,
        recorder: BoardRecorder | None,
    ) -> None:
        self.shard = shard
        self.id = board_id.encode()
        self.width = shape.width
        self.closed = self.is_cut_short = False
        self.runner, self.recorder = runner, recorder
        self._on_end = on_end
        self._is_timed = is_timed
        self._loop = asyncio.get_running_loop()
        self._replies: list[Reply] = []
        self._wakeups = self._pauses_out = 0
        self._is_due = self._is_spoilt = False
        # What makes the next turn due: a reply, or else whatever ended this path.
        self._trigger: tuple[GameCall, RoundTrip] | None = None
        self._path = path
        self._failures_left = 2 * shape.cells
        self._started = self._closed_at = monotonic()
        self._advance_soon()

    def deliver(self, reply: Reply, call: GameCall, seconds: float, connection: Connection) -> None:
        self._replies.append(reply)
        if not self._is_due:
            if self._is_timed:
                self._trigger = call, call.trip(seconds, connection)
            self._advance_soon()

    def note_unanswered(self, *, is_failure: bool) -> None:
        """Count a refusal or failure. Too many stop the board, or it might ask for ever."""
        self._is_spoilt |= is_failure
        self._failures_left -= 1
        if self._failures_left < 0:
            self.stop()

    def stop(self) -> None:
        """Check in as soon as the moves in flight are answered."""
        self.runner.stop()
        if not self._is_due:
            awaited = Part.PAUSES if self._pauses_out else Part.UNKNOWN
            self._path = self._path.then(awaited, monotonic())
            self._advance_soon()

    def cut_short(self) -> None:
        self.is_cut_short = not self.closed
        self.stop()

    def _advance_soon(self) -> None:
        # Replies that arrive in one turn of the loop reach the strategy together.
        if not self._is_due:
            self._is_due = True
            self._loop.call_soon(self._advance)

    def _advance(self) -> None:
        if self.closed:
            return
        replies, wakeups, trigger = self._replies, self._wakeups, self._trigger
        self._replies, self._wakeups, self._trigger, self._is_due = [], 0, None, False
        began = monotonic()
        orders = self.runner.step(replies, began - self._started, wakeups)
        ended = monotonic()
        self.shard.stats.seconds["strategy"] += ended - began
        if not (orders or self.runner.finished):
            return
        path = trigger[0].path_after(trigger[1]) if trigger else self._path
        if self._is_timed:
            self._path = path = path.then(Part.WORKER, began).then(Part.STRATEGY, ended)
        hedges_s = self.shard.config.hedges_s
        hedged: dict[Endpoint, list[_HedgedCall]] = {}
        for order in orders:
            if isinstance(order, Request):
                if hedges_s and order.endpoint in hedges_s:
                    hedged.setdefault(order.endpoint, []).append(_HedgedCall(self, order, path))
                else:
                    _PlayCall(self, order, path)
                continue
            self._pauses_out += 1
            if isinstance(order, Wake):
                self._loop.call_later(order.after_s, self._on_wakeup, path)
            else:
                job = self._loop.run_in_executor(self.shard.executor, _with_cpu_time, order.job)
                job.add_done_callback(partial(self._on_think_done, order, path))
        for endpoint, calls in hedged.items():
            self._loop.call_later(hedges_s[endpoint], _hedge, calls)
        if self.runner.finished:
            self.closed, self._closed_at = True, monotonic()
            if self.recorder:
                self.recorder.note_check()
            _CheckCall(self, path)

    def _on_wakeup(self, path: CriticalPath) -> None:
        self._wakeups += 1
        self._pauses_out -= 1
        if not self._is_due:
            self._path = path.then(Part.PAUSES, monotonic())
            self._advance_soon()

    def _on_think_done(
        self, think: Think[Any], path: CriticalPath, job: asyncio.Future[Any]
    ) -> None:
        if error := job.exception():
            self.runner.fail(error)
        else:
            (think.result, cpu_s), think.done = job.result(), True
            self.shard.stats.seconds["thinking"] += cpu_s
        self._on_wakeup(path)

    def note_score(self, score: Breakdown | None, path: CriticalPath) -> None:
        """Count the checked board. If the server did not say whether it is perfect, replies do."""
        stats = self.shard.stats
        stats.points += score.points if score else 0
        stats.boards += 1
        perfect = score.perfect if score else not self._is_spoilt and self.runner.perfect
        stats.perfect_boards += perfect
        stats.seconds["play"] += self._closed_at - self._started
        stats.seconds["check"] += monotonic() - self._closed_at
        if self._is_timed:
            stats.timed_boards += 1
            stats.path_requests += path.requests
            for part, seconds in path.seconds.items():
                stats.path_seconds[part] += seconds
        ending = Ending.PLAYED_OUT
        if self.is_cut_short:
            stats.faults[Fault.BOARDS_CUT_SHORT] += 1
            ending = Ending.CUT_SHORT
        elif self._is_spoilt and not perfect:
            stats.faults[Fault.BOARDS_SPOILT] += 1
            ending = Ending.SPOILT
        if self.recorder:
            self.recorder.end(ending, score, perfect=perfect)

    def end(self) -> None:
        if self.runner.failure:
            self.shard.stats.faults[Fault.STRATEGY_FAILURES] += 1
            self.shard.stats.note_traceback(self.runner.failure)
        self._on_end()


class _PlayCall(GameCall):
    """A move or a question, sent as it is made and again if it fails."""

    __slots__ = ("board", "cell")
    is_hedged = False

    def __init__(self, board: ActiveBoard, request: Request, path: CriticalPath) -> None:
        shard, (endpoint, cell) = board.shard, request
        self.board, self.cell = board, cell
        self.data = shard.requests.on_space(endpoint, board.id, cell, board.width)
        self.start(shard, endpoint, path)

    def is_wanted(self) -> bool:
        return not self.board.closed

    def settle(self, status: int, body: bytes, seconds: float, connection: Connection) -> None:
        board, endpoint = self.board, self.endpoint
        if status == OK and (reply := _read(endpoint, self.cell, body)):
            self.shard.stats.requests.record(endpoint, _ANSWERED, seconds)
            if self.faults and self._undid_itself(reply):
                self.resend()
            elif not self.is_hedged or self.is_first():
                board.deliver(reply, self, seconds, connection)
        elif self._is_final(status, body, seconds, connection) and self.is_first():
            board.deliver(Reply(endpoint, self.cell, None), self, seconds, connection)

    def is_first(self) -> bool:
        """Claim the one reply that the strategy gets to its request."""
        return True

    def _undid_itself(self, reply: Reply) -> bool:
        """Whether a resent flag left its space as it began, so the lost one had been applied."""
        return self.endpoint is Endpoint.FLAG and reply.answer == self.board.runner.has_flag(
            self.cell
        )

    def _is_final(self, status: int, body: bytes, seconds: float, connection: Connection) -> bool:
        """Count a reply that is no answer. Unless that is the end of the request, resend it."""
        board, endpoint, stats = self.board, self.endpoint, self.shard.stats
        if (
            status == UNAVAILABLE
            and is_from_the_game(body)
            and endpoint is Endpoint.IS_SPACE_A_MINE
        ):
            stats.requests.record(endpoint, Outcome.UNAVAILABLE, seconds)
        elif not self.is_wanted() and deliberate_failure(status, body):
            self.note_failure(status, body, seconds, connection)
        elif not self.is_wanted():
            stats.requests.record(endpoint, Outcome.ABANDONED, seconds)
        elif self.is_refused(status, body):
            stats.requests.record(endpoint, Outcome.REFUSED, seconds)
            board.note_unanswered(is_failure=False)
            if endpoint not in MOVES:  # a question is refused only once its board is gone
                board.stop()
        else:
            if self.note_failure(status, body, seconds, connection):
                is_hopeful = not board.is_cut_short
            else:
                is_hopeful = self.faults <= (MAX_RESENDS if is_transient(status) else 1)
            if board.recorder:
                board.recorder.note_failure(endpoint, self.cell, is_final=not is_hopeful)
            if is_hopeful:
                self.resend_later(connection)
                return False
            stats.faults[Fault.FLAGS_IN_DOUBT] += endpoint is Endpoint.FLAG and self.faults > 0
            board.note_unanswered(is_failure=True)
        return True


class _HedgedCall(_PlayCall):
    """A question that gets a copy if it is late. The strategy gets the first reply to either."""

    __slots__ = ("_is_answered", "_original")
    is_hedged = True

    def __init__(
        self,
        board: ActiveBoard,
        request: Request,
        path: CriticalPath,
        original: "_HedgedCall | None" = None,
    ) -> None:
        self._original, self._is_answered = original, False
        super().__init__(board, request, path)

    def is_wanted(self) -> bool:
        return not (self.board.closed or (self._original or self)._is_answered)

    def is_first(self) -> bool:
        if is_first := self.is_wanted():
            (self._original or self)._is_answered = True
            self.shard.stats.hedges_won += self._original is not None
        return is_first

    def send_copy(self) -> None:
        self.shard.stats.hedges += 1
        path = self.path.then(self.endpoint, monotonic())
        _HedgedCall(self.board, Request(self.endpoint, self.cell), path, self)


def _hedge(calls: list[_HedgedCall]) -> None:
    for call in calls:
        if call.is_wanted():
            call.send_copy()


def _with_cpu_time(job: Callable[[], object]) -> tuple[object, float]:
    began = thread_time()
    return job(), thread_time() - began


def _read(endpoint: Endpoint, cell: int, body: bytes) -> Reply | None:
    try:
        if endpoint is Endpoint.HIT:
            hit = read_hit(body)
            return Reply(endpoint, cell, hit.value, hit.type == "MINE")
        if endpoint is Endpoint.FLAG:
            return Reply(endpoint, cell, read_flagged(body).flagged)
        return Reply(endpoint, cell, read_answered(body).answer)
    except Garbled:
        return None


class _CheckCall(GameCall):
    """A check, resent until answered. That is safe: a server scores a board only once."""

    def __init__(self, board: ActiveBoard, path: CriticalPath) -> None:
        self.data = board.shard.requests.bare("POST", f"/check?board_id={board.id.decode()}")
        self._board = board
        self.start(board.shard, Endpoint.CHECK, path)

    def settle(self, status: int, body: bytes, seconds: float, connection: Connection) -> None:
        stats, recorder = self.shard.stats, self._board.recorder
        if status == OK and (scored := self._read_score(body)):
            stats.requests.record(Endpoint.CHECK, Outcome.OK, seconds)
            self._board.note_score(scored.board, self.path_after(self.trip(seconds, connection)))
            self._board.end()
        elif self.is_refused(status, body):
            stats.requests.record(Endpoint.CHECK, Outcome.REFUSED, seconds)
            stats.faults[Fault.CHECKS_IN_DOUBT if self.faults else Fault.BOARDS_LOST] += 1
            if recorder:
                recorder.end(Ending.UNSCORED)
            self._board.end()
        else:
            self.note_failure(status, body, seconds, connection)
            if recorder:
                recorder.note_failure(Endpoint.CHECK)
            self.resend_later(connection)

    def _read_score(self, body: bytes) -> Scored | None:
        try:
            scored = read_scored(body)
        except Garbled:
            return None
        if not self.shard.config.has_ops_api:
            return Scored(scored.score)
        return scored if scored.board else None
