"""The simulator's event loop: workers take turns at their boards."""

import gc
from collections import Counter
from dataclasses import replace
from functools import partial
from heapq import heappop
from itertools import count
from math import inf
from random import Random
from time import thread_time
from typing import Any

from sweep_core.errors import SweepfarmError
from sweep_core.game.contest import ContestBoard
from sweep_core.game.layout import Layout
from sweep_core.settings import Settings
from sweep_core.wire import MOVES, Endpoint
from sweep_farm.policy import RequestPolicy
from sweep_farm.runner import PendingOrder, StrategyRunner
from sweep_farm.simulator.hardware import TIME_SLICE_S, Cluster, Costs, wake_share
from sweep_farm.simulator.requests import Traffic
from sweep_farm.simulator.state import (
    Arrival,
    BoardRecord,
    SimBoard,
    SimCall,
    SimProcess,
    SimShard,
    share_cores,
)
from sweep_farm.strategy import Ledger, Reply, Request, StrategyFactory, Table, Think, Wake
from sweep_farm.tracing.keeper import TraceKeeper
from sweep_farm.tracing.recorder import BoardRecorder
from sweep_farm.tracing.trace import Ending

_MOST_STEPS_A_CELL = 2000
_NEVER = 10**9


class Simulator:
    """Keeps `slots` boards in play. The same seed deals the same layouts to every strategy.

    Each shard has `handler_share` of the server's handlers and queue. With `traces`, every board is
    recorded and offered to that keeper.

    Attributes:
        skipped_s: How far the contest's clock is ahead of this one, for the start of a trace.
    """

    def __init__(
        self,
        factory: StrategyFactory,
        settings: Settings,
        cluster: Cluster,
        costs: Costs,
        seed: int,
        policy: RequestPolicy,
        handler_share: float,
        traces: TraceKeeper | None = None,
    ) -> None:
        costs = costs if settings.shortcut else costs.through_fastapi()
        self.ledger = Ledger()
        self.failures: Counter[str] = Counter()
        self.slots = self.open_boards = 0
        self.checked_at = self.skipped_s = self._solved_s = 0.0
        self._traces, self._recorders = traces, dict[int, BoardRecorder]()
        self._thinking_since: float | None = None
        self._shape, self._costs, self._cores = settings.shape, costs, cluster.cores
        self._layouts, self._strategy_rng = Random(f"layouts {seed}"), Random(seed)
        self._numbers = count()
        self._workers = [SimProcess() for _ in range(min(cluster.workers, cluster.boards))]
        self._shards = shards = [SimShard() for _ in range(cluster.shards)]
        luck = Random(f"luck {seed}")
        self._traffic = Traffic(shards, handler_share, policy, costs, luck, self._give_up_deal)
        self.change(settings, factory, 0)
        self.resize(cluster.boards, 0)

    @property
    def is_blocked(self) -> bool:
        """Whether boards need an endpoint that always fails."""
        return self._traffic.is_blocked

    def resize(self, slots: int, now: float) -> None:
        """Keep this many boards open. Any beyond that are finished, and not replaced."""
        self.slots = slots
        for slot in range(self.open_boards, slots):
            worker = self._workers[slot % len(self._workers)]
            worker.free_at = max(worker.free_at, now)
            self._deal(worker, self._shards[slot % len(self._shards)])

    def change(self, settings: Settings, factory: StrategyFactory, now: float) -> None:
        """Serve by these settings from now on, and play new boards by this strategy."""
        self._factory = factory
        self._table = Table(self._shape, settings.latency, self._strategy_rng, self.ledger)
        self._traffic.change(settings, now)

    def next_board(self, until_s: float = inf) -> BoardRecord | None:
        """Run until a board is checked in. Returns None if none is by `until_s`."""
        # A full garbage collection would be timed as a strategy's work. Workers have none either.
        young, middle, old = gc.get_threshold()
        gc.set_threshold(young, middle, _NEVER)
        try:
            return self._run(until_s)
        finally:
            gc.set_threshold(young, middle, old)

    def cut_short(self, at: float) -> None:
        """End the traces of the boards that are still open."""
        for worker in self._workers:
            worker.free_at = max(worker.free_at, at)
        while self._recorders:
            self._recorders.popitem()[1].end(
                Ending.CUT_SHORT, is_answered=False, origin=-self.skipped_s
            )

    def _run(self, until_s: float) -> BoardRecord | None:
        while self.open_boards:
            worker = min(self._workers, key=SimProcess.next_at)
            if self._traffic.serve_one_queued(min(at := worker.next_at(), until_s)):
                continue
            if at > until_s:
                break
            if not worker.turn:
                self._read_inbox(worker)
                continue
            if self._cores:
                share_cores([*self._workers, *self._shards], self._cores, worker.free_at)
            board = next(iter(worker.turn))
            if self._handle(worker, board, worker.turn.pop(board)):
                return board.record
        return None

    def _read_inbox(self, worker: SimProcess) -> None:
        inbox, now, costs = worker.inbox, worker.next_at(), self._costs
        if now > worker.free_at:
            wakes = wake_share(now - worker.free_at, costs.worker_wake_s)
            worker.free_at, board = now + TIME_SLICE_S * worker.crowding, inbox[0][3]
            board.wake_shard(now, costs.server_wake_s)  # it may have slept until this was due
            board.record.worker_wakes += wakes
            board.spend(wakes * costs.worker_wake_s)
        worker.behind_s, read_at = worker.free_at - inbox[0][0], worker.free_at
        while inbox and inbox[0][0] <= read_at:
            _, _, due, board, event = heappop(inbox)
            arrival: Arrival | None
            if isinstance(event, SimCall):
                arrival, cause = self._traffic.receive(event), event.cause
            else:
                arrival, cause = event() if isinstance(event, partial) else event, ""
            if arrival is not None and (board.phase != "check" or arrival is Endpoint.CHECK):
                worker.turn.setdefault(board, []).append((due, arrival))
                if cause:
                    board.record.retries_s[cause] += board.wait_until(due)

    def _handle(
        self, worker: SimProcess, board: SimBoard, events: list[tuple[float, Arrival]]
    ) -> bool:
        """Handle all that has come for one board; returns whether it is now checked in."""
        board.wait_until(max([due_s for due_s, _ in events]))
        _, last = events[-1]
        if last is Endpoint.CHECK:
            board.record.phases_s["cpu"] = max(worker.free_at - board.asked_at - board.waited_s, 0)
            board.record.points, _, _, board.record.perfect = score = board.state.score()
            if board.recorder:
                del self._recorders[board.record.number]
                board.recorder.end(
                    Ending.PLAYED_OUT, score, perfect=score.perfect, origin=-self.skipped_s
                )
            self.open_boards, self.checked_at = self.open_boards - 1, worker.free_at
            if self.open_boards < self.slots:
                self._deal(worker, board.shard)
            return True
        replies = [arrival for _, arrival in events if type(arrival) is Reply]
        board.moves_out -= sum([reply.endpoint in MOVES for reply in replies])
        started = self._thinking_since = thread_time()
        if last is Endpoint.BOARD:
            board.dealt_at = worker.free_at
            table = replace(self._table, has_spare_cpu=worker.cpu_gauge.has_spare)
            new_runner = board.recorder.runner if board.recorder else StrategyRunner
            board.runner = new_runner(self._factory, table)
            orders = board.runner.step((), 0)
        else:
            wakeups = self._end_wakeups(events) if len(replies) < len(events) else 0
            orders = board.runner.step(replies, worker.free_at - board.dealt_at, wakeups)
        self._spend_thinking(board, started)
        board.spend(self._costs.worker_turn_s)
        if orders and self._cores:
            self._switch_cores(worker, board)
        self._carry_out(board, orders)
        board.phase = "moves" if board.moves_out else "questions"
        board.record.turns += 1
        if board.runner.finished:
            self._check(board)
        elif (turns := board.record.turns) > _MOST_STEPS_A_CELL * self._shape.cells:
            raise SweepfarmError(f"the strategy did not finish a board in {turns:,} turns")
        return False

    def _switch_cores(self, worker: SimProcess, board: SimBoard) -> None:
        """Charge the context switches that a burst of requests causes where cores are shared."""
        wakes = worker.crowding * board.shard.crowding
        board.spend(wakes * self._costs.worker_wake_s)
        board.serve(worker.free_at, wakes * self._costs.server_wake_s)

    @staticmethod
    def _end_wakeups(events: list[tuple[float, Arrival]]) -> int:
        wakeups = [arrival for _, arrival in events if isinstance(arrival, Wake | Think)]
        for wakeup in wakeups:
            if isinstance(wakeup, Think):
                wakeup.done = True
        return len(wakeups)

    def _carry_out(self, board: SimBoard, orders: list[PendingOrder]) -> None:
        for order in orders:
            if isinstance(order, Request):
                board.moves_out += order.endpoint in MOVES
                self._traffic.send(board, order)
                continue
            if isinstance(order, Think):
                self._think(board, order)
            wait_s = order.after_s if isinstance(order, Wake) else 0
            board.schedule(order, board.worker.free_at, wait_s, board.waited_s)

    def _think(self, board: SimBoard, think: Think[Any]) -> None:
        started = self._thinking_since = thread_time()
        try:
            think.result = think.job()
        except (Exception, SystemExit) as error:
            board.runner.fail(error)
        self._spend_thinking(board, started)

    def _deal(self, worker: SimProcess, shard: SimShard) -> None:
        state = ContestBoard(Layout.random(self._shape, self._layouts))
        self.open_boards += 1
        board = SimBoard(next(self._numbers), state, worker, shard)
        if self._traces:
            board.recorder = BoardRecorder(self._traces, partial(self._now, worker))
            self._recorders[board.record.number] = board.recorder
        self._traffic.send(board, Endpoint.BOARD)

    def _now(self, worker: SimProcess) -> float:
        """A worker's virtual time, with what the strategy has spent but not yet been charged."""
        if self._thinking_since is None:
            return worker.free_at
        spent_s = (thread_time() - self._thinking_since) * self._costs.thinking
        return worker.free_at + spent_s * worker.slowdown

    def _give_up_deal(self) -> bool:
        if is_surplus := self.open_boards > self.slots:
            self.open_boards -= 1
        return is_surplus

    def _check(self, board: SimBoard) -> None:
        board.phase = "check"
        if board.runner.failure:
            self.failures[board.runner.failure] += 1
        if board.recorder:
            board.recorder.note_check()
        self._traffic.send(board, Endpoint.CHECK)

    def _spend_thinking(self, board: SimBoard, started: float) -> None:
        seconds, self._thinking_since = thread_time() - started, None
        board.record.thinking_s += seconds
        board.spend(seconds * self._costs.thinking)
        before_s, self._solved_s = self._solved_s, sum(self.ledger.solve_seconds.values())
        board.record.solving_s += (self._solved_s - before_s) * self._costs.thinking
