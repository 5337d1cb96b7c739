"""The strategy interface. A strategy does no I/O: it takes replies and time, and returns orders.

The Ray worker drives it over HTTP, and the simulator drives the same object in virtual time.
"""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from time import thread_time
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from sweep_core.game.geometry import Cell, Shape
from sweep_core.latency import Latency
from sweep_core.wire import Endpoint

ENGINES = ("propagation", "counting", "cpsat")
# Where an engine's name in a sentence differs from its key.
ENGINE_NAMES = {"cpsat": "CP-SAT"}

P = ParamSpec("P")
T = TypeVar("T")


class Request(NamedTuple):
    """A move or a question about one cell.

    Args:
        endpoint: Which move or question.
        cell: The cell's number, `y * width + x`.
    """

    endpoint: Endpoint
    cell: Cell


class Reply(NamedTuple):
    """The reply to a request. Every request gets exactly one, unless the board is checked first.

    Args:
        endpoint: The request's endpoint.
        cell: The request's cell.
        answer: The cell's value for a hit or a value question, and a boolean for the rest.
            None after a 503, a refusal or a lost reply.
        mine: Whether an answered hit found a mine.
    """

    endpoint: Endpoint
    cell: Cell
    answer: int | None
    mine: bool = False


class Wake(NamedTuple):
    """An order to call `play` again in `after_s` seconds, whether or not a reply has come."""

    after_s: float


class Think(Generic[T]):
    """An order to run slow work on a thread, so that other boards go on meanwhile.

    Args:
        job: Called with no arguments. When it returns, `result` and `done` are set and `play`
            is called again.
    """

    result: T

    def __init__(self, job: Callable[[], T]) -> None:
        self.job = job
        self.done = False


class Check:
    """An order to check the board in, as soon as its moves in flight are answered."""


Order = Request | Wake | Think[Any] | Check


def hit(cell: Cell) -> Request:
    """Reveal `cell`. The answer is its value: the mines in its 3x3 block."""
    return Request(Endpoint.HIT, cell)


def flag(cell: Cell) -> Request:
    """Toggle the flag on `cell`. The answer is whether it is now flagged."""
    return Request(Endpoint.FLAG, cell)


def ask_blank(cell: Cell) -> Request:
    """Ask whether the value of `cell` is 0."""
    return Request(Endpoint.IS_SPACE_BLANK, cell)


def ask_value(cell: Cell) -> Request:
    """Ask for the value of `cell`, without revealing it."""
    return Request(Endpoint.GET_SPACE_VALUE, cell)


def ask_mine(cell: Cell) -> Request:
    """Ask whether `cell` is a mine. Half of these get a 503, and so no answer."""
    return Request(Endpoint.IS_SPACE_A_MINE, cell)


@dataclass
class Ledger:
    """What strategies report of their own work, for the run's summary.

    Args:
        solves: Solver calls, by engine.
        solve_seconds: Their CPU time, by engine.
        warnings: How often each warning was given, by its text.
        proved: Cells, by the engine that was first to prove them.
        proved_boards: The boards on which each engine was first to prove a cell.
    """

    solves: Counter[str] = field(default_factory=Counter)
    solve_seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    warnings: Counter[str] = field(default_factory=Counter)
    proved: Counter[str] = field(default_factory=Counter)
    proved_boards: Counter[str] = field(default_factory=Counter)

    def solve(self, engine: str, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Return `call(*args, **kwargs)`, counting the call and its CPU time under `engine`."""
        started = thread_time()
        result = call(*args, **kwargs)
        self.solves[engine] += 1
        self.solve_seconds[engine] += thread_time() - started
        return result

    def note_proved(self, engine: str, cells: int) -> None:
        """Count the cells that the latest call of `engine` was first to prove."""
        self.proved[engine] += cells


@dataclass(frozen=True)
class Table:
    """All that a strategy knows before its first move.

    Args:
        shape: The board's width, height and number of mines.
        latency: The server's injected latency by endpoint, as the board is dealt. Each has a
            `mean`, `quantile(share)` and `sample(rng)`, in seconds.
        rng: The generator for any random choice. The simulator seeds it.
        ledger: Where to report solver use and warnings.
        has_spare_cpu: Whether the worker has lately been idle for half of the time or more.
    """

    shape: Shape
    latency: Mapping[Endpoint, Latency]
    rng: Random
    ledger: Ledger
    has_spare_cpu: Callable[[], bool] = lambda: True


class Strategy(ABC):
    """Plays one board. Each board gets a new instance, which keeps its `table` as `self.table`."""

    def __init__(self, table: Table) -> None:
        self.table = table

    @abstractmethod
    def play(self, replies: Sequence[Reply], elapsed_s: float) -> Iterable[Order]:
        """Return or yield the next orders.

        It is called once with no replies, then whenever something it ordered has come back.
        The board is checked in on `Check()`, or when nothing is left to wait for.

        Args:
            replies: Those that have arrived since the last call.
            elapsed_s: Seconds since the board was dealt.
        """


StrategyFactory = Callable[[Table], Strategy]
