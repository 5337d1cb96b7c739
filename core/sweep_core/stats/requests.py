"""Counts and times of requests, by name and outcome. The farm and the load tester both use them."""

from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct, field

from sweep_core.stats.histogram import Histogram

# A last interval that is shorter than this holds too few replies for a rate.
SHORTEST_RATE_S = 0.5
# A user's own text for a failure may differ every time.
MAX_CAUSES = 200
OTHER_CAUSES = "(other causes)"


def add_cause(counts: dict[str, int], cause: str, count: int = 1) -> None:
    """Count a cause under its own name while there is room for it."""
    key = cause if cause in counts or len(counts) < MAX_CAUSES else OTHER_CAUSES
    counts[key] = counts.get(key, 0) + count


class Outcome(StrEnum):
    """How a request ended."""

    OK = "ok"
    UNAVAILABLE = "unavailable"  # a 503 that is part of the service's contract
    REFUSED = "refused"  # turned down at once, by its rules
    FAILED = "failed"  # lost, garbled, or answered with an unexpected status
    ABANDONED = "abandoned"  # no longer needed, and never answered


# Percentiles cover these. The others skip the server's work, so they would flatter it.
ANSWERED = (Outcome.OK, Outcome.UNAVAILABLE)


class Timings(Struct):
    """The times of some requests. All but `latency` cover only replies that reported their wait."""

    latency: Histogram = field(default_factory=Histogram)
    overhead: Histogram = field(default_factory=Histogram)
    injected_s: float = 0.0
    server_overhead_s: float = 0.0

    def merge(self, other: "Timings") -> None:
        self.latency.merge(other.latency)
        self.overhead.merge(other.overhead)
        self.injected_s += other.injected_s
        self.server_overhead_s += other.server_overhead_s


class RequestStats(Struct):
    """`Timings` by request name and outcome, and the number of `failures` by cause."""

    rows: dict[str, dict[Outcome, Timings]] = {}
    failures: dict[str, int] = {}

    def __iter__(self) -> Iterator[tuple[str, Outcome, Timings]]:
        for name, by_outcome in self.rows.items():
            for outcome in filter(by_outcome.__contains__, Outcome):
                yield name, outcome, by_outcome[outcome]

    def row(self, name: str, outcome: Outcome) -> Timings:
        by_outcome = self.rows.setdefault(name, {})
        return by_outcome.get(outcome) or by_outcome.setdefault(outcome, Timings())

    def record(self, name: str, outcome: Outcome, seconds: float) -> None:
        try:  # this runs for every request, so the usual case makes no call to `row`
            self.rows[name][outcome].latency.record(seconds)
        except KeyError:
            self.row(name, outcome).latency.record(seconds)

    def note_failure(self, cause: str, count: int = 1) -> None:
        add_cause(self.failures, cause, count)

    def count(self, *outcomes: Outcome, name: str | None = None) -> int:
        """The requests with any of `outcomes`, or all; only those of `name`, if given."""
        groups = self.rows.values() if name is None else [self.rows.get(name, {})]
        return sum(
            row.latency.count
            for by_outcome in groups
            for outcome, row in by_outcome.items()
            if outcome in outcomes or not outcomes
        )

    def answered(self, *names: str) -> Timings:
        """The merged times of the answered requests of `names`, or of all."""
        total = Timings()
        for name in names or self.rows:
            for outcome, row in self.rows.get(name, {}).items():
                if outcome in ANSWERED:
                    total.merge(row)
        return total

    def merge(self, other: "RequestStats") -> None:
        for name, outcome, row in other:
            self.row(name, outcome).merge(row)
        for cause, count in other.failures.items():
            self.note_failure(cause, count)
