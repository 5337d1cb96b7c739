"""What simulated boards add up to."""

from collections import Counter
from dataclasses import dataclass, field
from math import sqrt
from statistics import fmean

import numpy as np

from sweep_farm.simulator.hardware import Cluster

# Where a board's time goes: waiting on each kind of reply, and for or on a processor.
PHASES = ("deal", "moves", "questions", "check", "cpu")
LATENCY, WORKER_CPU, SERVER_CPU = "injected latency", "worker CPU", "server CPU"

_SATURATED, _SLIGHT = 0.85, 0.25


@dataclass(slots=True)
class BoardRecord:
    points: float = 0
    perfect: bool = False
    requests: int = 0
    cold_requests: float = 0
    in_flight_s: float = 0
    thinking_s: float = 0
    worker_wakes: float = 0
    server_wakes: float = 0
    worker_s: float = 0
    server_s: float = 0
    phases_s: dict[str, float] = field(default_factory=lambda: dict.fromkeys(PHASES, 0.0))

    @property
    def seconds(self) -> float:
        return sum(self.phases_s.values())


@dataclass(frozen=True)
class Outcome:
    """A sample of the boards of a contest that is played on `cluster`."""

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

    def kept_over(self, duration_s: float) -> float:
        """The share of the steady rate that a run keeps: seats empty as its last boards end."""
        waits = np.array([board.seconds - board.phases_s["cpu"] for board in self.boards])
        moments, step = np.linspace(0, waits.max(), 200, retstep=True)
        # The chance that a seat's board, caught at a random moment, has ended by then.
        ended = np.minimum.outer(moments, waits).sum(axis=1) / waits.sum()
        typical_s, last_s = (1 - ended).sum() * step, (1 - ended**self.cluster.boards).sum() * step
        return float((duration_s + typical_s) / (duration_s + last_s))

    @property
    def standard_error(self) -> float:
        """Of `points_per_second`, from sampling alone: the delta method for a ratio."""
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
        """On average, and for injected latency alone. Each needs a connection."""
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
        if max(self.worker_cpu, self.server_cpu) < _SATURATED and queueing <= _SLIGHT:
            return LATENCY
        return SERVER_CPU if self.server_cpu > self.worker_cpu else WORKER_CPU

    @property
    def phases_s(self) -> dict[str, float]:
        return {phase: fmean(board.phases_s[phase] for board in self.boards) for phase in PHASES}
