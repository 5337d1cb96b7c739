"""Whether a test's seconds are back at its first phase's level, and since when.

Each signal, such as throughput, is a number for every second, signed so that more is worse. The
first phase gives its level and a tolerance for its noise. Seconds beyond the tolerance add up to
evidence of degradation, and seconds within it take evidence away, as in a CUSUM chart.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from itertools import groupby
from math import log, sqrt
from statistics import correlation, fmean, stdev
from typing import NamedTuple

# Fewer seconds than this show neither a level nor that it is kept.
FEWEST_SECONDS = 3
LONGEST_HOLD_S = 10
# Evidence is counted in tolerances. One second gives too little, so that a hiccup is no relapse.
_ENOUGH_EVIDENCE, _MOST_FROM_A_SECOND = 4, 3
# What goes wrong this soon after a change is no hiccup.
_FIRST_SECONDS = 2
# Chance gives a silence in which this many replies were due once in a thousand times.
_REPLIES_MISSED = 7
# A first phase is no level if its p50 climbs this steadily, and by this ratio.
_STEADY_CLIMB, _CLIMB_RATIO = 0.9, 1.5


class Recovery(StrEnum):
    NEVER_DEGRADED = "never degraded"
    RECOVERED = "recovered"
    NOT_RECOVERED = "not recovered"
    UNKNOWN = "unknown"  # too few seconds, or no steady first phase to compare with


class Second(NamedTuple):
    """The requests that ended in the `span_s` up to `end_s`, and the `points` won, if any are."""

    end_s: float
    span_s: float
    ended: int
    served: int
    failed: int
    p50_ms: float | None
    p99_ms: float | None
    points: float | None = None


# The index of a signal's last degraded second, and how many good ones must follow it.
_Degraded = tuple[int, float]


class _Signal:
    def __init__(
        self, read: Callable[[Second], float | None], level: float, tolerance: float
    ) -> None:
        self._read, self._level, self._tolerance = read, level, tolerance
        # By a phase's first second: an index at which a search had no evidence, and what it went
        # on to find. A long test is judged every second, and need not be searched again from there.
        self._searched: dict[Second, tuple[int, _Degraded | None]] = {}

    def last_degraded(self, seconds: Sequence[Second]) -> _Degraded | None:
        """Search a phase backwards. Between calls, only the end of its seconds may change."""
        if not seconds:
            return None
        known_at, known = self._searched.get(seconds[0], (-1, None))
        evidence, last, clear_at, found = 0.0, len(seconds) - 1, None, None
        for index in reversed(range(len(seconds))):
            excess = self._excess(seconds[index])
            evidence += excess if index < _FIRST_SECONDS else min(excess, _MOST_FROM_A_SECOND)
            if evidence <= 0:
                evidence, last, clear_at = 0, index - 1, clear_at or index
                if index == known_at:
                    found = known
                    break
            elif evidence > _ENOUGH_EVIDENCE:
                recent = seconds[max(last + 1 - LONGEST_HOLD_S, 0) : last + 1]
                found = last, _hold(list(map(self._excess, recent)))
                break
        if clear_at:
            self._searched[seconds[0]] = clear_at, found
        return found

    def _excess(self, second: Second) -> float:
        value = self._read(second)
        return 0 if value is None else (value - self._level) / self._tolerance - 1


class Baseline:
    """The level and noise of each signal in some steady seconds, at least `FEWEST_SECONDS`."""

    def __init__(self, seconds: Sequence[Second]) -> None:
        self._signals = list(_signals(seconds))
        # At a low rate the other signals miss a stall: no reply, no latency.
        by_chance_s = _REPLIES_MISSED / max(fmean(each.ended for each in seconds), 1e-9)
        longest_s = max((length for _, length in _silences(seconds)), default=0)
        self._stall_s = max(by_chance_s, 2 * longest_s + 1)

    def judge(self, seconds: Sequence[Second], start_s: float) -> tuple[Recovery, float | None]:
        """The verdict on a phase that began at `start_s`, and its time to recover."""
        found = [each for signal in self._signals if (each := signal.last_degraded(seconds))]
        stalls = (last for last, length in _silences(seconds) if length >= self._stall_s)
        found += [(last, FEWEST_SECONDS) for last in stalls]
        if not found:
            is_known = len(seconds) >= FEWEST_SECONDS and any(each.served for each in seconds)
            return (Recovery.NEVER_DEGRADED, 0) if is_known else (Recovery.UNKNOWN, None)
        if any(len(seconds) - 1 - last < hold for last, hold in found):
            return Recovery.NOT_RECOVERED, None
        return Recovery.RECOVERED, round(seconds[max(found)[0]].end_s - start_s, 1)


def is_a_level(seconds: Sequence[Second]) -> bool:
    """Whether these seconds can be a baseline: enough, served, and with no growing queue."""
    if len(seconds) < FEWEST_SECONDS or not any(each.served for each in seconds):
        return False
    p50s = [each.p50_ms + 5 for each in seconds if each.p50_ms is not None]
    has_climbed = len(p50s) >= FEWEST_SECONDS and p50s[-1] > _CLIMB_RATIO * p50s[0]
    return not (has_climbed and correlation(range(len(p50s)), p50s) > _STEADY_CLIMB)


def _silences(seconds: Sequence[Second]) -> Iterator[tuple[int, int]]:
    """The last index and the length of each row of seconds in which no request ended."""
    silent = [index for index, each in enumerate(seconds) if not each.ended]
    for _, row in groupby(enumerate(silent), lambda pair: pair[1] - pair[0]):
        indices = [index for _, index in row]
        yield indices[-1], len(indices)


def _signals(seconds: Sequence[Second]) -> Iterator[_Signal]:
    # A short phase may well look steadier than it is.
    caution = 1 + 2 / sqrt(len(seconds))
    ended, failed = sum(each.ended for each in seconds), sum(each.failed for each in seconds)
    # Rare errors may have missed the first phase by chance, so it is credited with two more.
    chance_of_errors = caution * sqrt((failed + 2) * len(seconds)) / max(ended, 1)
    # Each signal, with its least tolerance: as a share of its level, and in its own unit.
    signals: list[tuple[Callable[[Second], float | None], float, float]] = [
        (lambda each: -each.served / each.span_s, 0.05, 1),
        (lambda each: each.points and -each.points / each.span_s, 0.05, 1),
        (lambda each: each.failed / each.ended if each.ended else None, 0, chance_of_errors),
        # Latencies vary by ratios. The added milliseconds keep a quick server's jitter out.
        (lambda each: None if each.p50_ms is None else log(each.p50_ms + 5), 0, log(1.1)),
        (lambda each: None if each.p99_ms is None else log(each.p99_ms + 20), 0, log(1.25)),
    ]
    for read, share, least in signals:
        values = [value for each in seconds if (value := read(each)) is not None]
        if len(values) >= FEWEST_SECONDS:
            level = fmean(values)
            yield _Signal(read, level, max(caution * stdev(values), share * abs(level), least))


def _hold(recent: Sequence[float]) -> float:
    """The seconds that show a degradation to be over. A faint one has lulls, so it takes more."""
    first = next(index for index, excess in enumerate(recent) if excess > 0)
    strength = fmean(min(excess, _MOST_FROM_A_SECOND) for excess in recent[first:])
    needed = 1.5 * _ENOUGH_EVIDENCE
    return max(needed / max(strength, needed / LONGEST_HOLD_S), FEWEST_SECONDS)
