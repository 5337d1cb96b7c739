"""The figures of some requests, as the summary and the thresholds give them."""

from collections.abc import Iterable
from typing import Any

from sweep_core.stats.histogram import Histogram
from sweep_core.stats.requests import ANSWERED, Outcome, RequestStats, Timings
from sweep_lab.results.thresholds import LATENCY_KEYS, Threshold
from sweep_lab.workloads.load.handlers import queue_percentile_ms
from sweep_loadtest.engine.names import refers_to
from sweep_loadtest.engine.stats import LoadStats


def mean_ms(sum_s: float, timings: Timings) -> float | None:
    """A sum's mean over the replies that told their waits; None if none did."""
    return round(1000 * sum_s / timings.overhead.count, 3) if timings.overhead.count else None


def served_in(stats: LoadStats) -> int:
    """The answers that came while these requests were ending, a warm-up's among them."""
    return stats.requests.count(*ANSWERED) + sum(stats.warm_up_answers.values())


def times_of(timings: Timings, queued: Histogram) -> dict[str, Any]:
    found = timings.latency.summary()
    if told := timings.overhead.count:
        found["overhead_p99_ms"] = timings.overhead.percentile_ms(99)
        found["queue_p99_ms"] = queue_percentile_ms(queued, told, 99)
    return {
        **{key: found.get(key) for key in LATENCY_KEYS},
        "injected_ms": mean_ms(timings.injected_s, timings),
        "queue_ms": mean_ms(queued.total_s, timings),
    }


class Selection:
    """The requests that a threshold is about, which can be added up and taken away again.

    Attributes:
        answered: With those that timed out among their latencies, or a short timeout would hide
            the slowest from a limit.
        served: The answers, a warm-up's late ones too.
    """

    def __init__(self) -> None:
        self.requests = self.errors = self.refused = self.served = 0
        self.answered, self.queued = Timings(), Histogram()

    @classmethod
    def of(cls, stats: LoadStats, typed_name: str | None) -> "Selection":
        found = cls()
        for outcome, timings in _rows(stats.requests, typed_name):
            found.requests += (count := timings.latency.count)
            found.errors += count * (outcome is Outcome.FAILED)
            found.refused += count * (outcome is Outcome.REFUSED)
            if outcome in ANSWERED:
                found.answered.merge(timings)
                found.served += count
        for _, timings in _rows(stats.timed_out, typed_name):
            found.answered.latency.merge(timings.latency)
        for outcome, timings in _rows(stats.queued, typed_name):
            if outcome in ANSWERED:
                found.queued.merge(timings.latency)
        for name, count in stats.warm_up_answers.items():
            found.served += count * (typed_name is None or refers_to(typed_name, name))
        return found

    def add(self, other: "Selection", sign: int = 1) -> None:
        self.requests += sign * other.requests
        self.errors += sign * other.errors
        self.refused += sign * other.refused
        self.served += sign * other.served
        self.answered.latency.merge(other.answered.latency, sign)
        self.answered.overhead.merge(other.answered.overhead, sign)
        self.queued.merge(other.queued, sign)

    def figure(self, threshold: Threshold, span_s: float) -> float | None:
        """What `threshold` limits, if these requests took `span_s`; None if they do not show it."""
        latency = self.answered.latency
        if threshold.percentile:
            return latency.percentile_ms(threshold.percentile) if latency.count else None
        if threshold.is_a_latency:
            value: float | None = times_of(self.answered, self.queued)[threshold.key]
            return value
        return {
            "requests": self.requests,
            "errors": self.errors,
            "refused": self.refused,
            "error_rate": self.errors / self.requests if self.requests else None,
            "refused_rate": self.refused / self.requests if self.requests else None,
            "served_per_second": self.served / span_s if span_s else None,
        }[threshold.key]


def _rows(requests: RequestStats, typed_name: str | None) -> Iterable[tuple[Outcome, Timings]]:
    for name, by_outcome in requests.rows.items():
        if typed_name is None or refers_to(typed_name, name):
            yield from by_outcome.items()
