"""Estimates a contest from a sample of its simulated boards."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from math import sqrt
from random import Random
from statistics import fmean, stdev
from time import thread_time

import numpy as np
from numpy.typing import NDArray

from sweep_core.settings import Settings
from sweep_farm.policy import USUAL_POLICY, RequestPolicy
from sweep_farm.simulator.hardware import Cluster, Costs
from sweep_farm.simulator.scale_model import USUAL_CELLS_IN_PLAY, ScaleModel
from sweep_farm.simulator.state import (
    HANDLER_LIMIT,
    LATENCY_LIMIT,
    PHASES,
    SERVER_CPU_LIMIT,
    SOLVER_LIMIT,
    WORKER_CPU_LIMIT,
    BoardRecord,
)
from sweep_farm.strategy import StrategyFactory
from sweep_farm.tracing.keeper import TraceKeeper

ENOUGH_TO_JUDGE_ERROR = 100

_SATURATED, _SLIGHT_QUEUEING = 0.85, 0.25
_MOSTLY_HELD_UP, _MUCH_RETRYING = 0.5, 1 / 3
_RESAMPLES = 8
_SLOTS_DRAWN, _BOARDS_DRAWN = 4000, 30


@dataclass(frozen=True)
class SampleStats:
    """Statistics of a contest on `cluster`, estimated from a sample of its boards."""

    cluster: Cluster
    boards: list[BoardRecord]
    failures: Counter[str]

    @property
    def board_s(self) -> float:
        return self._mean(board.seconds for board in self.boards)

    @property
    def boards_per_second(self) -> float:
        return self.cluster.boards / self.board_s

    @property
    def points_per_board(self) -> float:
        return self._mean(board.points for board in self.boards)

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

    def opening_s(self, costs: Costs) -> float:
        """The time that play loses to opening its connections. An idle processor loses none."""
        cluster = self.cluster
        worker_s = costs.worker_connect_s / min(cluster.workers, cluster.boards) * self.worker_cpu
        server_s = costs.server_connect_s / min(cluster.shards, cluster.boards) * self.server_cpu
        return self.requests_in_flight * max(worker_s, server_s)

    def ending_error(self, duration_s: float) -> float:
        """The relative standard error that the last boards add to a run's rate, by a bootstrap.

        Under a long tail, a few of the sample's boards decide when a short run ends.
        """
        rng, kept = Random(0), []
        for _ in range(_RESAMPLES):
            stats = replace(self, boards=rng.choices(self.boards, k=len(self.boards)))
            boards, seconds = stats.played_out(duration_s)
            kept.append(boards / seconds / stats.boards_per_second)
        return stdev(kept) / fmean(kept)

    @property
    def standard_error(self) -> float:
        """The sampling error of `points_per_second`, by the delta method for a ratio."""
        count, rate = len(self.boards), self.points_per_board / self.board_s
        squares = sum((board.points - rate * board.seconds) ** 2 for board in self.boards)
        return sqrt(squares / (count * max(count - 1, 1))) * self.boards_per_second

    @property
    def perfect_share(self) -> float:
        return self._mean(board.perfect for board in self.boards)

    @property
    def requests_per_board(self) -> float:
        return self._mean(board.requests for board in self.boards)

    @property
    def requests_in_flight(self) -> float:
        """The mean number of requests waiting out an injected latency. Each needs a connection."""
        return self._mean(board.in_flight_s for board in self.boards) * self.boards_per_second

    @property
    def worker_cores(self) -> float:
        return self._mean(board.worker_s for board in self.boards) * self.boards_per_second

    @property
    def server_cores(self) -> float:
        return self._mean(board.server_s for board in self.boards) * self.boards_per_second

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
        if max(self.worker_cpu, self.server_cpu) >= _SATURATED or queueing > _SLIGHT_QUEUEING:
            if self.server_cpu > self.worker_cpu:
                return SERVER_CPU_LIMIT
            solving = self._mean(board.solving_s for board in self.boards) * self.boards_per_second
            return SOLVER_LIMIT if solving > self.worker_cores / 2 else WORKER_CPU_LIMIT
        causes = {cause for board in self.boards for cause in board.retries_s}
        retries_s = {
            c: self._mean(each.retries_s.get(c, 0) for each in self.boards) for c in causes
        }
        if sum(retries_s.values()) > _MUCH_RETRYING * self.board_s:
            return max(retries_s, key=retries_s.__getitem__)
        held_up = self._mean(board.requests_held_up for board in self.boards)
        return (
            HANDLER_LIMIT if held_up > _MOSTLY_HELD_UP * self.requests_per_board else LATENCY_LIMIT
        )

    @property
    def phases_s(self) -> dict[str, float]:
        return {
            phase: self._mean(board.phases_s[phase] for board in self.boards) for phase in PHASES
        }

    def _mean(self, values: Iterable[float]) -> float:
        return fmean(list(values), [board.weight for board in self.boards])


class Sampler:
    """Simulates a contest's steady state, and gathers its boards into one growing sample."""

    def __init__(
        self,
        factory: StrategyFactory,
        settings: Settings,
        cluster: Cluster,
        costs: Costs,
        seed: int = 0,
        cells_in_play: int = USUAL_CELLS_IN_PLAY,
        policy: RequestPolicy = USUAL_POLICY,
        traces: TraceKeeper | None = None,
    ) -> None:
        self._cluster = cluster
        self.simulator = ScaleModel(
            factory, settings, cluster, costs, seed, policy, cells_in_play, traces
        )
        self.warnings, self._least = self.simulator.ledger.warnings, self.simulator.slots
        # The first boards start together, which no later ones do.
        self._first = self._end = self._least if self._least > 1 else 0
        self._records: dict[int, BoardRecord] = {}

    def play(self, boards: int) -> SampleStats:
        """Add `boards` to the sample, in the order dealt: the order finished favours quick ones."""
        self._end = max(self._end + boards, self._first + self._least)
        wanted = range(self._first, self._end)
        for number in wanted:
            while number not in self._records:
                record = self.simulator.next_board()
                assert record
                self._records[record.number] = record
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
            if count >= ENOUGH_TO_JUDGE_ERROR and stats.standard_error <= precise:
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
