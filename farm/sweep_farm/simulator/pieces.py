"""The engine's pieces: a board in play, and a process that spends CPU on it."""

from dataclasses import dataclass, field
from typing import Any

from sweep_core.game.contest import ContestBoard
from sweep_core.wire import Endpoint
from sweep_farm.runner import StrategyRunner
from sweep_farm.simulator.outcome import BoardRecord
from sweep_farm.strategy import Reply, Think, Wake

# An endpoint stands for the reply to a deal or a check.
Arrival = Reply | Wake | Think[Any] | Endpoint


@dataclass(slots=True)
class Process:
    """A worker or a shard. Only a worker has an inbox, and takes turns at what it read from it."""

    free_at: float = 0
    busy_s: float = 0
    cpu_s: float = 0
    slowdown: float = 1
    # How long the oldest of what it last read had lain there.
    behind_s: float = 0
    # When each arrives, a tie-break, its board's `waited_s` by then, its board, and itself.
    inbox: list[tuple[float, int, float, "Game", Arrival]] = field(default_factory=list)
    turn: dict["Game", list[tuple[float, Arrival]]] = field(default_factory=dict)

    @property
    def crowding(self) -> float:
        """From 0 with a core to itself, to 1 with half a core or less."""
        return min(self.slowdown - 1, 1)

    def next_at(self) -> float:
        return self.free_at if self.turn else max(self.free_at, self.inbox[0][0])

    def work(self, cpu_s: float) -> None:
        self.free_at += cpu_s * self.slowdown
        self.busy_s += cpu_s * self.slowdown
        self.cpu_s += cpu_s


def share_cores(processes: list[Process], cores: float, now: float) -> None:
    """Slow each process by how many others, on average, want a core when it does."""
    shares = [each.busy_s / max(each.free_at, now, 1e-9) for each in processes]
    demand = sum(shares)
    for process, own in zip(processes, shares, strict=True):
        process.slowdown = max((demand - own + 1) / cores, 1)
    # The scheduler leaves the busiest a core to itself, if all the rest fit on the others.
    *rest, busiest = sorted(processes, key=lambda each: each.cpu_s)
    if sum(each.cpu_s for each in rest) <= (cores - 1) * max(busiest.free_at, now):
        busiest.slowdown = 1


class Game:
    match: StrategyRunner

    def __init__(self, number: int, board: ContestBoard, shard: Process, now: float) -> None:
        self.number = number
        self.board = board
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
