"""Means with their uncertainty, and the difference or the ratio between two of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import exp, hypot, inf, sqrt
from statistics import fmean, stdev

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A mean and its standard `error`, on `freedom` degrees of freedom; with none, unknown."""

    mean: float
    error: float = 0
    freedom: float = 0

    def margin(self, confidence: float = CONFIDENCE) -> float | None:
        """Half the width of Student's interval."""
        from scipy.special import stdtrit  # slow to import, and most commands never need it

        if not self.freedom:
            return None
        return float(stdtrit(self.freedom, (1 + confidence) / 2)) * self.error

    @property
    def interval(self) -> tuple[float, float] | None:
        margin = self.margin()
        return None if margin is None else (self.mean - margin, self.mean + margin)


@dataclass(frozen=True)
class Ranged:
    """A value with its 95% interval, which need not be symmetric; None if the noise is unknown."""

    mean: float
    interval: tuple[float, float] | None

    def times(self, factor: float) -> "Ranged":
        interval = self.interval and (factor * self.interval[0], factor * self.interval[1])
        return Ranged(factor * self.mean, interval)


def estimate(values: Sequence[float]) -> Estimate:
    if len(values) == 1:
        return Estimate(values[0])
    return Estimate(fmean(values), stdev(values) / sqrt(len(values)), len(values) - 1)


def difference(before: Estimate, after: Estimate) -> Estimate:
    """The change between two means, by Welch's method, which allows them unequal noise."""
    change, error = after.mean - before.mean, hypot(before.error, after.error)
    if not (before.freedom and after.freedom):
        return Estimate(change)
    if not error:
        return Estimate(change, 0, before.freedom + after.freedom)
    shares = sum((each.error / error) ** 4 / each.freedom for each in (before, after))
    return Estimate(change, error, 1 / shares if shares else inf)


def ratio(before: Mapping[int, float], after: Mapping[int, float]) -> Ranged:
    """The ratio of the means of two positive figures, each given by repeat.

    Trials of one repeat share a seed, so they are paired, and one with no partner is not used.
    The interval is Student's, on the logarithm by the delta method.
    """
    if not (repeats := before.keys() & after.keys()):
        return Ranged(fmean(after.values()) / fmean(before.values()), None)
    old, new = (fmean(side[repeat] for repeat in repeats) for side in (before, after))
    margin = estimate([after[each] / new - before[each] / old for each in repeats]).margin()
    return Ranged(1, None if margin is None else (exp(-margin), exp(margin))).times(new / old)
