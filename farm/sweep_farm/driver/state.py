"""A contest's configuration, and its state at any moment."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from math import inf
from typing import NamedTuple, Protocol

from sweep_core.http import OPEN_ACCESS, HttpAccess
from sweep_core.settings import Change, Settings
from sweep_core.stats.outages import Outage
from sweep_core.stats.phases import SAME_MOMENT_S, PhaseRecorder
from sweep_core.stats.requests import ANSWERED, Outcome
from sweep_core.wire import MOVES, Endpoint
from sweep_farm.nodes import NodeUse
from sweep_farm.policy import RequestPolicy
from sweep_farm.tracing.keeper import TraceKeeper
from sweep_farm.tuning import StrategyChoice, StrategySpec
from sweep_farm.worker.actor import WorkerReport
from sweep_farm.worker.stats import PlayStats


@dataclass(frozen=True)
class RunConfig:
    """What to play. It begins once `min_workers` are ready; a None means the most possible.

    `background` is the rate of the flags that a load test sends meanwhile, on a board a shard.
    """

    duration_s: float
    strategy: StrategySpec
    solver: str
    workers: int
    min_workers: int
    placement_timeout_s: float
    boards: int | None = None
    connections: int | None = None
    access: HttpAccess = OPEN_ACCESS
    policy: RequestPolicy = field(default_factory=RequestPolicy)
    background: float = 0
    traces: int = 0


class Status(StrEnum):
    PLAYING = "playing"
    FINISHING = "finishing"
    FINISHED = "finished"
    INTERRUPTED = "interrupted"
    SERVER_LOST = "server lost"
    WORKERS_LOST = "workers lost"
    STRATEGY_FAILED = "strategy failed"


class Stop(Protocol):
    """A request to stop: true once made, and `urgent` if open boards should not be played out."""

    def __bool__(self) -> bool: ...

    @property
    def urgent(self) -> bool: ...


@dataclass(frozen=True)
class ShardCount:
    """What a server itself has counted in this contest. The original reports only its score."""

    url: str
    has_ops_api: bool
    score: float
    checked: int
    outstanding: int | None
    cpu_s: float
    queued_s: float
    restarts: int
    is_current: bool


class WorkerState(NamedTuple):
    """A worker in play, numbered from 1, and its latest report."""

    number: int
    node: str
    report: WorkerReport


@dataclass
class RunState:
    """A contest's figures. `total` covers all of it so far, and `recent` the last `recent_s`."""

    config: RunConfig
    choice: StrategyChoice
    settings: Settings
    boards_wanted: int
    connections: int = 0  # the most to each shard
    status: Status = Status.PLAYING
    elapsed_s: float = 0
    recent_s: float = 0
    recent_points: float = 0
    total: PlayStats = field(default_factory=PlayStats)
    recent: PlayStats = field(default_factory=PlayStats)
    shards: list[ShardCount] = field(default_factory=list)
    workers: list[WorkerState] = field(default_factory=list)
    workers_alive: int = 0
    peak_workers: int = 0
    open_boards: int = 0
    peak_open_boards: int = 0
    worker_cpu_s: list[float] = field(default_factory=list)
    worker_memory_bytes: int = 0
    node_busy_s: float = 0
    nodes: list[NodeUse] = field(default_factory=list)
    driver_cpu_s: float = 0
    notes: list[str] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    # How long the driver was stalled past the deadline, which `elapsed_s` includes.
    overrun_s: float = 0
    # Whether the totals were made up from what the servers scored under our tickets.
    is_reconciled: bool = False
    # What strategies printed in the last `recent_s`.
    printed: list[str] = field(default_factory=list)
    # The changes that `settings` have had since `first_settings`, and those of `config`.
    changes: list[Change] = field(default_factory=list)
    # The deals that were refused while slots passed from one worker to another.
    handover_refusals: int = 0
    # The name of each strategy that has played, in order.
    strategies: list[str] = field(default_factory=list)
    # How often the settings made the strategy play another way.
    retunings: int = 0
    # Each endpoint's mean injected wait in the last `recent_s`, and the sum over all its answers.
    recent_wait_s: dict[Endpoint, float] = field(default_factory=dict)
    injected_s: defaultdict[Endpoint, float] = field(default_factory=lambda: defaultdict(float))
    # The seconds in which boards were dealt, and when the last of them ended.
    played_s: float = 0
    phase_recorder: PhaseRecorder = field(default_factory=PhaseRecorder)

    def __post_init__(self) -> None:
        self.first_settings = self._earlier_settings = self.settings
        self.strategies = self.strategies or [self.choice.name]
        self.traces = TraceKeeper(self.config.traces)

    def close_second(self) -> None:
        """Derive what follows from the figures of the last `recent_s`, once they are all in."""
        # Settings are read once a second. Between two readings a ramp is a straight line.
        steps_s = [each.time_s for each in self.changes if not (each.over_s or each.options)]
        since_step_s = self.elapsed_s - max(steps_s, default=-inf)
        # A step just before one reading may show only in the next.
        is_a_step = since_step_s < self.recent_s + SAME_MOMENT_S
        share_new = min(max(since_step_s / (self.recent_s or 1), 0), 1) if is_a_step else 0.5
        for endpoint, latency in self.settings.latency.items():
            before_s = self._earlier_settings.latency[endpoint].mean
            self.recent_wait_s[endpoint] = wait_s = before_s + share_new * (latency.mean - before_s)
            answers = self.recent.requests.count(*ANSWERED, name=endpoint)
            self.injected_s[endpoint] += wait_s * answers
        self._earlier_settings = self.settings
        # While the last boards are played out, the figures fall whatever the server does.
        is_the_last = abs(self.elapsed_s - self.config.duration_s) <= 2 * SAME_MOMENT_S
        if self.recent_s and (self.status is Status.PLAYING or is_the_last):
            self.played_s = min(self.elapsed_s, self.config.duration_s)
            requests, second = self.recent.requests, (self.elapsed_s, self.recent_s)
            moves = requests.answered(*MOVES).latency
            self.phase_recorder.add(*second, requests, moves, self.changes, self.recent_points)

    @property
    def peak_cap(self) -> int:
        caps = (int(each.variables.get("APP__MAX_BOARDS", 0)) for each in self.changes)
        return max(self.first_settings.max_boards, self.settings.max_boards, *caps)

    @property
    def server_cpu(self) -> float | None:
        """The busiest shard's share of a core; None if none reports it."""
        used_s = [shard.cpu_s for shard in self.shards if shard.has_ops_api]
        return max(used_s) / (self.elapsed_s or 1) if used_s else None

    @property
    def worker_cpu(self) -> float:
        """The busiest worker's share of a core."""
        return max(self.worker_cpu_s, default=0) / (self.elapsed_s or 1)

    @property
    def worker_busy(self) -> float:
        """The share of time that a worker could take no reply, as under a strategy that sleeps."""
        in_strategy_s = self.total.seconds["strategy"] / (self.peak_workers or 1)
        return max(self.worker_cpu, in_strategy_s / (self.elapsed_s or 1))

    @property
    def thinking_cpu(self) -> float:
        """The share of a core that the mean worker spent on `Think`s."""
        return self.total.seconds["thinking"] / (self.peak_workers or 1) / (self.elapsed_s or 1)

    @property
    def solver_share(self) -> float:
        """The share of the strategy's time, in `play` and on threads, that its solvers took."""
        strategy_s = self.total.seconds["strategy"] + self.total.seconds["thinking"]
        return sum(self.total.solve_seconds.values()) / strategy_s if strategy_s > 0 else 0

    @property
    def node_cpu(self) -> float:
        """The busy share of all the cores of the workers' busiest machine."""
        return min(self.node_busy_s / (self.elapsed_s or 1), 1)

    @property
    def handlers_busy(self) -> float:
        """The share of the server's handlers that were in use; 0 without a constant limit."""
        handlers = None if self.changes else self.settings.handlers
        by_the_contest = sum(self.injected_s.values()) / (self.elapsed_s or 1)
        by_the_background = self.config.background * self.settings.latency[Endpoint.FLAG].mean
        return (by_the_contest + by_the_background) / handlers if handlers else 0

    @property
    def unexpected_failures(self) -> int:
        """The failed requests that neither the server's settings nor `--timeout` asked for."""
        return self.total.requests.count(Outcome.FAILED) - self.total.expected_failures.total()

    @property
    def score(self) -> float:
        """The points confirmed board by board, plus the totals of servers that confirm none."""
        return self.total.points + sum(each.score for each in self.shards if not each.has_ops_api)
