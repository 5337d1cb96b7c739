"""The simulator's event loop: workers take turns at their boards, and shards queue requests."""

from collections import Counter
from heapq import heappop, heappush
from itertools import count
from random import Random
from time import thread_time
from typing import Any

from sweep_core.errors import SweepfarmError
from sweep_core.game.contest import SPACE_RULES, AlreadyHitError, ContestBoard
from sweep_core.game.layout import Layout
from sweep_core.settings import Settings
from sweep_core.wire import MOVES, Endpoint
from sweep_farm.runner import PendingOrder, StrategyRunner
from sweep_farm.simulator.hardware import TIME_SLICE_S, Cluster, Costs, cold_share, wake_share
from sweep_farm.simulator.state import Arrival, BoardRecord, SimBoard, SimProcess, share_cores
from sweep_farm.strategy import Ledger, Reply, Request, StrategyFactory, Table, Think, Wake

# Even with no latency and free CPU a reply takes a moment, or a board would take no time at all.
_LEAST_WAIT_S = 1e-6
_MOST_STEPS_A_CELL = 2000
_HIT = Endpoint.HIT


def answer(board: ContestBoard, request: Request, rng: Random) -> Reply:
    """Apply a request by the server's rules. An endpoint with no space rule raises `KeyError`."""
    endpoint, cell = request
    try:
        result = SPACE_RULES[endpoint](board, cell, rng)
    except AlreadyHitError:
        return Reply(endpoint, cell, None)
    return Reply(endpoint, cell, result, endpoint is _HIT and board.layout.is_mine[cell] > 0)


class Simulator:
    """Plays boards without end. The same seed deals the same layouts to every strategy."""

    def __init__(
        self,
        factory: StrategyFactory,
        settings: Settings,
        cluster: Cluster,
        costs: Costs,
        seed: int,
    ) -> None:
        self.ledger = Ledger()
        self.failures: Counter[str] = Counter()
        self._settings, self._factory, self._costs = settings, factory, costs
        self._cores = cluster.cores
        self._layouts, self._rng = Random(f"layouts {seed}"), Random(f"luck {seed}")
        self._table = Table(settings.shape, settings.latency, Random(seed), self.ledger)
        self._sequence, self._numbers = count(), count()
        self._workers = [SimProcess() for _ in range(min(cluster.workers, cluster.boards))]
        self._shards = shards = [SimProcess() for _ in range(cluster.shards)]
        for slot in range(cluster.boards):
            self._deal(self._workers[slot % len(self._workers)], shards[slot % len(shards)])

    def next_board(self) -> tuple[int, BoardRecord]:
        """Run until a board is checked in, and return its number in the deal and its record."""
        while True:
            worker = min(self._workers, key=SimProcess.next_at)
            if not worker.turn:
                self._read_inbox(worker)
                continue
            if self._cores:
                share_cores([*self._workers, *self._shards], self._cores, worker.free_at)
            board = next(iter(worker.turn))
            if self._handle(worker, board, worker.turn.pop(board)):
                return board.number, board.record

    def _read_inbox(self, worker: SimProcess) -> None:
        inbox, now = worker.inbox, worker.next_at()
        if now > worker.free_at:
            wakes = wake_share(now - worker.free_at, self._costs.worker_wake_s)
            worker.free_at, board = now + TIME_SLICE_S * worker.crowding, inbox[0][3]
            self._wake_shard(board, now)  # it may have slept until this reply was due
            board.record.worker_wakes += wakes
            self._spend(worker, board, wakes * self._costs.worker_wake_s)
        worker.behind_s = worker.free_at - inbox[0][0]
        while inbox and inbox[0][0] <= worker.free_at:
            _, _, due, board, arrival = heappop(inbox)
            if board.phase != "check" or arrival is Endpoint.CHECK:
                worker.turn.setdefault(board, []).append((due, arrival))

    def _handle(
        self, worker: SimProcess, board: SimBoard, events: list[tuple[float, Arrival]]
    ) -> bool:
        """Handle all that has come for one board; returns whether it is now checked in."""
        board.wait_until(max([due_s for due_s, _ in events]))
        _, last = events[-1]
        if last is Endpoint.CHECK:
            board.record.phases_s["cpu"] = max(worker.free_at - board.asked_at - board.waited_s, 0)
            board.record.points, _, _, board.record.perfect = board.state.score()
            self._deal(worker, board.shard)
            return True
        replies = [arrival for _, arrival in events if type(arrival) is Reply]
        board.moves_out -= sum([reply.endpoint in MOVES for reply in replies])
        started = thread_time()
        if last is Endpoint.BOARD:
            board.dealt_at = worker.free_at
            board.runner = StrategyRunner(self._factory, self._table)
            orders = board.runner.step((), 0)
        else:
            wakeups = self._end_wakeups(events) if len(replies) < len(events) else 0
            orders = board.runner.step(replies, worker.free_at - board.dealt_at, wakeups)
        self._spend_thinking(worker, board, started)
        if orders and self._cores:
            self._switch_cores(worker, board)
        self._carry_out(worker, board, orders)
        board.phase = "moves" if board.moves_out else "questions"
        board.steps += 1
        if board.runner.finished:
            self._check(worker, board)
        elif board.steps > _MOST_STEPS_A_CELL * self._settings.shape.cells:
            raise SweepfarmError(f"the strategy did not finish a board in {board.steps:,} turns")
        return False

    def _switch_cores(self, worker: SimProcess, board: SimBoard) -> None:
        """Charge the context switches that a burst of requests causes where cores are shared."""
        wakes = worker.crowding * board.shard.crowding
        self._spend(worker, board, wakes * self._costs.worker_wake_s)
        self._serve(board, worker.free_at, wakes * self._costs.server_wake_s)

    @staticmethod
    def _end_wakeups(events: list[tuple[float, Arrival]]) -> int:
        wakeups = [arrival for _, arrival in events if isinstance(arrival, Wake | Think)]
        for wakeup in wakeups:
            if isinstance(wakeup, Think):
                wakeup.done = True
        return len(wakeups)

    def _carry_out(self, worker: SimProcess, board: SimBoard, orders: list[PendingOrder]) -> None:
        for order in orders:
            if isinstance(order, Request):
                reply = answer(board.state, order, self._rng)
                is_move = order.endpoint in MOVES
                board.moves_out += is_move
                refused = is_move and reply.answer is None
                self._send(worker, board, None if refused else order.endpoint, reply)
                continue
            if isinstance(order, Think):
                self._think(worker, board, order)
            wait_s = order.after_s if isinstance(order, Wake) else 0
            self._schedule(worker, board, order, worker.free_at, wait_s)

    def _think(self, worker: SimProcess, board: SimBoard, think: Think[Any]) -> None:
        started = thread_time()
        try:
            think.result = think.job()
        except (Exception, SystemExit) as error:
            board.runner.fail(error)
        self._spend_thinking(worker, board, started)

    def _deal(self, worker: SimProcess, shard: SimProcess) -> None:
        shape = self._settings.shape
        state = ContestBoard(Layout.random(shape, self._layouts))
        board = SimBoard(next(self._numbers), state, shard, worker.free_at)
        self._send(worker, board, Endpoint.BOARD, Endpoint.BOARD, shape.cells / 2)

    def _check(self, worker: SimProcess, board: SimBoard) -> None:
        board.phase = "check"
        if board.runner.failure:
            self.failures[board.runner.failure] += 1
        self._send(worker, board, Endpoint.CHECK, Endpoint.CHECK, self._settings.shape.cells / 2)

    def _send(
        self,
        worker: SimProcess,
        board: SimBoard,
        at: Endpoint | None,
        reply: Arrival,
        cells: float = 0,
    ) -> None:
        """Charge the CPU of a request and its reply, and schedule that after `at`'s latency."""
        costs, shard = self._costs, board.shard
        wait_s = self._settings.latency[at].sample(self._rng) if at else 0
        queued_s = worker.behind_s + max(shard.free_at - worker.free_at, 0)
        cold = cold_share(wait_s, queued_s, worker.crowding * shard.crowding)
        server_s = costs.server_request_s + costs.server_cold_s * cold + costs.server_cell_s * cells
        self._spend(worker, board, costs.worker_request_s + costs.worker_cold_s * cold)
        board.record.cold_requests += cold
        self._wake_shard(board, worker.free_at)
        self._serve(board, worker.free_at, server_s)
        board.record.requests += 1
        board.record.in_flight_s += wait_s
        self._schedule(worker, board, reply, shard.free_at, wait_s + costs.transit_s)

    def _schedule(
        self, worker: SimProcess, board: SimBoard, arrival: Arrival, now: float, wait_s: float
    ) -> None:
        wait_s = max(wait_s, _LEAST_WAIT_S)
        entry = now + wait_s, next(self._sequence), board.waited_s + wait_s, board, arrival
        heappush(worker.inbox, entry)

    def _wake_shard(self, board: SimBoard, now: float) -> None:
        if board.shard.free_at < now:
            wakes = wake_share(now - board.shard.free_at, self._costs.server_wake_s)
            board.record.server_wakes += wakes
            self._serve(board, now, wakes * self._costs.server_wake_s)

    def _serve(self, board: SimBoard, now: float, seconds: float) -> None:
        board.record.server_s += seconds
        board.shard.free_at = max(board.shard.free_at, now)
        board.shard.work(seconds)

    def _spend_thinking(self, worker: SimProcess, board: SimBoard, started: float) -> None:
        seconds = thread_time() - started
        board.record.thinking_s += seconds
        self._spend(worker, board, seconds * self._costs.thinking)

    def _spend(self, worker: SimProcess, board: SimBoard, seconds: float) -> None:
        board.record.worker_s += seconds
        worker.work(seconds)
