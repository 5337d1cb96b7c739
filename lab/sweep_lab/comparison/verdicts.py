"""Whether one figure changed by more than its noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from sweep_core.stats.intervals import wilson_interval
from sweep_lab.comparison.sides import Group
from sweep_lab.experiments.estimates import Estimate, difference, estimate
from sweep_lab.results.metrics import Metric
from sweep_lab.results.result import Measurement

ERROR_RATE = "error_rate"
ERROR_RATE_TOLERANCE = 0.001
MOST_STRETCHES = 8
# A score that fell by a third, or a latency that rose by half, does not pass for lack of proof.
SUSPICIOUS_LOSS = 1 / 3


class Verdict(StrEnum):
    WORSE = "worse"
    BETTER = "better"
    TOLERATED = "within tolerance"  # beyond noise, but small
    SAME = "same"  # within noise, which is too small to hide a regression
    UNCLEAR = "unclear"  # within noise, which could hide one
    SUSPECT = "suspect"  # a great loss, within noise that is greater still
    UNKNOWN = "unknown"  # there is no measure of noise

    @property
    def fails(self) -> bool:
        """Whether a gated figure with this verdict keeps a comparison from passing."""
        return self in (Verdict.WORSE, Verdict.SUSPECT, Verdict.UNKNOWN)


@dataclass(frozen=True)
class FigureChange:
    """One figure of one setting. `interval` is of candidate less baseline, in its own unit."""

    setting: str
    metric: str
    gated: bool
    runs: tuple[int, int]
    baseline: float | None
    candidate: float | None
    interval: tuple[float, float] | None
    verdict: Verdict


class _Reading(NamedTuple):
    """A group's figure. `unsteady` is the part that a single run's steady seconds do not show."""

    value: Estimate | None
    unsteady: float = 0


def judge(
    before: Group, after: Group, metric: Metric, confidence: float, tolerance: float, gated: bool
) -> FigureChange:
    (old, old_unsteady), (new, new_unsteady) = _read(before, metric), _read(after, metric)
    runs = len(before.sound), len(after.sound)
    means = old.mean if old else None, new.mean if new else None
    known = after.label, metric.key, gated, runs, *means
    if not (old and new) or (margin := difference(old, new).margin(confidence)) is None:
        return FigureChange(*known, None, Verdict.UNKNOWN)
    margin += abs(old.mean) * (metric.drift if 1 in runs else metric.resolution)
    margin += abs(new_unsteady - old_unsteady)
    change, allowed = new.mean - old.mean, max(tolerance * abs(old.mean), metric.least_change)
    loss = -metric.merit(change)
    if max(allowed, SUSPICIOUS_LOSS * max(abs(old.mean), abs(new.mean))) < loss <= margin:
        verdict = Verdict.SUSPECT
    elif abs(loss) <= margin:
        verdict = Verdict.UNCLEAR if loss + margin > allowed else Verdict.SAME
    elif abs(loss) <= allowed:
        verdict = Verdict.TOLERATED
    else:
        verdict = Verdict.WORSE if loss > 0 else Verdict.BETTER
    return FigureChange(*known, (change - margin, change + margin), verdict)


def judge_errors(before: Group, after: Group, gated: bool) -> Iterator[FigureChange]:
    """Compare error rates, if any request failed: by difference, as the usual baseline is 0."""
    (old, old_low, old_high), (new, new_low, new_high) = _error_rate(before), _error_rate(after)
    if not (old or new):
        return
    low, high = new_low - old_high, new_high - old_low
    if low <= 0 <= high:
        verdict = Verdict.UNCLEAR if high > ERROR_RATE_TOLERANCE else Verdict.SAME
    elif abs(new - old) <= ERROR_RATE_TOLERANCE:
        verdict = Verdict.TOLERATED
    else:
        verdict = Verdict.WORSE if new > old else Verdict.BETTER
    runs = len(before.sound), len(after.sound)
    yield FigureChange(after.label, ERROR_RATE, gated, runs, old, new, (low, high), verdict)


def _error_rate(group: Group) -> tuple[float, float, float]:
    errors = sum(result.errors for result in group.sound)
    requests = max(sum(result.requests for result in group.sound), errors, 1)
    return errors / requests, *wilson_interval(errors, requests)


def _read(group: Group, metric: Metric) -> _Reading:
    found = [
        (value, each) for each in group.sound if (value := each.figure(metric.key)) is not None
    ]
    if len(found) == 1:
        return _from_one_run(*found[0], metric)
    return _Reading(estimate([value for value, _ in found]) if found else None)


def _from_one_run(value: float, result: Measurement, metric: Metric) -> _Reading:
    """Estimate noise by batch means: between long stretches, as neighbouring seconds are alike."""
    if (error := result.standard_error(metric.key)) is not None:
        return _Reading(Estimate(value, error, inf))
    end_s = result.planned_duration_s or result.duration_s
    # Not the first second, nor the last row's sliver of one, in which a rate means nothing.
    steady = [
        row[metric.key]
        for before, row in pairwise(result.timeline)
        if before["t_s"] > 0.5 and before["t_s"] + 0.75 < row["t_s"] < end_s + 0.2
    ]
    if len(seconds := [each for each in steady if each is not None]) < 2:
        return _Reading(Estimate(value))
    stretches = np.array_split(seconds, min(len(seconds), MOST_STRETCHES))
    within = estimate([float(stretch.mean()) for stretch in stretches])
    return _Reading(Estimate(value, within.error, within.freedom), value - within.mean)
