"""Estimates a contest of any size from a small simulated one whose processors are as busy."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import sqrt
from statistics import fmean
from time import thread_time

import numpy as np
from numpy.typing import NDArray

from sweep_core.settings import Settings
from sweep_farm.simulator.engine import Simulator
from sweep_farm.simulator.hardware import BACKGROUND_CORES, Cluster, Costs
from sweep_farm.simulator.state import PHASES, BoardRecord
from sweep_farm.strategy import StrategyFactory

# What may limit a score, as `limited_by` names it.
LATENCY_LIMIT, WORKER_CPU_LIMIT, SERVER_CPU_LIMIT = "injected latency", "worker CPU", "server CPU"

_SATURATED, _SLIGHT_QUEUEING = 0.85, 0.25
_ENOUGH_TO_JUDGE_ERROR = 100
_MOST_SLOTS = 36
_SLOTS_DRAWN, _BOARDS_DRAWN = 4000, 30


@dataclass(frozen=True)
class SampleStats:
    """Statistics of a contest on `cluster`, estimated from a sample of its boards."""

    cluster: Cluster
    boards: list[BoardRecord]
    failures: Counter[str]

    @property
    def board_s(self) -> float:
        return fmean(board.seconds for board in self.boards)

    @property
    def boards_per_second(self) -> float:
        return self.cluster.boards / self.board_s

    @property
    def points_per_board(self) -> float:
        return fmean(board.points for board in self.boards)

    @property
    def points_per_second(self) -> float:
        return self.points_per_board * self.boards_per_second

    def played_out(self, duration_s: float) -> tuple[float, float]:
        """The boards of a run that deals for `duration_s`, and the time at which the last ends."""
        # Queueing for a processor is left out, as it ends with the deals: the boards in a queue
        # count as slots that are not in use.
        times = np.array([board.seconds - board.queued_s for board in self.boards])
        slots = self.boards_per_second * times.mean()
        ends = _ends_of_slots(times, duration_s)
        boards = max(self.boards_per_second * ends.mean(), self.cluster.boards)
        is_last = np.diff(np.linspace(0, 1, len(ends) + 1) ** max(slots, 1))
        steady_s, phases_s = boards / self.boards_per_second, self.phases_s
        busy_s = steady_s * max(self.worker_cpu, self.server_cpu)
        last_s = max(ends @ is_last, steady_s, busy_s + phases_s["deal"] + phases_s["check"])
        return float(boards), float(last_s)

    @property
    def standard_error(self) -> float:
        """The sampling error of `points_per_second`, by the delta method for a ratio."""
        count, rate = len(self.boards), self.points_per_board / self.board_s
        squares = sum((board.points - rate * board.seconds) ** 2 for board in self.boards)
        return sqrt(squares / (count * max(count - 1, 1))) * self.boards_per_second

    @property
    def perfect_share(self) -> float:
        return fmean(board.perfect for board in self.boards)

    @property
    def requests_per_board(self) -> float:
        return fmean(board.requests for board in self.boards)

    @property
    def requests_in_flight(self) -> float:
        """The mean number of requests waiting out an injected latency. Each needs a connection."""
        return fmean(board.in_flight_s for board in self.boards) * self.boards_per_second

    @property
    def worker_cores(self) -> float:
        return fmean(board.worker_s for board in self.boards) * self.boards_per_second

    @property
    def server_cores(self) -> float:
        return fmean(board.server_s for board in self.boards) * self.boards_per_second

    @property
    def worker_cpu(self) -> float:
        """A worker's share of its core."""
        return min(self.worker_cores / min(self.cluster.workers, self.cluster.boards), 1)

    @property
    def server_cpu(self) -> float:
        return min(self.server_cores / min(self.cluster.shards, self.cluster.boards), 1)

    @property
    def limited_by(self) -> str:
        queueing = self.phases_s["cpu"] / self.board_s
        if max(self.worker_cpu, self.server_cpu) < _SATURATED and queueing <= _SLIGHT_QUEUEING:
            return LATENCY_LIMIT
        return SERVER_CPU_LIMIT if self.server_cpu > self.worker_cpu else WORKER_CPU_LIMIT

    @property
    def phases_s(self) -> dict[str, float]:
        return {phase: fmean(board.phases_s[phase] for board in self.boards) for phase in PHASES}


class Sampler:
    """Simulates a scaled-down contest, and gathers its boards into one growing sample."""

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
        slots = min(cluster.boards, _MOST_SLOTS, max(cells_in_play // settings.shape.cells, 4))
        model, self._worker_load, self._server_load = _scale_model(cluster, slots)
        scaled = costs.scaled(self._worker_load, self._server_load)
        self.simulator = Simulator(factory, settings, model, scaled, seed)
        # The first boards start together, which no later ones do.
        self._first = self._end = model.boards if model.boards > 1 else 0
        self._least = model.boards
        self._records: dict[int, BoardRecord] = {}

    def play(self, boards: int) -> SampleStats:
        """Add `boards` to the sample, in the order dealt: the order finished favours quick ones."""
        self._end = max(self._end + boards, self._first + self._least)
        wanted = range(self._first, self._end)
        for number in wanted:
            while number not in self._records:
                finished, record = self.simulator.next_board()
                record.worker_s /= self._worker_load
                record.server_s /= self._server_load
                self._records[finished] = record
        return SampleStats(
            self._cluster, [self._records[n] for n in wanted], self.simulator.failures
        )

    def play_until(
        self, precision: float, effort_s: float, report: Callable[[float], None] = lambda _: None
    ) -> SampleStats:
        """Play for `effort_s` of CPU, or until the relative standard error is `precision`."""
        started, stats = thread_time(), self.play(1)
        while (spent := (thread_time() - started) / effort_s) < 1:
            report(spent)
            count, precise = len(stats.boards), precision * abs(stats.points_per_second)
            if count >= _ENOUGH_TO_JUDGE_ERROR and stats.standard_error <= precise:
                break
            stats = self.play(count // 5 + 1)
        return stats


def _ends_of_slots(times: NDArray[np.float64], deadline_s: float) -> NDArray[np.float64]:
    """When slots end, in order, that each play boards drawn from `times` until a deadline."""
    rng, mean_s = np.random.default_rng(0), times.mean()
    # Only a long run's last boards are drawn; the ones before them take the mean.
    ends = np.full(_SLOTS_DRAWN, max(deadline_s // mean_s - _BOARDS_DRAWN, 0) * mean_s)
    while (is_dealing := ends < deadline_s).any():
        ends[is_dealing] += rng.choice(times, is_dealing.sum())
    return np.sort(ends)


def _scale_model(cluster: Cluster, slots: int) -> tuple[Cluster, float, float]:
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
