"""The event loop: workers that take turns at their boards, and shards that queue their requests."""

from collections import Counter
from heapq import heappop, heappush
from itertools import count
from random import Random
from time import thread_time
from typing import Any

from sweep_core.errors import SweepfarmError
from sweep_core.game.contest import ContestBoard
from sweep_core.game.layout import Layout
from sweep_core.settings import Settings
from sweep_core.wire import MOVES, Endpoint
from sweep_farm.runner import Errand, StrategyRunner
from sweep_farm.simulator.hardware import TIME_SLICE_S, Cluster, Costs, coldness, drowsiness
from sweep_farm.simulator.house import answer
from sweep_farm.simulator.outcome import BoardRecord
from sweep_farm.simulator.pieces import Arrival, Game, Process, share_cores
from sweep_farm.strategy import Ledger, Reply, Request, StrategyFactory, Table, Think, Wake

# Even with no latency and free CPU a reply takes a moment, or a board would take no time at all.
_LEAST_WAIT_S = 1e-6
_MOST_STEPS_A_CELL = 2000


class Engine:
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
        self._layouts, self._luck = Random(f"layouts {seed}"), Random(f"luck {seed}")
        self._table = Table(settings.shape, settings.latency, Random(seed), self.ledger)
        self._order, self._numbers = count(), count()
        self._workers = [Process() for _ in range(min(cluster.workers, cluster.boards))]
        self._shards = shards = [Process() for _ in range(cluster.shards)]
        for seat in range(cluster.boards):
            self._deal(self._workers[seat % len(self._workers)], shards[seat % len(shards)])

    def next_board(self) -> tuple[int, BoardRecord]:
        """Run until a board is checked in; returns its place in the deal, and its record."""
        while True:
            worker = min(self._workers, key=Process.next_at)
            if not worker.turn:
                self._read_inbox(worker)
                continue
            if self._cores:
                share_cores([*self._workers, *self._shards], self._cores, worker.free_at)
            game = next(iter(worker.turn))
            if self._attend(worker, game, worker.turn.pop(game)):
                return game.number, game.record

    def _read_inbox(self, worker: Process) -> None:
        inbox, now = worker.inbox, worker.next_at()
        if now > worker.free_at:
            wakes = drowsiness(now - worker.free_at, self._costs.worker_wake_s)
            worker.free_at, game = now + TIME_SLICE_S * worker.crowding, inbox[0][3]
            self._wake_shard(game, now)  # it may have slept until this reply was due
            game.record.worker_wakes += wakes
            self._spend(worker, game, wakes * self._costs.worker_wake_s)
        worker.behind_s = worker.free_at - inbox[0][0]
        while inbox and inbox[0][0] <= worker.free_at:
            _, _, due, game, arrival = heappop(inbox)
            if game.phase != "check" or arrival is Endpoint.CHECK:
                worker.turn.setdefault(game, []).append((due, arrival))

    def _attend(self, worker: Process, game: Game, news: list[tuple[float, Arrival]]) -> bool:
        """Handle all that has come for one board; returns whether it is now checked in."""
        game.wait_until(max([due_s for due_s, _ in news]))
        _, last = news[-1]
        if last is Endpoint.CHECK:
            game.record.phases_s["cpu"] = max(worker.free_at - game.asked_at - game.waited_s, 0)
            game.record.points, _, _, game.record.perfect = game.board.score()
            self._deal(worker, game.shard)
            return True
        replies = [arrival for _, arrival in news if type(arrival) is Reply]
        game.moves_out -= sum([reply.endpoint in MOVES for reply in replies])
        started = thread_time()
        if last is Endpoint.BOARD:
            game.dealt_at, game.match = worker.free_at, StrategyRunner(self._factory, self._table)
            errands = game.match.step((), 0)
        else:
            alarms = self._end_alarms(news) if len(replies) < len(news) else 0
            errands = game.match.step(replies, worker.free_at - game.dealt_at, alarms)
        self._spend_thinking(worker, game, started)
        if errands and self._cores:
            self._switch_cores(worker, game)
        self._run(worker, game, errands)
        game.phase = "moves" if game.moves_out else "questions"
        game.steps += 1
        if game.match.finished:
            self._check(worker, game)
        elif game.steps > _MOST_STEPS_A_CELL * self._settings.shape.cells:
            raise SweepfarmError(f"the strategy did not finish a board in {game.steps:,} turns")
        return False

    def _switch_cores(self, worker: Process, game: Game) -> None:
        """Where both share a core, a burst of requests and its replies each wake one of them."""
        wakes = worker.crowding * game.shard.crowding
        self._spend(worker, game, wakes * self._costs.worker_wake_s)
        self._serve(game, worker.free_at, wakes * self._costs.server_wake_s)

    @staticmethod
    def _end_alarms(news: list[tuple[float, Arrival]]) -> int:
        alarms = [arrival for _, arrival in news if isinstance(arrival, Wake | Think)]
        for alarm in alarms:
            if isinstance(alarm, Think):
                alarm.done = True
        return len(alarms)

    def _run(self, worker: Process, game: Game, errands: list[Errand]) -> None:
        for errand in errands:
            if isinstance(errand, Request):
                reply = answer(game.board, errand, self._luck)
                is_move = errand.endpoint in MOVES
                game.moves_out += is_move
                refused = is_move and reply.answer is None
                self._send(worker, game, None if refused else errand.endpoint, reply)
                continue
            if isinstance(errand, Think):
                self._think(worker, game, errand)
            wait_s = errand.after_s if isinstance(errand, Wake) else 0
            self._post(worker, game, errand, worker.free_at, wait_s)

    def _think(self, worker: Process, game: Game, thought: Think[Any]) -> None:
        started = thread_time()
        try:
            thought.result = thought.job()
        except (Exception, SystemExit) as error:
            game.match.fail(error)
        self._spend_thinking(worker, game, started)

    def _deal(self, worker: Process, shard: Process) -> None:
        shape = self._settings.shape
        board = ContestBoard(Layout.random(shape, self._layouts))
        game = Game(next(self._numbers), board, shard, worker.free_at)
        self._send(worker, game, Endpoint.BOARD, Endpoint.BOARD, shape.cells / 2)

    def _check(self, worker: Process, game: Game) -> None:
        game.phase = "check"
        if game.match.failure:
            self.failures[game.match.failure] += 1
        self._send(worker, game, Endpoint.CHECK, Endpoint.CHECK, self._settings.shape.cells / 2)

    def _send(
        self, worker: Process, game: Game, at: Endpoint | None, reply: Arrival, cells: float = 0
    ) -> None:
        """A request pays for its reply's CPU as it goes out, and waits `at`'s latency, if any."""
        costs, shard = self._costs, game.shard
        wait_s = self._settings.latency[at].draw_s(self._luck) if at else 0
        queued_s = worker.behind_s + max(shard.free_at - worker.free_at, 0)
        cold = coldness(wait_s, queued_s, worker.crowding * shard.crowding)
        server_s = costs.server_request_s + costs.server_cold_s * cold + costs.server_cell_s * cells
        self._spend(worker, game, costs.worker_request_s + costs.worker_cold_s * cold)
        game.record.cold_requests += cold
        self._wake_shard(game, worker.free_at)
        self._serve(game, worker.free_at, server_s)
        game.record.requests += 1
        game.record.in_flight_s += wait_s
        self._post(worker, game, reply, shard.free_at, wait_s + costs.transit_s)

    def _post(
        self, worker: Process, game: Game, arrival: Arrival, now: float, wait_s: float
    ) -> None:
        wait_s = max(wait_s, _LEAST_WAIT_S)
        entry = now + wait_s, next(self._order), game.waited_s + wait_s, game, arrival
        heappush(worker.inbox, entry)

    def _wake_shard(self, game: Game, now: float) -> None:
        if game.shard.free_at < now:
            wakes = drowsiness(now - game.shard.free_at, self._costs.server_wake_s)
            game.record.server_wakes += wakes
            self._serve(game, now, wakes * self._costs.server_wake_s)

    def _serve(self, game: Game, now: float, seconds: float) -> None:
        game.record.server_s += seconds
        game.shard.free_at = max(game.shard.free_at, now)
        game.shard.work(seconds)

    def _spend_thinking(self, worker: Process, game: Game, started: float) -> None:
        seconds = thread_time() - started
        game.record.thinking_s += seconds
        self._spend(worker, game, seconds * self._costs.thinking)

    def _spend(self, worker: Process, game: Game, seconds: float) -> None:
        game.record.worker_s += seconds
        worker.work(seconds)
