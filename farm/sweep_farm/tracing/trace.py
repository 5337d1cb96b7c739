"""A trace: the requests and proofs of one board, and how that board ended."""

from enum import StrEnum
from math import ceil, inf
from operator import attrgetter

from msgspec import Struct

from sweep_core.game.geometry import Cell
from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint

# A lane with more spans is merged down to half as many. A 40x40 board's requests all fit.
MOST_SPANS = 2000

# In a trace's `rows`, beside the digit of each safe cell that was hit.
UNTOUCHED_MARK, FLAG_MARK, MINE_MARK, UNANSWERED_MARK = ".F*?"

WORST, SAMPLED = "the worst", "drawn at random"


class Ending(StrEnum):
    """How a board's play ended."""

    PLAYED_OUT = "played out"
    RAISED = "its strategy raised"
    CUT_SHORT = "cut short"
    SPOILT = "spoilt by failed requests"
    UNSCORED = "no score came back"


class Span(Struct, omit_defaults=True, gc=False):
    """A request, a solve or a pause, in seconds since its board was asked for.

    Attributes:
        end_s: When the strategy got its reply. For an abandoned one, when the board was checked.
        mine: Whether a hit found a mine.
        failures: Its tries that failed, of which the last did so at `failed_s`.
        proved: The cells that a solve was first to prove.
        count: How many it stands for. A merged span is the one of them that ended last, with the
            start of the first and the `failures` and `proved` of all.
    """

    start_s: float
    end_s: float = inf
    cell: Cell | None = None
    outcome: Outcome = Outcome.OK
    answer: bool | int | None = None
    mine: bool = False
    failures: int = 0
    failed_s: float = 0
    proved: int = 0
    count: int = 1


class BoardTrace(Struct):
    """One board, from asking for it to its score. Each lane of spans is in the order begun.

    Attributes:
        began_s: When it was asked for, in seconds since the contest began.
        seconds: How long it held its slot.
        points: `won` less `lost`. All three are None unless the check's reply gave them.
        worker: Its worker's number, from 1; None in a simulation.
        kept_as: Why it was kept: `WORST`, `SAMPLED` or its `ending`.
        rows: The board as its player last saw it, with a character for each cell.
        requests: A lane for each endpoint that was used.
        solves: A lane for each engine that was called.
        pauses: A lane for the strategy's `Think`s, and one for its `Wake`s.
    """

    began_s: float
    seconds: float
    ending: Ending
    perfect: bool
    points: float | None = None
    won: float | None = None
    lost: float | None = None
    worker: int | None = None
    kept_as: str = ""
    rows: list[str] = []
    requests: dict[Endpoint, list[Span]] = {}
    solves: dict[str, list[Span]] = {}
    pauses: dict[str, list[Span]] = {}

    @property
    def rank(self) -> tuple[float, float]:
        """Lower is worse: the points for each second in its slot, and then the longer time."""
        if self.points is None:
            return inf if self.perfect else 0, -self.seconds
        # A loss is not divided by its time, or a slow loss would rank above a quick one.
        is_a_gain = self.points > 0 and self.seconds > 0
        return self.points / self.seconds if is_a_gain else self.points, -self.seconds


def count_of(spans: list[Span]) -> int:
    """How many requests, solves or pauses these stand for."""
    return sum(span.count for span in spans)


def compact(spans: list[Span]) -> list[Span]:
    """Sort spans by their start, and merge neighbours if they stand for over `MOST_SPANS`."""
    spans = sorted(spans, key=attrgetter("start_s"))
    if (total := count_of(spans)) <= MOST_SPANS:
        return spans
    least, merged = ceil(2 * total / MOST_SPANS), spans[:1]
    for span in spans[1:]:
        if (first := merged[-1]).count >= least:
            merged.append(span)
            continue
        # Merging, unlike sampling, keeps the one slow reply that a board waited for.
        last = merged[-1] = span if span.end_s > first.end_s else first
        last.start_s = first.start_s
        last.count = first.count + span.count
        last.failures = first.failures + span.failures
        last.proved = first.proved + span.proved
    return merged
