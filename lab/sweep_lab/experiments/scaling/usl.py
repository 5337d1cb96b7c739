"""Fits Gunther's Universal Scalability Law to rates by the number of workers.

    rate(N) = rate(1) * N / (1 + contention * (N - 1) + coherence * N * (N - 1))

The fit is by least squares on logarithms, since noise grows with the rate. Each repeat has a level
of its own, as its seed gives it more or less work at every size. Intervals are by profile
likelihood, which stays right when a coefficient lies at its bound of zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep_lab.experiments.estimates import CONFIDENCE, Ranged

# Any curve of three coefficients passes through three points.
FEWEST_SIZES = 4

_Floats = NDArray[np.float64]
_UPPER_BOUNDS = np.array([1.0, 10.0])
_RAYS, _HALVINGS = 240, 24
_MISFIT_CHANCE, _MISFIT_SHARE = 0.01, 0.05
_CURVE_POINTS = 33


class RateSample(NamedTuple):
    workers: int
    repeat: int
    rate: float


class NoFitError(Exception):
    """The law cannot be fitted, for the reason in its message."""


@dataclass(frozen=True)
class UslFit:
    """The law's coefficients, with 95% intervals.

    Attributes:
        sizes: The numbers of workers that it was fitted to.
        contention: The share of the work that workers do one at a time.
        coherence: The cost of each pair of workers, which makes the rate fall again.
        peak_workers: Where the rate is highest; None unless coherence is clearly above zero.
        curve: The rate by the number of workers, from the least of `sizes` to the greatest.
    """

    sizes: list[int]
    contention: Ranged
    coherence: Ranged
    peak_workers: Ranged | None
    curve: list[tuple[float, Ranged]]


def fit_usl(samples: Sequence[RateSample]) -> UslFit:
    """Fit the law, or raise `NoFitError` if the samples are too few or do not follow it."""
    from scipy.optimize import least_squares  # slow to import
    from scipy.special import stdtrit

    sizes = sorted({each.workers for each in samples})
    if len(sizes) < FEWEST_SIZES:
        raise NoFitError(f"it needs {FEWEST_SIZES} numbers of workers, and has {len(sizes)}")
    model = _Model(samples)
    if model.freedom < 1:
        raise NoFitError("too few trials share a repeat to measure their noise")
    solved = least_squares(
        model.residuals, [0.05, 0.001], bounds=(0, _UPPER_BOUNDS), method="dogbox", x_scale="jac"
    )
    best, squares = solved.x, float(model.squares(solved.x))
    model.check_fit(best)
    slack = stdtrit(model.freedom, (1 + CONFIDENCE) / 2) ** 2 * squares / model.freedom
    # The best coefficients, then those at the edge of what the samples allow.
    found = np.vstack([best, _edge(model, best, solved.jac, squares + slack, slack)])
    contention, coherence = found.T
    if (np.ptp(found, axis=0) >= _UPPER_BOUNDS).any():
        raise NoFitError("the rates are so noisy that any coefficient would fit them")
    has_a_peak = coherence.min() > 1e-9  # less is rounding
    peaks = np.sqrt((1 - contention) / coherence).clip(1) if has_a_peak else None

    workers = np.linspace(sizes[0], sizes[-1], _CURVE_POINTS)
    logs = model.level(found)[:, None] + _log_speed_up(found, workers)
    # The level's own error is independent of the shape's.
    level_margin = sqrt(slack / len(samples))
    below = np.hypot(logs[0] - logs.min(0), level_margin)
    above = np.hypot(logs.max(0) - logs[0], level_margin)
    rates = np.exp([logs[0], logs[0] - below, logs[0] + above]).T.tolist()
    return UslFit(
        sizes,
        _ranged(contention),
        _ranged(coherence),
        None if peaks is None else _ranged(peaks),
        [(n, Ranged(r, (lo, hi))) for n, (r, lo, hi) in zip(workers.tolist(), rates, strict=True)],
    )


def _ranged(values: _Floats) -> Ranged:
    return Ranged(float(values[0]), (float(values.min()), float(values.max())))


def _log_speed_up(coefficients: _Floats, workers: _Floats) -> _Floats:
    """By the number of workers, for one pair of coefficients or for each row of several."""
    costs = np.array([workers - 1, workers * (workers - 1)])
    return np.log(workers) - np.log1p(coefficients @ costs)


def _indicators(values: _Floats) -> _Floats:
    """A column for each distinct value, with a one in the rows that have it."""
    return np.equal.outer(values, np.unique(values)).astype(np.float64)


class _Model:
    """The samples, and how far they lie from the law once each repeat has its level."""

    def __init__(self, samples: Sequence[RateSample]) -> None:
        self._workers, repeats, rates = np.array(samples, dtype=np.float64).T
        self._logs, self._repeats = np.log(rates), _indicators(repeats)
        self.freedom = len(samples) - self._repeats.shape[1] - 2

    def _levels(self, coefficients: _Floats) -> _Floats:
        return np.asarray(self._logs - _log_speed_up(coefficients, self._workers))

    def level(self, coefficients: _Floats) -> _Floats:
        """The log of one worker's rate."""
        return np.asarray(self._levels(coefficients).mean(-1))

    def residuals(self, coefficients: _Floats) -> _Floats:
        levels = self._levels(coefficients)
        by_repeat: _Floats = levels @ self._repeats / self._repeats.sum(0)
        return np.asarray(levels - by_repeat @ self._repeats.T)

    def squares(self, coefficients: _Floats) -> _Floats:
        return np.asarray((self.residuals(coefficients) ** 2).sum(-1))

    def check_fit(self, coefficients: _Floats) -> None:
        """Raise if the law misses some size by much, and by more than any known noise (F-test)."""
        from scipy.special import fdtrc

        sizes, residuals = _indicators(self._workers), self.residuals(coefficients)
        misses = np.abs(np.expm1(-residuals @ sizes / sizes.sum(0)))
        free = np.hstack([sizes, self._repeats])  # a model in which each size has any rate
        effects, _, rank, _ = np.linalg.lstsq(free, residuals)
        noise, noise_freedom = ((residuals - free @ effects) ** 2).sum(), len(residuals) - rank
        if misses.max() <= _MISFIT_SHARE:
            return
        if noise_freedom and (misfit_freedom := self.freedom - noise_freedom) > 0:
            misfit = ((residuals**2).sum() - noise) / misfit_freedom
            ratio = misfit / (noise / noise_freedom) if noise else inf
            if fdtrc(misfit_freedom, noise_freedom, ratio) >= _MISFIT_CHANCE:
                return
        worst = np.unique(self._workers)[misses.argmax()]
        raise NoFitError(
            f"the rates do not follow it: its best curve is {misses.max():.0%} off at "
            f"{worst:g} worker{'s' * int(worst > 1)}"
        )


def _edge(model: _Model, best: _Floats, jacobian: _Floats, most: float, slack: float) -> _Floats:
    """Points around the region in which the sum of squares is at most `most`.

    Each is found by halving along a ray from `best`. A ray that meets a bound slides along it.
    """
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    # Scaled so that the region, which is long and thin, is about a circle of radius one.
    _, stretches, axes = np.linalg.svd(jacobian, full_matrices=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    rays = sqrt(slack) * circle / np.maximum(stretches, 1e-9) @ axes

    def at(log_radii: _Floats) -> _Floats:
        return np.asarray((best + np.exp(log_radii)[:, None] * rays).clip(0, _UPPER_BOUNDS))

    inside, outside = np.full(_RAYS, -12.0), np.full(_RAYS, 12.0)
    for _ in range(_HALVINGS):
        is_inside = model.squares(at(middle := (inside + outside) / 2)) <= most
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    return at(inside)
