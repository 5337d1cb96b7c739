"""An experiment's trials gathered by point, and the points strung along each axis."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from math import log2
from typing import NamedTuple

from sweep_lab.display.wording import counted, small_percent
from sweep_lab.experiments.design import Axis, Point, label_of, position_of
from sweep_lab.experiments.estimates import Estimate, estimate
from sweep_lab.experiments.store import Store, Trial
from sweep_lab.results.metrics import Metric
from sweep_lab.results.result import Row

# Past the knee, each doubling multiplies throughput by less than this.
WORTHWHILE_DOUBLING = 1.25
# Above this error rate a setting is failing, however quick it is: errors come back quickly.
MOST_ERRORS = 0.001


@dataclass
class Measured:
    """One point's trials."""

    point: Point
    prediction: Row | None
    sound: list[Trial] = field(default_factory=list)
    left_out: list[Trial] = field(default_factory=list)

    def estimate(self, key: str) -> Estimate | None:
        values = [v for trial in self.sound if (v := trial.result.figure(key)) is not None]
        return estimate(values) if values else None

    def mean(self, key: str) -> float | None:
        return found.mean if (found := self.estimate(key)) else None

    @property
    def limited_by(self) -> str | None:
        limits = Counter(trial.result.limited_by for trial in self.sound)
        return limits.most_common(1)[0][0] if limits else None

    @property
    def error_rate(self) -> float | None:
        """That of all its trials, sound or not; None if they made no request."""
        results = [trial.result for trial in (*self.sound, *self.left_out)]
        errors = sum(result.errors for result in results)
        requests = max(sum(result.requests for result in results), errors)
        return errors / requests if requests else None

    @property
    def failure(self) -> str | None:
        """Why it can neither be the best nor reach a target; None if it can."""
        if (self.error_rate or 0) > MOST_ERRORS:
            return f"{small_percent(self.error_rate)} of requests failed"
        if failed := sorted({t for trial in self.sound for t in trial.result.failed_thresholds}):
            return f"{' and '.join(failed)} failed"
        return f"{counted(len(self.left_out), 'trial')} ended badly" if self.left_out else None

    @property
    def played_as(self) -> list[str]:
        """The ways in which its trials chose to play."""
        return sorted({trial.result.played_as for trial in self.sound} - {""})

    @property
    def way(self) -> str:
        """How it played, without the tuning, which follows nearly every change of a setting."""
        return " or ".join(sorted({re.sub(r" \(.*\)", "", each) for each in self.played_as}))


def best_of(points: list[Measured], metric: Metric) -> Measured | None:
    """The point with the best mean among those that are not failing."""
    means = [(p, mean) for p in points if (mean := p.mean(metric.key)) is not None]
    eligible = [(point, metric.merit(mean)) for point, mean in means if not point.failure]
    return max(eligible, key=lambda pair: pair[1])[0] if eligible else None


def by_point(store: Store) -> list[Measured]:
    points = [
        Measured(each, store.predictions.get(n)) for n, each in enumerate(store.design.points)
    ]
    for _, trial in sorted(store.trials.items()):
        measured = points[trial.point]
        (measured.left_out if trial.problems else measured.sound).append(trial)
    return points


class Mark(NamedTuple):
    """One point on a curve."""

    position: float
    level: str
    value: Estimate
    measured: Measured


@dataclass(frozen=True)
class Curve:
    """A metric along one axis, in order of position. `given` names the other axes' levels.

    A cross-section runs over levels without an order, which are the lines along another axis.
    `own` is the level at which other sweeps hold the axis.
    """

    metric: Metric
    axis: Axis
    given: str
    marks: list[Mark]
    is_a_cross_section: bool = False
    own: str | None = None

    @property
    def changes_of_way(self) -> list[Mark]:
        """The marks that played in another way than the one before, though not told to."""
        if "strategy" in self.axis.name.split("+"):
            return []
        known = [mark for mark in self.marks if mark.measured.way]
        return [new for old, new in pairwise(known) if new.measured.way != old.measured.way]

    @property
    def can_have_a_knee(self) -> bool:
        is_ordered = bool(self.axis.positions) and len(self.marks) > 1
        return is_ordered and self.axis.is_scaling and self.metric.higher_is_better

    @property
    def knee(self) -> Mark | None:
        """The first level past which growing no longer pays; None if it pays up to the last."""
        if not self.can_have_a_knee:
            return None
        for index, mark in enumerate(self.marks[:-1]):
            if mark.value.mean > 0 and all(
                later.value.mean / mark.value.mean
                < WORTHWHILE_DOUBLING ** log2(later.position / mark.position)
                for later in self.marks[index + 1 :]
            ):
                return mark
        return None

    def reaches(self, mark: Mark, target: float) -> bool:
        return self.metric.merit(mark.value.mean - target) >= 0

    def crossings(self, target: float) -> Iterator[tuple[Mark, Mark, float]]:
        """Each pair of neighbours with the target between them, and where it is reached."""
        for left, right in pairwise(self.marks):
            start, end, goal = left.value.mean, right.value.mean, target
            if self.reaches(left, target) == self.reaches(right, target):
                continue
            if self.axis.is_latency and self.metric.higher_is_better and min(start, end) > 0:
                # A wait adds to the time of a point, so that time is what runs straight.
                start, end, goal = 1 / start, 1 / end, 1 / goal
            share = (goal - start) / (end - start)
            yield left, right, left.position + share * (right.position - left.position)


def families(store: Store, points: list[Measured], metric: Metric) -> Iterator[list[Curve]]:
    """For each axis that has more than one level, its curves: one for each choice of the others."""
    held = store.design.held
    for sweep in store.design.sweeps:
        grid = list(product(*(range(len(axis.levels)) for axis in sweep.axes)))
        has_an_ordered_axis = any(len(axis.positions or []) > 1 for axis in sweep.axes)
        for along, axis in enumerate(sweep.axes):
            marks: defaultdict[str, list[Mark]] = defaultdict(list)
            for indices, number in zip(grid, sweep.points, strict=True):
                levels = {a.name: a.levels[i] for a, i in zip(sweep.axes, indices, strict=True)}
                level, measured = levels.pop(axis.name), points[number]
                position = axis.positions[indices[along]] if axis.positions else indices[along]
                if value := measured.estimate(metric.key):
                    marks[label_of(levels)].append(Mark(position, level, value, measured))
            if marks and len(axis.levels) > 1:
                across, own = has_an_ordered_axis and not axis.positions, held.get(axis.name)
                yield [
                    _with_own_level(Curve(metric, axis, given, sorted(each), across, own), points)
                    for given, each in marks.items()
                ]


def _with_own_level(curve: Curve, points: list[Measured]) -> Curve:
    """Put the user's own level on an ordered axis, with its mark if another sweep measured it."""
    axis, own = curve.axis, curve.own
    position = position_of(axis.name, own) if own else None
    if not (own and axis.positions) or position is None or position in axis.positions:
        return curve
    settings = curve.marks[0].measured.point.settings | {axis.name: own}
    found = [
        Mark(position, own, value, point)
        for point in points
        if point.point.settings == settings and (value := point.estimate(curve.metric.key))
    ]
    axis = Axis(axis.name, [*axis.levels, own], [*axis.positions, position])
    return replace(curve, axis=axis, marks=sorted([*curve.marks, *found]))
