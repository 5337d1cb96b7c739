"""A test's phases: the stretches between changes of settings, each with its own figures."""

from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypedDict

from sweep_core.stats.histogram import Histogram
from sweep_core.stats.recovery import FEWEST_SECONDS, Baseline, Recovery, Second
from sweep_core.stats.requests import ANSWERED, SHORTEST_RATE_S, Outcome, RequestStats

FIRST_LABEL = "start"
# A server's clock and a test's begin a little apart, so moments this close count as one.
SAME_MOMENT_S = 0.1
# The first second of a test has fewer replies than the rest, and so is no part of its baseline.
WARM_UP_S = 1
# A change is heard of after it is made. This many seconds can still be told apart by then.
SECONDS_KEPT = 60


class TimedChange(Protocol):
    """A step at `time_s`, or a ramp `over_s` from then. Its `str` is its label."""

    @property
    def time_s(self) -> float: ...

    @property
    def over_s(self) -> float: ...


class Phase(TypedDict):
    """The figures of the requests that ended between two changes. None is for one not measured.

    `recovery` is None for the first phase, with which the others are compared. `recovery_s` counts
    from `from_s`, and is 0 for a phase that was never degraded.
    """

    label: str
    from_s: float
    to_s: float
    is_ramp: bool
    requests: int
    served_per_second: float | None
    points_per_second: float | None
    error_rate: float | None
    p50_ms: float | None
    p99_ms: float | None
    recovery: Recovery | None
    recovery_s: float | None


class _Start(NamedTuple):
    time_s: float
    label: str
    is_ramp: bool


@dataclass
class _Latencies:
    """Those of the seconds from the one that ended at `first_s` to the one at `last_s`."""

    first_s: float
    last_s: float
    histogram: Histogram


class PhaseRecorder:
    """Takes a test's seconds. It keeps a histogram for each phase, and for the latest seconds."""

    def __init__(self) -> None:
        self._seconds: list[Second] = []
        self._latest = deque[_Latencies]()
        self._merged: list[_Latencies] = []

    def add(
        self,
        end_s: float,
        span_s: float,
        requests: RequestStats,
        latency: Histogram,
        changes: Sequence[TimedChange],
        points: float | None = None,
    ) -> None:
        """Add a second, given the changes known so far. Replies after the end have no `span_s`."""
        counts = requests.count(), requests.count(*ANSWERED), requests.count(Outcome.FAILED)
        self._seconds.append(Second(end_s, span_s, *counts, *_percentiles(latency), points))
        self._latest.append(_Latencies(end_s, end_s, latency))
        if len(self._latest) > SECONDS_KEPT:
            self._merge(self._latest.popleft(), _starts(changes))

    def phases(
        self, changes: Sequence[TimedChange], end_s: float, steady_from_s: float | None
    ) -> list[Phase]:
        """The phases up to `end_s`; none if nothing changed.

        Recovery is judged against the first phase from `steady_from_s`, when the load had built
        up. None leaves it unknown, as for a load that itself varies.
        """
        if not changes:
            return []
        first, *later = _starts(changes)
        starts = [first, *(each for each in later if each.time_s < end_s - SAME_MOMENT_S)]
        seconds: list[list[Second]] = [[] for _ in starts]
        for second in self._seconds:
            seconds[_phase_at(second.end_s, starts)].append(second)
        histograms = [Histogram() for _ in starts]
        for each in (*self._merged, *self._latest):
            histograms[_phase_at((each.first_s + each.last_s) / 2, starts)].merge(each.histogram)
        ends_s = [*(each.time_s for each in starts[1:]), end_s]
        phases = list(map(_phase, starts, ends_s, seconds, histograms))
        if steady_from_s is not None and not first.is_ramp:
            _judge(phases, seconds, steady_from_s)
        phases[0]["recovery"] = None
        return phases

    def _merge(self, second: _Latencies, starts: Sequence[_Start]) -> None:
        last = self._merged[-1] if self._merged else None
        if not last or _phase_at(last.last_s, starts) != _phase_at(second.last_s, starts):
            self._merged.append(last := _Latencies(second.first_s, second.last_s, Histogram()))
        last.last_s = second.last_s
        last.histogram.merge(second.histogram)


def overall_recovery(phases: Sequence[Phase]) -> tuple[Recovery | None, float | None]:
    """A whole test's verdict, and its longest time to recover once the settings stood still."""
    if not phases:
        return None, None
    if (last := phases[-1]["recovery"]) not in (Recovery.RECOVERED, Recovery.NEVER_DEGRADED):
        return last or Recovery.UNKNOWN, None
    recovered = [each for each in phases if each["recovery"] == Recovery.RECOVERED]
    times_s = [each["recovery_s"] or 0 for each in recovered if not each["is_ramp"]]
    return Recovery.RECOVERED if recovered else Recovery.NEVER_DEGRADED, max(times_s, default=0)


def _starts(changes: Sequence[TimedChange]) -> list[_Start]:
    """Where each phase begins: at zero, at each change, and at the end of each ramp."""
    ramps = [each for each in changes if each.over_s]
    begun = [(each.time_s, str(each), True) for each in changes]
    ended = [(each.time_s + each.over_s, f"after {each}", False) for each in ramps]
    moments: list[tuple[float, list[str], list[str]]] = [(0, [], [])]
    for time_s, label, is_a_change in sorted(begun + ended):
        if time_s - moments[-1][0] > SAME_MOMENT_S:
            moments.append((time_s, [], []))
        _, begun_here, ended_here = moments[-1]
        (begun_here if is_a_change else ended_here).append(label)
    return [
        _Start(
            round(time_s, 2),
            "; ".join(begun_here or ended_here) or FIRST_LABEL,
            any(0 <= time_s + SAME_MOMENT_S - each.time_s < each.over_s for each in ramps),
        )
        for time_s, begun_here, ended_here in moments
    ]


def _phase_at(end_s: float, starts: Sequence[_Start]) -> int:
    """The phase of the second that ends at `end_s`. One with a change in it goes to the later."""
    return max(bisect_right(starts, end_s - SAME_MOMENT_S, key=lambda each: each.time_s) - 1, 0)


def _percentiles(latency: Histogram) -> tuple[float | None, float | None]:
    return (latency.percentile_ms(50), latency.percentile_ms(99)) if latency.count else (None, None)


def _phase(start: _Start, end_s: float, seconds: Sequence[Second], latency: Histogram) -> Phase:
    timed = [each for each in seconds if each.span_s]
    span_s, ended = sum(each.span_s for each in timed), sum(each.ended for each in seconds)

    def rate(amounts: Sequence[float | None]) -> float | None:
        is_known = span_s >= SHORTEST_RATE_S and None not in amounts
        return round(sum(filter(None, amounts)) / span_s, 2) if is_known else None

    p50_ms, p99_ms = _percentiles(latency)
    return Phase(
        label=start.label,
        from_s=start.time_s,
        to_s=round(end_s, 2),
        is_ramp=start.is_ramp,
        requests=ended,
        served_per_second=rate([each.served for each in timed]),
        points_per_second=rate([each.points for each in timed]),
        error_rate=sum(each.failed for each in seconds) / ended if ended else None,
        p50_ms=p50_ms,
        p99_ms=p99_ms,
        recovery=Recovery.UNKNOWN,
        recovery_s=None,
    )


def _judge(phases: list[Phase], seconds: list[list[Second]], steady_from_s: float) -> None:
    """Fill in the recovery of each phase after the first, if that one is long enough."""
    first, *later = ([each for each in its if each.span_s >= SHORTEST_RATE_S] for its in seconds)
    steady = [each for each in first if each.end_s - each.span_s > steady_from_s - SAME_MOMENT_S]
    if len(steady) < FEWEST_SECONDS or not any(each.served for each in steady):
        return
    baseline, was_degraded = Baseline(steady), False
    for phase, its_seconds in zip(phases[1:], later, strict=True):
        verdict, phase["recovery_s"] = baseline.judge(its_seconds, phase["from_s"])
        is_back_at_once = was_degraded and verdict is Recovery.NEVER_DEGRADED
        phase["recovery"] = Recovery.RECOVERED if is_back_at_once else verdict
        if verdict is not Recovery.UNKNOWN:
            was_degraded = verdict is Recovery.NOT_RECOVERED
