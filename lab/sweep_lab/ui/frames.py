"""What a workload tells the live page each second. The page knows workloads only as these."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sweep_core.settings import Change, Settings
from sweep_core.stats.requests import ANSWERED, RequestStats
from sweep_farm.simulator.forecast import Question
from sweep_lab.results.metrics import Metric
from sweep_lab.results.result import Measurement

MOST_ENDPOINTS = 12


@dataclass(frozen=True)
class Tile:
    """A large figure, with a line of small print."""

    name: str
    value: str
    detail: str = ""
    is_alarming: bool = False


@dataclass(frozen=True)
class EndpointSecond:
    """An endpoint's answers in one second. The times are in ms; `injected` is their mean wait."""

    count: int
    p50: float
    p90: float
    p99: float
    injected: float | None

    @classmethod
    def of_each(cls, requests: RequestStats, waits_s: Mapping[Any, float]) -> dict[str, Self]:
        """Those with the most answers. Where replies did not tell their waits, `waits_s` do."""
        found = {}
        counts = Counter({name: requests.count(*ANSWERED, name=name) for name in requests.rows})
        for name, _ in (+counts).most_common(MOST_ENDPOINTS):
            times = requests.answered(name)
            told = times.overhead.count
            wait_s = times.injected_s / told if told else waits_s.get(name)
            p50, p90, p99 = (times.latency.percentile_ms(each) for each in (50, 90, 99))
            injected = None if wait_s is None else round(1000 * wait_s, 3)
            found[str(name)] = cls(times.latency.count, p50, p90, p99, injected)
        return found


@dataclass(frozen=True)
class TimeSplit:
    """Where the time goes now: `parts` in ms, of which the `injected` are the server's waits."""

    title: str
    parts: Mapping[str, float]
    injected: Sequence[str]
    limit: str
    reason: str


@dataclass(frozen=True)
class WorkerRow:
    name: str
    node: str
    cpu: float
    figures: Sequence[float]


@dataclass(frozen=True)
class WorkerTable:
    """The processes that do the work. `headings` name each row's `figures`."""

    title: str
    headings: Sequence[str]
    rows: Sequence[WorkerRow]


@dataclass(frozen=True)
class Frame:
    """A measurement at the end of a second.

    Attributes:
        result: The result so far, whose last row is this second's.
        changes: All that are known. The result leaves out those of its last moment.
        metric: The column of that row to chart against latency.
        is_ending: Whether it only awaits the last boards or replies.
        settings: The server's now; None if they are not known.
        question: What the simulator would be asked of it now; None if it has no model.
        is_a_service: Whether it tests something other than the game, with no waits to show.
    """

    result: Measurement
    changes: Sequence[Change]
    title: str
    planned_s: float
    metric: Metric
    is_ending: bool
    tiles: Sequence[Tile]
    failed: int
    endpoints: Mapping[str, EndpointSecond]
    time_split: TimeSplit
    workers: WorkerTable
    settings: Settings | None
    question: Question | None = None
    is_a_service: bool = False


@dataclass(frozen=True)
class CurvePoint:
    """A level of an axis: the mean of its trials so far, and a 95% margin."""

    x: float | str
    level: str
    mean: float
    margin: float | None
    trials: int


@dataclass(frozen=True)
class CurveChart:
    """Named curves along one axis."""

    title: str
    axis: str
    is_logarithmic: bool
    lines: Mapping[str, Sequence[CurvePoint]]


@dataclass(frozen=True)
class Trials:
    """The trials of an experiment, or the steps of a search, that have ended.

    Attributes:
        noun: What they are called, as a heading.
        planned: How many there will be, if that is known.
        outcomes: Each one's label, and its figure in words.
    """

    title: str
    noun: str
    metric: Metric
    planned: int | None
    outcomes: Sequence[tuple[str, str]]
    charts: Sequence[CurveChart]
