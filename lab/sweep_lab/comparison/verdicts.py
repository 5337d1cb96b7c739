"""Whether one figure changed by more than its noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from math import hypot, inf

import numpy as np

from sweep_core.intervals import wilson_interval
from sweep_lab.comparison.sides import Group, Sample
from sweep_lab.experiments.estimates import Estimate, difference, estimate
from sweep_lab.experiments.metrics import CAPACITY, Metric

ERROR_RATE = "error_rate"
ERROR_RATE_TOLERANCE = 0.001
MOST_STRETCHES = 8


class Verdict(StrEnum):
    WORSE = "worse"
    BETTER = "better"
    TOLERATED = "within tolerance"  # beyond noise, but small
    SAME = "same"  # within noise, which is too small to hide a regression
    UNCLEAR = "unclear"  # within noise, which could hide one
    UNKNOWN = "unknown"  # there is no measure of noise


@dataclass(frozen=True)
class Change:
    """`interval` is that of the candidate less the baseline, in the metric's own unit."""

    setting: str
    metric: str
    gated: bool
    runs: tuple[int, int]
    baseline: float | None
    candidate: float | None
    interval: tuple[float, float] | None
    verdict: Verdict


def judge(
    before: Group, after: Group, metric: Metric, confidence: float, tolerance: float, gated: bool
) -> Change:
    old, new = _estimate(before, metric), _estimate(after, metric)
    runs = len(before.sound), len(after.sound)
    means = old.mean if old else None, new.mean if new else None
    known = after.label, metric.key, gated, runs, *means
    if not (old and new) or (margin := difference(old, new).margin(confidence)) is None:
        return Change(*known, None, Verdict.UNKNOWN)
    margin += abs(old.mean) * (metric.drift if 1 in runs else metric.grain)
    change, allowed = new.mean - old.mean, max(tolerance * abs(old.mean), metric.least)
    loss = -change if metric.higher_is_better else change
    if abs(loss) <= margin:
        verdict = Verdict.UNCLEAR if loss + margin > allowed else Verdict.SAME
    elif abs(loss) <= allowed:
        verdict = Verdict.TOLERATED
    else:
        verdict = Verdict.WORSE if loss > 0 else Verdict.BETTER
    return Change(*known, (change - margin, change + margin), verdict)


def judge_errors(before: Group, after: Group, gated: bool) -> Iterator[Change]:
    """Nothing where no request failed. The usual baseline is zero, so no share of it would do."""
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
    yield Change(after.label, ERROR_RATE, gated, runs, old, new, (low, high), verdict)


def _error_rate(group: Group) -> tuple[float, float, float]:
    errors = sum(sample.summary["errors"] for sample in group.sound)
    requests = max(sum(sample.summary["requests"] for sample in group.sound), errors, 1)
    return errors / requests, *wilson_interval(errors, requests)


def _estimate(group: Group, metric: Metric) -> Estimate | None:
    samples = [sample for sample in group.sound if sample.summary[metric.key] is not None]
    if len(samples) == 1:
        return _from_one_run(samples[0], metric)
    return estimate([sample.summary[metric.key] for sample in samples]) if samples else None


def _from_one_run(sample: Sample, metric: Metric) -> Estimate:
    """Batch means: neighbouring seconds are alike, so the noise is that between long stretches."""
    value = sample.summary[metric.key]
    if metric is CAPACITY:
        return Estimate(value, 0, inf)  # a search has no seconds: its drift is all its noise
    end_s = sample.summary.get("planned_duration_s", sample.summary["duration_s"])
    steady = [row[metric.key] for row in sample.timeline if 1.5 < row["t_s"] < end_s + 0.5]
    if len(seconds := [each for each in steady if each is not None]) < 2:
        return Estimate(value)
    stretches = np.array_split(seconds, min(len(seconds), MOST_STRETCHES))
    within = estimate([float(stretch.mean()) for stretch in stretches])
    # What the steady seconds do not explain (the start, the end, one stall) is noise as well.
    return Estimate(value, hypot(within.error, value - within.mean), within.freedom)
