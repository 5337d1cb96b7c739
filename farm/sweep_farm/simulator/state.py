"""The simulator's state: boards and requests in play, and the processes that spend CPU on them."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from heapq import heappush
from itertools import count
from math import inf
from typing import Any

from sweep_core.game.contest import ContestBoard
from sweep_core.handlers import HandlerPool
from sweep_core.wire import Endpoint
from sweep_farm.cpu_gauge import CpuGauge
from sweep_farm.runner import StrategyRunner
from sweep_farm.simulator.hardware import wake_share
from sweep_farm.strategy import Reply, Request, Think, Wake
from sweep_farm.tracing.recorder import BoardRecorder

# Where a board's time goes: waiting on each kind of reply, and for or on a processor.
PHASES = ("deal", "moves", "questions", "check", "cpu")
# What may limit a score, as `limited_by` names it.
LATENCY_LIMIT, WORKER_CPU_LIMIT, SERVER_CPU_LIMIT = "injected latency", "worker CPU", "server CPU"
HANDLER_LIMIT, ERROR_LIMIT, TIMEOUT_LIMIT = "handlers", "injected errors", "timeouts"
SOLVER_LIMIT = "solver"
CPU_LIMITS = WORKER_CPU_LIMIT, SERVER_CPU_LIMIT, SOLVER_LIMIT
# An endpoint stands for the reply to a deal or a check.
Arrival = Reply | Wake | Think[Any] | Endpoint

# Even with no latency and free CPU a reply takes a moment, or a board would take no time at all.
_LEAST_WAIT_S = 1e-6
_tie_breaks = count()


@dataclass(slots=True)
class BoardRecord:
    """What one simulated board scored and cost.

    Attributes:
        number: Its place in the order of deals.
        weight: How many boards it stands for in an average.
        requests_held_up: Those that found no free handler.
        solving_s: The part of `worker_s` that its strategy's solvers took.
        retries_s: Its waits for requests that had to be sent again, by the limit that caused that.
    """

    number: int = 0
    weight: float = 1
    points: float = 0
    perfect: bool = False
    requests: int = 0
    requests_held_up: int = 0
    turns: int = 0
    failures: int = 0
    timeouts: int = 0
    cold_requests: float = 0
    in_flight_s: float = 0
    thinking_s: float = 0
    solving_s: float = 0
    worker_wakes: float = 0
    server_wakes: float = 0
    worker_s: float = 0
    server_s: float = 0
    retries_s: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    phases_s: dict[str, float] = field(default_factory=lambda: dict.fromkeys(PHASES, 0.0))

    @property
    def seconds(self) -> float:
        return sum(self.phases_s.values())

    @property
    def queued_s(self) -> float:
        """The time it waited for processors that were busy with other boards."""
        return max(self.phases_s["cpu"] - self.worker_s - self.server_s, 0)


@dataclass(slots=True)
class SimProcess:
    """A worker or a shard. Only a worker has an inbox, and takes turns at what it read from it."""

    free_at: float = 0
    busy_s: float = 0
    cpu_s: float = 0
    slowdown: float = 1
    # How long the oldest event of its last read had waited in the inbox.
    behind_s: float = 0
    # When each arrives, a tie-break, its board's `waited_s` by then, its board, and itself.
    inbox: list[tuple[float, int, float, "SimBoard", "Event"]] = field(default_factory=list)
    turn: dict["SimBoard", list[tuple[float, Arrival]]] = field(default_factory=dict)
    cpu_gauge: CpuGauge = field(init=False)

    def __post_init__(self) -> None:
        self.cpu_gauge = CpuGauge(lambda: self.free_at, lambda: self.busy_s)

    @property
    def crowding(self) -> float:
        """How contended its core is: 0 with a core to itself, 1 with half a core or less."""
        return min(self.slowdown - 1, 1)

    def next_at(self) -> float:
        if self.turn:
            return self.free_at
        return max(self.free_at, self.inbox[0][0]) if self.inbox else inf

    def work(self, cpu_s: float) -> None:
        self.free_at += cpu_s * self.slowdown
        self.busy_s += cpu_s * self.slowdown
        self.cpu_s += cpu_s


@dataclass(slots=True)
class SimShard(SimProcess):
    handlers: HandlerPool["SimCall"] = field(default_factory=HandlerPool)
    # A heap of the moments at which the busy handlers come free.
    releases_at: list[float] = field(default_factory=list)

    def next_service_at(self) -> float:
        """When a request may next leave the queue."""
        return self.releases_at[0] if self.handlers.queue else inf


def share_cores(processes: list[SimProcess], cores: float, now: float) -> None:
    """Slow each process by how many others, on average, want a core when it does."""
    shares = [each.busy_s / max(each.free_at, now, 1e-9) for each in processes]
    demand = sum(shares)
    for process, own in zip(processes, shares, strict=True):
        process.slowdown = max((demand - own + 1) / cores, 1)
    # The scheduler leaves the busiest a core to itself, if all the rest fit on the others.
    *rest, busiest = sorted(processes, key=lambda each: each.cpu_s)
    if sum(each.cpu_s for each in rest) <= (cores - 1) * max(busiest.free_at, now):
        busiest.slowdown = 1


class SimBoard:
    """A board in play, with its strategy, its shard and its timings."""

    runner: StrategyRunner

    def __init__(
        self, number: int, state: ContestBoard, worker: SimProcess, shard: SimShard
    ) -> None:
        self.state, self.worker, self.shard = state, worker, shard
        self.record = BoardRecord(number)
        self.asked_at = self.dealt_at = worker.free_at
        # When the shard's first reply to its deal is due, once it has dealt.
        self.deal_due = 0.0
        # The board's age if CPU were free. The rest of its real age went to CPU.
        self.waited_s = 0.0
        self.phase = "deal"
        self.moves_out = 0
        self.recorder: BoardRecorder | None = None

    def wait_until(self, due_s: float) -> float:
        """Advance `waited_s`, and return by how much."""
        if (more_s := due_s - self.waited_s) <= 0:
            return 0
        self.record.phases_s[self.phase] += more_s
        self.waited_s = due_s
        return more_s

    def schedule(self, event: "Event", now: float, wait_s: float, age_s: float) -> None:
        """Put an event in the worker's inbox. `age_s` is `waited_s` as its wait begins."""
        if wait_s < _LEAST_WAIT_S:
            wait_s = _LEAST_WAIT_S
        heappush(self.worker.inbox, (now + wait_s, next(_tie_breaks), age_s + wait_s, self, event))

    def spend(self, seconds: float) -> None:
        """Charge its worker's CPU."""
        self.record.worker_s += seconds
        self.worker.work(seconds)

    def serve(self, now: float, seconds: float) -> None:
        """Charge its shard's CPU."""
        self.record.server_s += seconds
        if self.shard.free_at < now:
            self.shard.free_at = now
        self.shard.work(seconds)

    def wake_shard(self, now: float, wake_s: float) -> None:
        if self.shard.free_at < now:
            wakes = wake_share(now - self.shard.free_at, wake_s)
            self.record.server_wakes += wakes
            self.serve(now, wakes * wake_s)


class SimCall:
    """One sending of a request.

    Attributes:
        first: The call that this one repeats or hedges. That one's `is_answered` counts for all.
        cause: The limit that made it a resend, if it is one.
        reply: None until it is served, and for a failure.
        is_over: Whether its worker has read its reply, or given it up.
    """

    __slots__ = (
        "arrived_at", "board", "cause", "endpoint", "errors", "first", "is_answered", "is_over",
        "order", "reply", "resends", "retry_after_s", "sent_at_age_s", "timeout_s", "took_s",
    )  # fmt: skip

    def __init__(self, board: SimBoard, order: Request | Endpoint, sent_at_age_s: float) -> None:
        self.board, self.order, self.sent_at_age_s = board, order, sent_at_age_s
        self.endpoint = order.endpoint if isinstance(order, Request) else order
        self.first: SimCall | None = None
        self.reply: Reply | Endpoint | None = None
        self.is_over = self.is_answered = False
        self.resends = self.errors = 0
        self.cause = ""
        self.timeout_s = self.retry_after_s = self.arrived_at = self.took_s = 0.0

    @property
    def is_wanted(self) -> bool:
        is_open = self.board.phase != "check" or self.endpoint is Endpoint.CHECK
        return is_open and not (self.first or self).is_answered


# What reaches a worker: a reply, the end of a strategy's pause, or one of its own timers.
Event = SimCall | Wake | Think[Any] | partial[None]
