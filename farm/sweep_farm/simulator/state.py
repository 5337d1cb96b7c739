"""The simulator's state: boards in play, and the processes that spend CPU on them."""

from dataclasses import dataclass, field
from typing import Any

from sweep_core.game.contest import ContestBoard
from sweep_core.wire import Endpoint
from sweep_farm.runner import StrategyRunner
from sweep_farm.strategy import Reply, Think, Wake

# Where a board's time goes: waiting on each kind of reply, and for or on a processor.
PHASES = ("deal", "moves", "questions", "check", "cpu")
# An endpoint stands for the reply to a deal or a check.
Arrival = Reply | Wake | Think[Any] | Endpoint


@dataclass(slots=True)
class BoardRecord:
    """What one simulated board scored and cost."""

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
    inbox: list[tuple[float, int, float, "SimBoard", Arrival]] = field(default_factory=list)
    turn: dict["SimBoard", list[tuple[float, Arrival]]] = field(default_factory=dict)

    @property
    def crowding(self) -> float:
        """How contended its core is: 0 with a core to itself, 1 with half a core or less."""
        return min(self.slowdown - 1, 1)

    def next_at(self) -> float:
        return self.free_at if self.turn else max(self.free_at, self.inbox[0][0])

    def work(self, cpu_s: float) -> None:
        self.free_at += cpu_s * self.slowdown
        self.busy_s += cpu_s * self.slowdown
        self.cpu_s += cpu_s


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

    def __init__(self, number: int, state: ContestBoard, shard: SimProcess, now: float) -> None:
        self.number = number
        self.state = state
        self.shard = shard
        self.record = BoardRecord()
        self.asked_at = self.dealt_at = now
        # The board's age if CPU were free. The rest of its real age went to CPU.
        self.waited_s = 0.0
        self.phase = "deal"
        self.moves_out = self.steps = 0

    def wait_until(self, due_s: float) -> None:
        if due_s > self.waited_s:
            self.record.phases_s[self.phase] += due_s - self.waited_s
            self.waited_s = due_s
