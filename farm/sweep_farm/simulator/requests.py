"""The life of a simulated request: its CPU, the queue for a handler, its wait, and any retry."""

from collections.abc import Callable
from functools import partial
from heapq import heappop, heappush
from math import ceil, inf
from random import Random

from sweep_core.errors import SweepfarmError
from sweep_core.game.contest import SPACE_RULES, AlreadyHitError, ContestBoard
from sweep_core.handlers import RETRY_AFTER_S
from sweep_core.settings import Settings
from sweep_core.wire import MOVES, Endpoint
from sweep_farm.policy import TIMEOUT_GROWTH, RequestPolicy, backoff_s
from sweep_farm.simulator.hardware import Costs, cold_share
from sweep_farm.simulator.state import (
    ERROR_LIMIT,
    HANDLER_LIMIT,
    TIMEOUT_LIMIT,
    SimBoard,
    SimCall,
    SimShard,
)
from sweep_farm.strategy import Reply, Request

# Minutes of retries. Short of a 97% error rate, no request fails this often.
_MOST_ERRORS = 500
_HIT, _BOARD, _CHECK = Endpoint.HIT, Endpoint.BOARD, Endpoint.CHECK


def answer(board: ContestBoard, request: Request, rng: Random) -> Reply:
    """Apply a request by the server's rules. An endpoint with no space rule raises `KeyError`."""
    endpoint, cell = request
    try:
        result = SPACE_RULES[endpoint](board, cell, rng)
    except AlreadyHitError:
        return Reply(endpoint, cell, None)
    return Reply(endpoint, cell, result, endpoint is _HIT and board.layout.is_mine[cell] > 0)


class Traffic:
    """Carries requests from workers to shards, and puts their replies in the workers' inboxes.

    Args:
        share: How much of the server's handlers and queue each of these shards stands for.
        give_up_deal: Asked before a failed deal is sent again; returns whether it is dropped.

    Attributes:
        is_blocked: Whether an endpoint that always fails has been used since the last `change`.
    """

    def __init__(
        self,
        shards: list[SimShard],
        share: float,
        policy: RequestPolicy,
        costs: Costs,
        rng: Random,
        give_up_deal: Callable[[], bool],
    ) -> None:
        self._shards, self._share, self._policy = shards, share, policy
        self._costs, self._rng, self._give_up_deal = costs, rng, give_up_deal
        self._timeouts_s = policy.timeouts_s()
        self._counts_handlers = False

    def change(self, settings: Settings, now: float) -> None:
        """Serve by these settings from now on."""
        self._latency, self._error_share = settings.latency, settings.error_share
        self.is_blocked = False
        self._has_errors = any(settings.error_share.values())
        self._hedges_s = self._policy.hedges_s(settings)
        self._counts_handlers |= bool(settings.handlers or settings.schedule)
        # A fraction of a handler is a whole one that is held for longer.
        handlers = settings.handlers and settings.handlers * self._share
        self._stretch = ceil(handlers - 1e-9) / handlers if handlers else 1
        for shard in self._shards:
            self._release_until(shard, now)
            shard.handlers.size = ceil(handlers - 1e-9) if handlers else None
            limit = settings.queue_limit
            shard.handlers.queue_limit = limit and round(limit * self._share)
            self._serve_the_queue(shard, now)

    def serve_one_queued(self, before: float) -> bool:
        """Pass on the next handler to come free, if one does so by then and a request waits."""
        if not self._counts_handlers:
            return False
        shard = min(self._shards, key=SimShard.next_service_at)
        if (at := shard.next_service_at()) > before or at == inf:
            return False
        self._release_until(shard, at)
        return True

    def send(self, board: SimBoard, order: Request | Endpoint) -> None:
        """Send a move or a question, or the deal or check that an endpoint stands for."""
        call = SimCall(board, order, board.waited_s)
        if not (self._timeouts_s or self._hedges_s):
            self._transmit(call)
            return
        call.timeout_s = self._timeouts_s.get(call.endpoint, 0)
        answered_at = self._transmit(call)
        hedge_s = self._hedges_s.get(call.endpoint, inf)
        if answered_at > board.worker.free_at + hedge_s:
            self._later(call, hedge_s, partial(self._hedge, call, hedge_s))

    def receive(self, call: SimCall) -> Reply | Endpoint | None:
        """Read a reply in its worker. Returns what the board gets of it, if anything."""
        if call.is_over:
            return None
        call.is_over = True
        if call.reply is None:
            self._resend_later(call, HANDLER_LIMIT if call.retry_after_s else ERROR_LIMIT)
        elif not (first := call.first or call).is_answered:
            first.is_answered = True
            return call.reply
        return None

    def _transmit(self, call: SimCall) -> float:
        """Charge the CPU of a request and its reply. Returns when it is answered, if known."""
        board, costs, endpoint = call.board, self._costs, call.endpoint
        worker, shard, record = board.worker, board.shard, board.record
        wait_s = self._latency[endpoint].sample(self._rng)
        queued_s = worker.behind_s + max(shard.free_at - worker.free_at, 0)
        open_s = wait_s + (1 if shard.handlers.queue else 0)
        cold = cold_share(open_s, queued_s, worker.crowding * shard.crowding)
        server_s = costs.server_request_s + costs.server_cold_s * cold
        if endpoint is _BOARD or endpoint is _CHECK:
            server_s += costs.server_cell_s * len(board.state.layout.is_mine) / 2
        board.spend(costs.worker_request_s + costs.worker_cold_s * cold)
        board.wake_shard(worker.free_at, costs.server_wake_s)
        board.serve(worker.free_at, server_s)
        record.cold_requests += cold
        record.requests += 1
        call.arrived_at = now = shard.free_at
        answered_at = inf
        if self._counts_handlers:
            self._release_until(shard, now)
        if not self._counts_handlers or shard.handlers.acquire():
            answered_at = self._serve(call, now, wait_s)
        else:
            record.requests_held_up += 1
            if not shard.handlers.enqueue(call):
                call.retry_after_s = RETRY_AFTER_S
                self._reply(call, now)
                return inf
        if call.timeout_s and answered_at > worker.free_at + call.timeout_s:
            self._later(call, call.timeout_s, partial(self._time_out, call))
        return answered_at

    def _serve(self, call: SimCall, now: float, wait_s: float) -> float:
        """Apply a request that has a handler. Returns when it is answered; never, for an error."""
        board, endpoint, order, due = call.board, call.endpoint, call.order, now + wait_s
        if self._has_errors and self._rng.random() < self._error_share[endpoint]:
            call.errors += 1
            self.is_blocked |= self._error_share[endpoint] == 1
        elif isinstance(order, Request):
            call.reply = reply = answer(board.state, order, self._rng)
            if reply.answer is None and endpoint in MOVES:  # a refusal has no wait
                due = now
        elif endpoint is _BOARD:
            board.deal_due = board.deal_due or due
            call.reply, due = endpoint, max(due, board.deal_due)
        else:
            call.reply = endpoint
        if self._counts_handlers:
            heappush(board.shard.releases_at, now + (due - now) * self._stretch)
        self._reply(call, due)
        return inf if call.reply is None else due + self._costs.transit_s

    def _reply(self, call: SimCall, due: float) -> None:
        took_s = due - call.arrived_at
        call.board.record.in_flight_s += took_s
        call.took_s = took_s = took_s + self._costs.transit_s
        call.board.schedule(call, call.arrived_at, took_s, call.sent_at_age_s)

    def _release_until(self, shard: SimShard, now: float) -> None:
        while shard.releases_at and shard.releases_at[0] <= now:
            shard.handlers.release()
            self._serve_the_queue(shard, heappop(shard.releases_at))

    def _serve_the_queue(self, shard: SimShard, now: float) -> None:
        while call := shard.handlers.next_to_serve():
            wait_s = self._latency[call.endpoint].sample(self._rng)
            self._serve(call, max(now, call.arrived_at), wait_s)

    def _later(self, call: SimCall, after_s: float, action: "partial[None]") -> None:
        call.board.schedule(action, call.board.worker.free_at, after_s, call.sent_at_age_s)

    def _hedge(self, call: SimCall, after_s: float) -> None:
        if call.is_wanted:
            copy = SimCall(call.board, call.order, call.sent_at_age_s + after_s)
            copy.first, copy.timeout_s = call, call.timeout_s
            self._transmit(copy)

    def _time_out(self, call: SimCall) -> None:
        if not call.is_over:
            call.is_over, call.took_s = True, call.timeout_s
            board = call.board
            board.record.timeouts += 1
            board.spend(self._costs.worker_connect_s)
            board.serve(board.worker.free_at, self._costs.server_connect_s)
            self._resend_later(call, TIMEOUT_LIMIT)

    def _resend_later(self, call: SimCall, cause: str) -> None:
        call.board.record.failures += 1
        call.board.spend(self._costs.worker_failure_s)
        if not call.is_wanted:
            return
        if recorder := call.board.recorder:
            cell = call.order.cell if isinstance(call.order, Request) else None
            recorder.note_failure(call.endpoint, cell)
        if call.errors > _MOST_ERRORS:
            raise SweepfarmError(f"no board can finish: nearly every {call.endpoint.path} fails")
        growth = TIMEOUT_GROWTH if cause == TIMEOUT_LIMIT else 1
        wait_s = call.retry_after_s + backoff_s(call.resends, self._rng.random)
        again = SimCall(call.board, call.order, call.sent_at_age_s + call.took_s + wait_s)
        again.first, again.timeout_s = call.first or call, call.timeout_s * growth
        again.resends, again.errors, again.cause = call.resends + 1, call.errors, cause
        self._later(again, wait_s, partial(self._resend, again))

    def _resend(self, call: SimCall) -> None:
        # A deal that timed out may have been made, so the worker must learn of its board.
        may_be_dropped = call.endpoint is _BOARD and call.timeout_s <= self._timeouts_s.get(
            _BOARD, 0
        )
        if call.is_wanted and not (may_be_dropped and self._give_up_deal()):
            self._transmit(call)
