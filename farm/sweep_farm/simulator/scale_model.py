"""A small simulated contest that stands for one of any size, because it is as busy."""

from dataclasses import replace
from math import inf

from sweep_core.settings import Settings
from sweep_farm.policy import RequestPolicy
from sweep_farm.simulator.engine import Simulator
from sweep_farm.simulator.hardware import BACKGROUND_CORES, Cluster, Costs
from sweep_farm.simulator.state import BoardRecord
from sweep_farm.strategy import StrategyFactory
from sweep_farm.tracing.keeper import TraceKeeper

USUAL_CELLS_IN_PLAY = 12_000
_MOST_SLOTS = 36
# Scaled down further, one board's burst of requests would overflow a queue or outlast a timeout.
_MOST_SLOTS_FOR_BURSTS = 144
_MOST_ROUNDING = 0.05


class ScaleModel(Simulator):
    """Simulates `slots` of a cluster's boards, with slower processors and fewer handlers.

    Its records give the CPU that each board would take on the real cluster, and how many of
    that cluster's boards it stands for.
    """

    def __init__(
        self,
        factory: StrategyFactory,
        settings: Settings,
        cluster: Cluster,
        costs: Costs,
        seed: int,
        policy: RequestPolicy,
        cells_in_play: int = USUAL_CELLS_IN_PLAY,
        traces: TraceKeeper | None = None,
    ) -> None:
        minds_bursts = settings.queue_limit is not None or policy.timeout_s
        most = _MOST_SLOTS_FOR_BURSTS if minds_bursts else _MOST_SLOTS
        slots = min(cluster.boards, most, max(cells_in_play // settings.shape.cells, 4))
        self._cluster, self._weight = cluster, cluster.boards / slots
        model, self._worker_load, self._server_load = _scaled_down(cluster, slots)
        scaled = costs.scaled(self._worker_load, self._server_load)
        # A shard that is dealt no board leaves its handlers unused.
        share = min(cluster.boards / cluster.shards, 1) / self._weight / model.shards
        super().__init__(factory, settings, model, scaled, seed, policy, share, traces)

    def slots_for(self, boards: int) -> int | None:
        """The slots that stand for another number of boards; None if this scale does not suit."""
        slots, was = round(boards / self._weight), self._cluster
        is_close = abs(slots * self._weight / boards - 1) <= _MOST_ROUNDING
        has_processes = min(boards, max(was.workers, was.shards)) <= was.boards
        return slots if is_close and has_processes and slots <= _MOST_SLOTS_FOR_BURSTS else None

    def next_board(self, until_s: float = inf) -> BoardRecord | None:
        if record := super().next_board(until_s):
            record.weight = self._weight
            record.worker_s /= self._worker_load
            record.solving_s /= self._worker_load
            record.server_s /= self._server_load
        return record


def _scaled_down(cluster: Cluster, slots: int) -> tuple[Cluster, float, float]:
    """A smaller cluster, and how much slower its workers and its shards must be to be as busy."""
    shrink = slots / cluster.boards
    workers, shards = min(cluster.workers, cluster.boards), min(cluster.shards, cluster.boards)
    if cluster.cores:
        cores_left = cluster.cores - BACKGROUND_CORES
        cluster = replace(cluster, cores=cores_left if cores_left < workers + shards else None)
    if shrink == 1:
        return replace(cluster, workers=workers, shards=shards), 1, 1

    # Processes that share cores take turns, so the model must keep their proportions.
    least = 9 if cluster.cores else 2

    def modelled(processes: int) -> int:
        """How many of `processes` to model. With few slots each, bursts would seem too slow."""
        share = processes * max(shrink, min(1, least / max(workers, shards)))
        return max(n for n in range(1, slots + 1) if slots % n == 0 and n <= max(share, 1))

    worker_load = modelled(workers) / workers / shrink
    server_load = modelled(shards) / shards / shrink
    cores = cluster.cores and cluster.cores * (modelled(workers) + modelled(shards)) / (
        workers + shards
    )
    return Cluster(slots, modelled(workers), modelled(shards), cores), worker_load, server_load
