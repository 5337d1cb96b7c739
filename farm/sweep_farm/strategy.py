"""What a strategy is. It does no I/O: it is told of replies and time, and returns orders.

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
from sweep_core.settings import Latency
from sweep_core.wire import Endpoint

ENGINES = ("propagation", "counting", "cpsat")

P = ParamSpec("P")
T = TypeVar("T")


class Request(NamedTuple):
    """A move or a question about one cell."""

    endpoint: Endpoint
    cell: Cell


class Reply(NamedTuple):
    """Every request gets exactly one, unless the board is checked first.

    `answer` is the value for a hit or a value question, and a truth for the rest. It is None
    after a 503, a refusal or a lost reply. `mine` says whether an answered hit found a mine.
    """

    endpoint: Endpoint
    cell: Cell
    answer: int | None
    mine: bool = False


class Wake(NamedTuple):
    """Call `play` again after this long, whether or not a reply has come."""

    after_s: float


class Think(Generic[T]):
    """Slow work, run off the event loop so that other boards go on. `play` follows when `done`."""

    result: T

    def __init__(self, job: Callable[[], T]) -> None:
        self.job = job
        self.done = False


class Check:
    """Check the board in, as soon as its moves in flight are answered."""


Order = Request | Wake | Think[Any] | Check


def hit(cell: Cell) -> Request:
    return Request(Endpoint.HIT, cell)


def flag(cell: Cell) -> Request:
    return Request(Endpoint.FLAG, cell)


def ask_blank(cell: Cell) -> Request:
    return Request(Endpoint.IS_SPACE_BLANK, cell)


def ask_value(cell: Cell) -> Request:
    return Request(Endpoint.GET_SPACE_VALUE, cell)


def ask_mine(cell: Cell) -> Request:
    return Request(Endpoint.IS_SPACE_A_MINE, cell)


@dataclass
class Ledger:
    """What strategies report of their own work: solver use by engine, and warnings."""

    solves: Counter[str] = field(default_factory=Counter)
    solve_seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    warnings: Counter[str] = field(default_factory=Counter)

    def solve(self, engine: str, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        started = thread_time()
        result = call(*args, **kwargs)
        self.solves[engine] += 1
        self.solve_seconds[engine] += thread_time() - started
        return result


@dataclass(frozen=True)
class Table:
    """All that a strategy knows before its first move."""

    shape: Shape
    latency: Mapping[Endpoint, Latency]
    rng: Random
    ledger: Ledger


class Strategy(ABC):
    """Plays one board; each board gets a new instance."""

    def __init__(self, table: Table) -> None:
        self.table = table

    @abstractmethod
    def play(self, replies: Sequence[Reply], elapsed_s: float) -> Iterable[Order]:
        """Called once with no replies, then whenever something it ordered has come back.

        The board is checked in on `Check()`, or when nothing is left to wait for.
        """


StrategyFactory = Callable[[Table], Strategy]
