"""What a load test counted, in a form that travels between processes and adds up."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder, Encoder

from sweep_core.stats.histogram import Histogram
from sweep_core.wire import Endpoint


class Outcome(StrEnum):
    OK = "ok"
    UNAVAILABLE = "unavailable"  # the 503 that is part of the game
    REFUSED = "refused"  # no board, because of the cap
    FAILED = "failed"


# The outcomes that served the injected wait. The others would flatter a percentile.
ANSWERED = (Outcome.OK, Outcome.UNAVAILABLE)


class Row(Struct):
    """`overhead` and the two sums cover the replies that told their injected wait."""

    latency: Histogram = field(default_factory=Histogram)
    overhead: Histogram = field(default_factory=Histogram)
    injected_s: float = 0.0
    server_overhead_s: float = 0.0

    def merge(self, other: "Row") -> None:
        self.latency.merge(other.latency)
        self.overhead.merge(other.overhead)
        self.injected_s += other.injected_s
        self.server_overhead_s += other.server_overhead_s


class Tally(Struct):
    """`housekeeping` counts requests before and after the test, which are in no row."""

    rows: dict[Endpoint, dict[Outcome, Row]] = {}
    failures: dict[str, int] = {}
    send_delay: Histogram = field(default_factory=Histogram)
    unsent: int = 0
    housekeeping: int = 0
    boards: int = 0
    boards_with_points: int = 0
    score: float = 0.0

    def __iter__(self) -> Iterator[tuple[Endpoint, Outcome, Row]]:
        for endpoint in filter(self.rows.__contains__, Endpoint):
            for outcome in filter(self.rows[endpoint].__contains__, Outcome):
                yield endpoint, outcome, self.rows[endpoint][outcome]

    def row(self, endpoint: Endpoint, outcome: Outcome) -> Row:
        by_outcome = self.rows.setdefault(endpoint, {})
        return by_outcome.get(outcome) or by_outcome.setdefault(outcome, Row())

    def count(self, *outcomes: Outcome) -> int:
        return sum(row.latency.count for _, outcome, row in self if outcome in outcomes)

    def answered(self, only: Endpoint | None = None) -> Row:
        total = Row()
        for endpoint, outcome, row in self:
            if outcome in ANSWERED and only in (None, endpoint):
                total.merge(row)
        return total

    def note_failure(self, cause: str, count: int = 1) -> None:
        self.failures[cause] = self.failures.get(cause, 0) + count

    def merge(self, other: "Tally") -> None:
        for endpoint, outcome, row in other:
            self.row(endpoint, outcome).merge(row)
        for cause, count in other.failures.items():
            self.note_failure(cause, count)
        self.send_delay.merge(other.send_delay)
        self.unsent += other.unsent
        self.housekeeping += other.housekeeping
        self.boards += other.boards
        self.boards_with_points += other.boards_with_points
        self.score += other.score


class Report(Struct):
    """One second of one generator. `span_s` is 0 once the test is over and replies drain.

    `busy_s` is its CPU time, `cpu_s`, and the time that it spent waiting for a core.
    """

    worker: int
    second: int
    span_s: float
    cpu_s: float
    busy_s: float
    users: int
    target_rate: float
    is_last: bool
    tally: Tally


def _decode_histogram(_: type, encoded: Any) -> Histogram:
    return Histogram.decode(*encoded)


encode_report = Encoder(enc_hook=Histogram.encode).encode
decode_report = Decoder(Report, dec_hook=_decode_histogram).decode
