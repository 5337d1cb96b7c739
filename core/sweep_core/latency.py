"""The distributions that an injected wait is drawn from, and how each is typed."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, groupby, pairwise
from math import erfc, exp, floor, log, log1p, pi, sqrt
from random import Random
from statistics import NormalDist, fmean
from typing import Self

from sweep_core.errors import InputError

MAX_LATENCY_MS = 600_000
MAX_PERCENTILES = 32
MAX_SAMPLES = 10**12 - 1
# Samples closer than this ratio are kept as their mean, so that any number has a short text.
SAMPLE_RESOLUTION = 1.01

_NORMAL = NormalDist()
_LEAST_MS = 0.001
_LOG_MAX_S = log(MAX_LATENCY_MS / 1000)
# Normal scores beyond this have no weight that a float could show.
_WIDEST_SCORE = 8
_BLEND_PERCENTS = (0.1, 1, 5, 10, 25, 50, 75, 90, 95, 98, 99, 99.5, 99.9, 99.99)
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,9})?|\.[0-9]{1,9}"
_TIME = rf"({_NUMBER})\s*(ms|s)?"
_FORMS = "a latency is milliseconds, like 50, 20,50, p50=30,p99=400, exp:30 or @samples.csv"


class Latency(ABC):
    """The distribution of an endpoint's wait, in seconds. Its `str` is how it is typed.

    No wait is longer than `MAX_LATENCY_MS`, whatever the distribution.
    """

    def sample(self, rng: Random) -> float:
        """Draw one wait."""
        return self.quantile(rng.random())

    @property
    @abstractmethod
    def mean(self) -> float:
        """The mean wait."""

    @abstractmethod
    def quantile(self, share: float) -> float:
        """The wait that this share of all waits stays within: 0.5 gives the median."""

    @property
    def longest(self) -> float:
        """The wait to allow for. Only one in a million is longer."""
        return self.quantile(1 - 1e-6)

    @abstractmethod
    def scaled(self, factor: float) -> "Latency":
        """This distribution with every wait multiplied by `factor`."""


@dataclass(frozen=True)
class Uniform(Latency):
    low_ms: float
    high_ms: float

    def __str__(self) -> str:
        return ",".join(dict.fromkeys(map(decimal, (self.low_ms, self.high_ms))))

    def sample(self, rng: Random) -> float:
        # The default spares every request a call.
        return (self.low_ms + (self.high_ms - self.low_ms) * rng.random()) / 1000

    @property
    def mean(self) -> float:
        return (self.low_ms + self.high_ms) / 2000

    def quantile(self, share: float) -> float:
        return (self.low_ms + (self.high_ms - self.low_ms) * share) / 1000

    @property
    def longest(self) -> float:
        return self.high_ms / 1000

    def scaled(self, factor: float) -> Latency:
        return Uniform(_capped(self.low_ms * factor), _capped(self.high_ms * factor))


@dataclass(frozen=True)
class Exponential(Latency):
    mean_ms: float

    def __str__(self) -> str:
        return f"exp:{decimal(self.mean_ms)}"

    @property
    def mean(self) -> float:
        return self.mean_ms * (1 - exp(-MAX_LATENCY_MS / (self.mean_ms or 1))) / 1000

    def quantile(self, share: float) -> float:
        ms = -self.mean_ms * log1p(-share) if share < 1 else MAX_LATENCY_MS
        return (ms if ms < MAX_LATENCY_MS else MAX_LATENCY_MS) / 1000

    def scaled(self, factor: float) -> Latency:
        return Exponential(self.mean_ms * factor) if factor else Uniform(0, 0)


@dataclass(frozen=True)
class Percentiles(Latency):
    """Log-normal from each percentile to the next. The outermost pieces also give the tails."""

    percents: tuple[float, ...]
    values_ms: tuple[float, ...]

    def __str__(self) -> str:
        pairs = zip(self.percents, self.values_ms, strict=True)
        return ",".join(f"p{decimal(percent)}={decimal(ms)}" for percent, ms in pairs)

    @cached_property
    def mean(self) -> float:
        joints, lines = self._pieces
        total = 0.0
        spans = pairwise([-_WIDEST_SCORE, *joints, _WIDEST_SCORE])
        for (low, high), (intercept, slope) in zip(spans, lines, strict=True):
            # From this score on, the piece is cut off at the longest wait.
            cut = min(max((_LOG_MAX_S - intercept) / slope, low), high) if slope else high
            total += self._part_of_mean(cut, slope) - self._part_of_mean(low, slope)
            total += MAX_LATENCY_MS / 1000 * (_NORMAL.cdf(high) - _NORMAL.cdf(cut))
        return total

    def sample(self, rng: Random) -> float:
        return self._at_score(_NORMAL.inv_cdf(rng.random() or 0.5))

    def quantile(self, share: float) -> float:
        if 0 < share < 1:
            return self._at_score(_NORMAL.inv_cdf(share))
        return self._at_score(_WIDEST_SCORE if share else -_WIDEST_SCORE)

    def scaled(self, factor: float) -> Latency:
        if not factor:
            return Uniform(0, 0)
        return Percentiles(self.percents, tuple(ms * factor for ms in self.values_ms))

    def _part_of_mean(self, score: float, slope: float) -> float:
        """What the waits below `score` add to the mean of a log-normal with this slope there."""
        # Written with Mills's ratio, since the usual form overflows for a steep piece.
        t = slope - score
        ratio = sqrt(pi / 2) * erfc(t / sqrt(2)) * exp(t * t / 2) if t < 30 else t / (t * t + 1)
        return self._at_score(score) * _NORMAL.pdf(score) * ratio

    def _at_score(self, score: float) -> float:
        joints, lines = self._pieces
        intercept, slope = lines[bisect_right(joints, score)]
        log_s = intercept + slope * score
        return exp(log_s) if log_s < _LOG_MAX_S else MAX_LATENCY_MS / 1000

    @cached_property
    def _pieces(self) -> tuple[list[float], list[tuple[float, float]]]:
        """The normal scores at which pieces meet, and each one's line from score to log-seconds."""
        scores = [_NORMAL.inv_cdf(percent / 100) for percent in self.percents]
        points = zip(scores, (log(ms / 1000) for ms in self.values_ms), strict=True)
        lines = []
        for (x0, y0), (x1, y1) in pairwise(points):
            slope = (y1 - y0) / (x1 - x0)
            lines.append((y0 - slope * x0, slope))
        return scores[1:-1], lines


@dataclass(frozen=True)
class Samples(Latency):
    """Measured waits, in rising order, each drawn as often as it was seen."""

    values_ms: tuple[float, ...]
    counts: tuple[int, ...]

    @classmethod
    def of(cls, counts_by_ms: Mapping[float, int]) -> Self:
        """Keep the samples, merging those that differ by less than `SAMPLE_RESOLUTION`."""

        def step_of(ms: float) -> int:
            return floor(log(max(ms, _LEAST_MS / 2), SAMPLE_RESOLUTION))

        values_ms, counts = [], []
        for _, group in groupby(sorted(counts_by_ms), step_of):
            near = list(group)
            weights = [counts_by_ms[ms] for ms in near]
            mean_ms = round(fmean(near, weights), 3)
            # Within its step and at the precision of its text, so that the text reads back alike.
            values_ms.append(round(mean_ms if step_of(mean_ms) == step_of(near[0]) else near[0], 6))
            counts.append(sum(weights))
        return cls(tuple(values_ms), tuple(counts))

    def __str__(self) -> str:
        return self._text

    @cached_property
    def mean(self) -> float:
        return fmean(self.values_ms, self.counts) / 1000

    def quantile(self, share: float) -> float:
        return self.values_ms[bisect_right(self._shares_before, share)] / 1000

    def scaled(self, factor: float) -> Latency:
        return Samples(tuple(_capped(ms * factor) for ms in self.values_ms), self.counts)

    @cached_property
    def _text(self) -> str:
        """Kept, because a ramp writes out every setting at each of its steps."""
        pairs = zip(self.values_ms, self.counts, strict=True)
        return "samples:" + ",".join(decimal(ms) + f"*{n}" * (n > 1) for ms, n in pairs)

    @cached_property
    def _shares_before(self) -> list[float]:
        """The share of the samples below each value but the first."""
        *before, total = accumulate(self.counts)
        return [count / total for count in before]


def blend(start: Latency, end: Latency, progress: float) -> Latency:
    """The latency part of the way along a ramp: each percentile moves in a straight line.

    Between two of different forms, it is the `Percentiles` through fourteen such percentiles.
    """

    def between(first: float, last: float) -> float:
        return first + (last - first) * progress

    if isinstance(start, Uniform) and isinstance(end, Uniform):
        return Uniform(between(start.low_ms, end.low_ms), between(start.high_ms, end.high_ms))
    if isinstance(start, Exponential) and isinstance(end, Exponential):
        return Exponential(between(start.mean_ms, end.mean_ms))
    if isinstance(start, Samples) and isinstance(end, Samples) and start.counts == end.counts:
        return Samples(tuple(map(between, start.values_ms, end.values_ms)), end.counts)
    if not (start.mean and end.mean):
        return end.scaled(progress) if end.mean else start.scaled(1 - progress)
    percents: tuple[float, ...] = _BLEND_PERCENTS
    if isinstance(start, Percentiles) and isinstance(end, Percentiles):
        named = tuple(sorted({*start.percents, *end.percents}))
        percents = named if len(named) <= MAX_PERCENTILES else percents
    waits_s = (between(start.quantile(p / 100), end.quantile(p / 100)) for p in percents)
    return Percentiles(percents, tuple(max(1000 * s, _LEAST_MS) for s in waits_s))


def decimal(number: float) -> str:
    """A number to six places, with no exponent and no trailing zeros."""
    return f"{number:.6f}".rstrip("0").rstrip(".")


@lru_cache(maxsize=256)  # a ramp reads every setting again at each of its steps
def parse_latency(text: str) -> Latency:
    """Read a latency in any form but `@FILE`, which only `parse_settings` reads."""
    typed = text.strip().lower()
    if typed.startswith("@"):
        raise InputError("a file cannot be named here; give its samples as samples:12,30*4,250")
    if match := re.fullmatch(rf"exp(?:onential)?\s*[:=]\s*{_TIME}", typed):
        return Exponential(_milliseconds(*match.groups())).scaled(1)
    if match := re.match(r"samples\s*:", typed):
        return _parse_samples(typed[match.end() :])
    return _parse_percentiles(typed) if typed.startswith("p") else _parse_range(typed)


def _parse_range(typed: str) -> Uniform:
    if not (match := re.fullmatch(rf"{_TIME}(?:\s*[,\u2013-]\s*{_TIME})?", typed)):
        raise InputError(_FORMS)
    low, low_unit, high, high_unit = match.groups()
    if high is None:
        high, high_unit = low, low_unit
    elif re.fullmatch(r"0[0-9]+", high):
        raise InputError("a comma parts the two ends of a range; write 1000, not 1,000")
    ends = _milliseconds(low, low_unit or high_unit), _milliseconds(high, high_unit or low_unit)
    if ends[0] > ends[1]:
        raise InputError("the low end of a latency comes first")
    return Uniform(*ends)


def _parse_percentiles(typed: str) -> Percentiles:
    points: dict[float, float] = {}
    for part in re.split(r"[,;\s](?=p)", typed.rstrip(",;"), maxsplit=MAX_PERCENTILES - 1):
        if not (match := re.fullmatch(rf"p({_NUMBER})\s*[=:]\s*{_TIME}[,;\s]*", part)):
            raise InputError(f"write up to {MAX_PERCENTILES} percentiles like p50=30,p99=400")
        percent, ms = round(float(match[1]), 6), _milliseconds(match[2], match[3])
        if not 0 < percent < 100:
            raise InputError(f"p{match[1]} is not between p0 and p100; the next to p99 is p99.9")
        if percent in points:
            raise InputError(f"p{match[1]} is given twice")
        if ms < _LEAST_MS:
            raise InputError(f"p{match[1]} is at least {_LEAST_MS} ms")
        points[percent] = ms
    if len(points) < 2:
        raise InputError("give at least two percentiles, like p50=30,p99=400")
    for low, high in pairwise(percents := sorted(points)):
        if points[low] > points[high]:
            raise InputError(f"p{decimal(high)} cannot be below p{decimal(low)}")
    return Percentiles(tuple(percents), tuple(points[percent] for percent in percents))


def _parse_samples(typed: str) -> Samples:
    counts: Counter[float] = Counter()
    for part in typed.split(","):
        if not (match := re.fullmatch(rf"{_TIME}\s*(?:\*\s*([1-9][0-9]{{0,11}}))?", part.strip())):
            raise InputError(f"{part[:20]!r} is not a sample; write them like samples:12,30*4,250")
        counts[_milliseconds(match[1], match[2])] += int(match[3] or 1)
    if counts.total() > MAX_SAMPLES:
        raise InputError(f"there are at most {MAX_SAMPLES:,} samples")
    return Samples.of(counts)


def _milliseconds(number: str, unit: str | None) -> float:
    if (ms := round(float(number) * (1000 if unit == "s" else 1), 6)) > MAX_LATENCY_MS:
        raise InputError(f"a latency is at most {MAX_LATENCY_MS} ms")
    return ms


def _capped(ms: float) -> float:
    return min(ms, MAX_LATENCY_MS)
