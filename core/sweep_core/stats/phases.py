"""A test's phases: the stretches between changes of settings, each with its own figures."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, Protocol, Self, TypedDict

from sweep_core.stats.histogram import Histogram
from sweep_core.stats.recovery import Baseline, Recovery, Second, is_a_level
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
class _Totals:
    """The sums of the seconds from the one that ended at `first_s` to the one at `last_s`."""

    first_s: float
    last_s: float = 0
    span_s: float = 0
    ended: int = 0
    failed: int = 0
    served_in_span: int = 0
    points: float | None = None
    latency: Histogram = field(default_factory=Histogram)

    @classmethod
    def of(cls, second: Second, latency: Histogram) -> Self:
        end_s, span_s, ended, served, failed, *_, points = second
        return cls(end_s, end_s, span_s, ended, failed, served if span_s else 0, points, latency)

    def merge(self, later: "_Totals") -> None:
        self.last_s = later.last_s
        self.span_s += later.span_s
        self.ended += later.ended
        self.failed += later.failed
        self.served_in_span += later.served_in_span
        if later.points is not None:
            self.points = (self.points or 0) + later.points
        self.latency.merge(later.latency)


class PhaseRecorder:
    """Takes a test's seconds. It keeps a histogram for each phase, and for the latest seconds."""

    def __init__(self) -> None:
        self._seconds: list[Second] = []
        self._latest = deque[_Totals]()
        self._merged: list[_Totals] = []
        self._baselines: dict[tuple[int, float], Baseline | None] = {}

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
        second = Second(end_s, span_s, *counts, *_percentiles(latency), points)
        if span_s >= SHORTEST_RATE_S:
            self._seconds.append(second)
        self._latest.append(_Totals.of(second, latency))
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
        totals = [_Totals(each.time_s) for each in starts]
        for each in (*self._merged, *self._latest):
            totals[_phase_at((each.first_s + each.last_s) / 2, starts)].merge(each)
        ends_s = [*(each.time_s for each in starts[1:]), end_s]
        phases = list(map(_phase, starts, ends_s, totals))
        if len(starts) > 1 and steady_from_s is not None and not first.is_ramp:
            before, *after = _by_phase(self._seconds, starts)
            if baseline := self._baseline(before, steady_from_s):
                _judge(phases, baseline, after)
        phases[0]["recovery"] = None
        return phases

    def _baseline(self, first: list[Second], steady_from_s: float) -> Baseline | None:
        """The level of the first phase, if it has one. It is kept until that phase changes."""
        if (key := (len(first), steady_from_s)) not in self._baselines:
            from_s = steady_from_s - SAME_MOMENT_S
            steady = [each for each in first if each.end_s - each.span_s > from_s]
            self._baselines = {key: Baseline(steady) if is_a_level(steady) else None}
        return self._baselines[key]

    def _merge(self, second: _Totals, starts: Sequence[_Start]) -> None:
        last = self._merged[-1] if self._merged else None
        if not last or _phase_at(last.last_s, starts) != _phase_at(second.last_s, starts):
            self._merged.append(last := _Totals(second.first_s))
        last.merge(second)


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
    begun = [(each.time_s, each.time_s + each.over_s, str(each), "") for each in changes]
    ended = [
        (to_s, to_s, "", f"after {label}") for from_s, to_s, label, _ in begun if to_s > from_s
    ]
    starts, labels, ramps_end_s = [_Start(0, FIRST_LABEL, False)], list[str](), 0.0
    for time_s, to_s, label, fallback in sorted(begun + ended, key=lambda each: each[0]):
        if time_s - starts[-1].time_s > SAME_MOMENT_S:
            starts.append(_Start(round(time_s, 2), fallback, False))
            labels = []
        labels += [label] if label and label not in labels else []
        ramps_end_s = max(ramps_end_s, to_s)
        is_ramp = ramps_end_s - time_s > SAME_MOMENT_S
        starts[-1] = _Start(starts[-1].time_s, "; ".join(labels) or starts[-1].label, is_ramp)
    return starts


def _phase_at(end_s: float, starts: Sequence[_Start]) -> int:
    """The phase of the second that ends at `end_s`. One with a change in it goes to the later."""
    return max(bisect_right(starts, end_s - SAME_MOMENT_S, key=lambda each: each.time_s) - 1, 0)


def _by_phase(seconds: list[Second], starts: Sequence[_Start]) -> list[list[Second]]:
    """Divide the seconds as `_phase_at` does."""
    cuts = (
        bisect_left(seconds, start.time_s, key=lambda each: each.end_s - SAME_MOMENT_S)
        for start in starts[1:]
    )
    return [seconds[first:end] for first, end in pairwise([0, *cuts, len(seconds)])]


def _percentiles(latency: Histogram) -> tuple[float | None, float | None]:
    return (latency.percentile_ms(50), latency.percentile_ms(99)) if latency.count else (None, None)


def _phase(start: _Start, end_s: float, totals: _Totals) -> Phase:
    def rate(amount: float | None) -> float | None:
        is_too_short = totals.span_s < SHORTEST_RATE_S
        return None if amount is None or is_too_short else round(amount / totals.span_s, 2)

    p50_ms, p99_ms = _percentiles(totals.latency)
    return Phase(
        label=start.label,
        from_s=start.time_s,
        to_s=round(end_s, 2),
        is_ramp=start.is_ramp,
        requests=totals.ended,
        served_per_second=rate(totals.served_in_span),
        points_per_second=rate(totals.points),
        error_rate=totals.failed / totals.ended if totals.ended else None,
        p50_ms=p50_ms,
        p99_ms=p99_ms,
        recovery=Recovery.UNKNOWN,
        recovery_s=None,
    )


def _judge(phases: list[Phase], baseline: Baseline, later: list[list[Second]]) -> None:
    """Fill in the recovery of each phase after the first, from its seconds in `later`."""
    was_degraded = False
    for index, (phase, its_seconds) in enumerate(zip(phases[1:], later, strict=True)):
        verdict, phase["recovery_s"] = baseline.judge(its_seconds, phase["from_s"])
        if verdict is Recovery.NOT_RECOVERED and index + 1 < len(later):
            # It may end on too few good seconds, which the next phase then confirms.
            _, time_s = baseline.judge([*its_seconds, *later[index + 1]], phase["from_s"])
            if time_s and phase["from_s"] + time_s < its_seconds[-1].end_s - SHORTEST_RATE_S:
                verdict, phase["recovery_s"] = Recovery.RECOVERED, time_s
        is_back_at_once = was_degraded and verdict is Recovery.NEVER_DEGRADED
        phase["recovery"] = Recovery.RECOVERED if is_back_at_once else verdict
        if verdict is not Recovery.UNKNOWN:
            was_degraded = verdict is Recovery.NOT_RECOVERED
