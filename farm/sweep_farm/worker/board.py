"""One outstanding board, from its first order to its check: a `StrategyRunner` driven over HTTP.

Callbacks rather than tasks: a board sends a hundred requests or more, and a task for each would
cost as much as the request.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from time import monotonic
from typing import Any

from sweep_core.game.geometry import Shape
from sweep_core.messages import Garbled, read_answered, read_flagged, read_hit, read_scored
from sweep_core.stats.requests import Outcome
from sweep_core.wire import MOVES, Endpoint
from sweep_farm.client.pool import backoff_s
from sweep_farm.runner import StrategyRunner
from sweep_farm.strategy import Reply, Request, Think, Wake
from sweep_farm.worker.context import ShardContext
from sweep_farm.worker.stats import Fault

MAX_RESENDS = 5

OK, REFUSED = HTTPStatus.OK.value, HTTPStatus.BAD_REQUEST.value
UNAVAILABLE = HTTPStatus.SERVICE_UNAVAILABLE.value


class ActiveBoard:
    def __init__(
        self,
        shard: ShardContext,
        board_id: str,
        shape: Shape,
        runner: StrategyRunner,
        on_end: Callable[[], None],
    ) -> None:
        self.shard = shard
        self.id = board_id.encode()
        self.width = shape.width
        self.closed = False
        self._runner = runner
        self._on_end = on_end
        self._loop = asyncio.get_running_loop()
        self._replies: list[Reply] = []
        self._alarms = 0
        self._is_due = self._is_cut_short = False
        self._failures_left = 2 * shape.cells
        self._started = self._closed_at = monotonic()
        self._advance_soon()

    def deliver(self, reply: Reply) -> None:
        self._replies.append(reply)
        if not self._is_due:
            self._advance_soon()

    def give_up_on(self, request: Request) -> None:
        """Deliver an empty reply. Too many stop the board, or its strategy might ask for ever."""
        self._failures_left -= 1
        if self._failures_left < 0:
            self.stop()
        self.deliver(Reply(*request, None))

    def stop(self) -> None:
        """Check in as soon as the moves in flight are answered."""
        self._runner.stop()
        self._advance_soon()

    def cut_short(self) -> None:
        self._is_cut_short = not self.closed
        self.stop()

    def _advance_soon(self) -> None:
        # Replies that await_placement in one turn of the loop reach the strategy together.
        if not self._is_due:
            self._is_due = True
            self._loop.call_soon(self._advance)

    def _advance(self) -> None:
        if self.closed:
            return
        replies, alarms = self._replies, self._alarms
        self._replies, self._alarms, self._is_due = [], 0, False
        send = self.shard.pool.send
        for order in self._runner.step(replies, monotonic() - self._started, alarms):
            if isinstance(order, Request):
                send(_PlayCall(self, order), urgent=order.endpoint in MOVES)
            elif isinstance(order, Wake):
                self._loop.call_later(order.after_s, self._on_alarm)
            else:
                job = self._loop.run_in_executor(self.shard.executor, order.job)
                job.add_done_callback(partial(self._on_think_done, order))
        if self._runner.finished:
            self.closed, self._closed_at = True, monotonic()
            send(_CheckCall(self), urgent=True)

    def _on_alarm(self) -> None:
        self._alarms += 1
        self._advance_soon()

    def _on_think_done(self, think: Think[Any], job: asyncio.Future[Any]) -> None:
        if error := job.exception():
            self._runner.fail(error)
        else:
            think.result, think.done = job.result(), True
        self._on_alarm()

    def note_score(self, points: float, perfect: bool | None) -> None:
        stats = self.shard.stats
        stats.points += points
        stats.boards += 1
        stats.perfect_boards += self._runner.perfect if perfect is None else perfect
        if self._is_cut_short:
            stats.faults[Fault.BOARDS_CUT_SHORT] += 1
        stats.seconds["play"] += self._closed_at - self._started
        stats.seconds["check"] += monotonic() - self._closed_at

    def end(self) -> None:
        if self._runner.failure:
            self.shard.stats.faults[Fault.STRATEGY_FAILURES] += 1
            self.shard.stats.note_traceback(self._runner.failure)
        self._on_end()


class _PlayCall:
    """A move or a question."""

    __slots__ = ("board", "data", "expected_s", "request", "resends")

    def __init__(self, board: ActiveBoard, request: Request) -> None:
        shard, (endpoint, cell) = board.shard, request
        self.board, self.request, self.resends = board, request, 0
        self.data = shard.requests.on_space(endpoint, board.id, cell, board.width)
        self.expected_s = shard.config.longest_wait_s[endpoint]

    def is_wanted(self) -> bool:
        return not self.board.closed

    def settle(self, status: int, body: bytes, seconds: float) -> None:
        board, (endpoint, cell) = self.board, self.request
        requests = board.shard.stats.requests
        if status == OK and (reply := _read(endpoint, cell, body)):
            outcome = Outcome.OK
        elif status == UNAVAILABLE and endpoint is Endpoint.IS_SPACE_A_MINE:
            outcome, reply = Outcome.UNAVAILABLE, Reply(endpoint, cell, None)
        else:
            requests.record(endpoint, self._recover(status), seconds)
            return
        requests.record(endpoint, outcome, seconds)
        board.deliver(reply)

    def _recover(self, status: int) -> Outcome:
        board, endpoint = self.board, self.request.endpoint
        if board.closed:
            return Outcome.ABANDONED
        if status == REFUSED:
            if endpoint not in MOVES:  # a question is refused only once its board is gone
                board.stop()
            board.give_up_on(self.request)
            return Outcome.REFUSED
        # A second hit is refused and a second question is harmless, but a second flag undoes
        # the first.
        if endpoint is Endpoint.FLAG:
            board.shard.stats.faults[Fault.FLAGS_IN_DOUBT] += 1
            board.give_up_on(self.request)
        elif self.resends < MAX_RESENDS:
            asyncio.get_running_loop().call_later(backoff_s(self.resends), self._resend)
        else:
            board.give_up_on(self.request)
        return Outcome.FAILED

    def _resend(self) -> None:
        self.resends += 1
        if self.is_wanted():
            self.board.shard.pool.send(self, urgent=self.request.endpoint in MOVES)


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


class _CheckCall:
    """A check, resent until answered. That is safe: a server scores a board only once."""

    def __init__(self, board: ActiveBoard) -> None:
        self.data = board.shard.requests.bare("POST", f"/check?board_id={board.id.decode()}")
        self.expected_s = board.shard.config.longest_wait_s[Endpoint.CHECK]
        self._board = board
        self._resends = 0

    def is_wanted(self) -> bool:
        return True

    def settle(self, status: int, body: bytes, seconds: float) -> None:
        shard = self._board.shard
        if status == OK and self._note_score(body):
            shard.stats.requests.record(Endpoint.CHECK, Outcome.OK, seconds)
            self._board.end()
        elif status == REFUSED:
            shard.stats.requests.record(Endpoint.CHECK, Outcome.REFUSED, seconds)
            shard.stats.faults[Fault.CHECKS_IN_DOUBT if self._resends else Fault.BOARDS_LOST] += 1
            self._board.end()
        else:
            shard.stats.requests.record(Endpoint.CHECK, Outcome.FAILED, seconds)
            resend = partial(shard.pool.send, self, urgent=True)
            asyncio.get_running_loop().call_later(backoff_s(self._resends), resend)
            self._resends += 1

    def _note_score(self, body: bytes) -> bool:
        try:
            breakdown = read_scored(body).board
        except Garbled:
            return False
        if not self._board.shard.config.has_ops_api:
            self._board.note_score(0, None)
        elif breakdown:
            self._board.note_score(breakdown.points, breakdown.perfect)
        else:
            return False
        return True
