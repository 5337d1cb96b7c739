"""A contest of any size, judged from a small one that loads its processors alike."""

from collections.abc import Callable
from dataclasses import replace
from time import thread_time

from sweep_core.settings import Settings
from sweep_farm.simulator.engine import Engine
from sweep_farm.simulator.hardware import BACKGROUND_CORES, Cluster, Costs
from sweep_farm.simulator.outcome import BoardRecord, Outcome
from sweep_farm.strategy import StrategyFactory

_ENOUGH_TO_JUDGE_ERROR = 100
_MOST_SEATS = 36


class Sampler:
    """Call `play` again to add boards to the same sample."""

    def __init__(
        self,
        factory: StrategyFactory,
        settings: Settings,
        cluster: Cluster,
        costs: Costs,
        seed: int = 0,
        cells_in_play: int = 12_000,
    ) -> None:
        self._cluster = cluster
        seats = min(cluster.boards, _MOST_SEATS, max(cells_in_play // settings.shape.cells, 4))
        model, self._worker_load, self._server_load = _scale_model(cluster, seats)
        scaled = costs.scaled(self._worker_load, self._server_load)
        self.engine = Engine(factory, settings, model, scaled, seed)
        # The first boards start together, which no later ones do.
        self._first = self._end = model.boards if model.boards > 1 else 0
        self._least = model.boards
        self._records: dict[int, BoardRecord] = {}

    def play(self, boards: int) -> Outcome:
        """Boards count in the order dealt; the order finished would favour quick ones."""
        self._end = max(self._end + boards, self._first + self._least)
        wanted = range(self._first, self._end)
        for number in wanted:
            while number not in self._records:
                finished, record = self.engine.next_board()
                record.worker_s /= self._worker_load
                record.server_s /= self._server_load
                self._records[finished] = record
        return Outcome(self._cluster, [self._records[n] for n in wanted], self.engine.failures)

    def settle(
        self, precision: float, effort_s: float, report: Callable[[float], None] = lambda _: None
    ) -> Outcome:
        """Play for `effort_s` of CPU, or until the relative standard error is `precision`."""
        started, outcome = thread_time(), self.play(1)
        while (spent := (thread_time() - started) / effort_s) < 1:
            report(spent)
            count, precise = len(outcome.boards), precision * abs(outcome.points_per_second)
            if count >= _ENOUGH_TO_JUDGE_ERROR and outcome.standard_error <= precise:
                break
            outcome = self.play(count // 5 + 1)
        return outcome


def _scale_model(cluster: Cluster, seats: int) -> tuple[Cluster, float, float]:
    """A smaller cluster, and how much slower its workers and its shards must be to be as busy."""
    shrink = seats / cluster.boards
    workers, shards = min(cluster.workers, cluster.boards), min(cluster.shards, cluster.boards)
    if cluster.cores:
        cores_left = cluster.cores - BACKGROUND_CORES
        cluster = replace(cluster, cores=cores_left if cores_left < workers + shards else None)
    if shrink == 1:
        return replace(cluster, workers=workers, shards=shards), 1, 1

    # Processes that share cores take turns, so the model must keep their proportions.
    least = 9 if cluster.cores else 2

    def few(processes: int) -> int:
        """Few enough for many seats each, or one board's bursts would look slower than they are."""
        share = processes * max(shrink, min(1, least / max(workers, shards)))
        return max(n for n in range(1, seats + 1) if seats % n == 0 and n <= max(share, 1))

    worker_load = few(workers) / workers / shrink
    server_load = few(shards) / shards / shrink
    cores = cluster.cores and cluster.cores * (few(workers) + few(shards)) / (workers + shards)
    return Cluster(seats, few(workers), few(shards), cores), worker_load, server_load
