"""An experiment's trials gathered by point, and the points strung along each axis."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import log2
from typing import NamedTuple

from sweep_core.settings import Change
from sweep_lab.display.wording import counted, small_percent
from sweep_lab.experiments.axes import SCENARIO, Axis
from sweep_lab.experiments.design import Point, label_of
from sweep_lab.experiments.estimates import Estimate, estimate
from sweep_lab.experiments.store import Store, Trial
from sweep_lab.results.metrics import Metric
from sweep_lab.results.result import Measurement, Row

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

    def by_repeat(self, key: str) -> dict[int, float]:
        """A figure of each sound trial that has it."""
        return {t.repeat: value for t in self.sound if (value := t.result.figure(key)) is not None}

    def estimate(self, key: str) -> Estimate | None:
        return estimate(values) if (values := list(self.by_repeat(key).values())) else None

    def mean(self, key: str) -> float | None:
        return found.mean if (found := self.estimate(key)) else None

    @property
    def changes(self) -> Sequence[Change]:
        """Those that the server's settings had in its first sound trial."""
        return self.sound[0].result.changes if self.sound else ()

    @property
    def limited_by(self) -> str | None:
        limits = Counter(trial.result.limited_by for trial in self.sound)
        return limits.most_common(1)[0][0] if limits else None

    @property
    def error_rate(self) -> float | None:
        """That of all its trials, sound or not; None if they made no request."""
        return self._share_of_requests(lambda result: result.errors)

    def _share_of_requests(self, count: Callable[[Measurement], float]) -> float | None:
        results = [trial.result for trial in (*self.sound, *self.left_out)]
        requests = sum(max(result.requests, result.errors) for result in results)
        return sum(map(count, results)) / requests if requests else None

    @property
    def failure(self) -> str | None:
        """Why it can neither be the best nor reach a target; None if it can."""
        if (self._share_of_requests(_unasked_errors) or 0) > MOST_ERRORS:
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


def _unasked_errors(result: Measurement) -> float:
    """Its errors, less those that the plan's own settings brought about and it made up for."""
    return result.errors - (result.figure("expected_errors") or 0)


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
        if {"strategy", SCENARIO}.intersection(self.axis.name.split("+")):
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

    def crossings(self, target: float) -> list[tuple[Mark, Mark]]:
        """Each pair of neighbours with the target between them."""
        pairs = pairwise(self.marks)
        return [(a, b) for a, b in pairs if self.reaches(a, target) != self.reaches(b, target)]


def crossing(
    metric: Metric,
    axis: Axis,
    positions: tuple[float, float],
    means: tuple[float, float],
    target: float,
) -> float:
    """The position between two at which a target between their means is reached."""
    (left, right), (start, end) = positions, means
    if axis.is_latency and metric.higher_is_better and min(means) > 0:
        # A wait adds to the time of a point, so that time is what runs straight.
        start, end, target = 1 / start, 1 / end, 1 / target
    return left + (right - left) * (target - start) / (end - start)


def families(store: Store, points: list[Measured], metric: Metric) -> Iterator[list[Curve]]:
    """For each axis that has more than one level, its curves: one for each choice of the others."""
    held = store.design.held
    for sweep in store.design.sweeps:
        moving = [axis for axis in sweep.axes if len(axis.levels) > 1]
        for axis in moving:
            marks: defaultdict[str, list[Mark]] = defaultdict(list)
            for levels, number in sweep.grid():
                level, measured = levels.pop(axis.name), points[number]
                if value := measured.estimate(metric.key):
                    mark = Mark(axis.position(level), level, value, measured)
                    marks[label_of(levels)].append(mark)
            across, own = _is_a_cross_section(axis, moving), held.get(axis.name)
            if marks:
                yield [
                    _with_own_level(Curve(metric, axis, given, sorted(each), across, own), points)
                    for given, each in marks.items()
                ]


def _is_a_cross_section(axis: Axis, moving: list[Axis]) -> bool:
    if axis.name == SCENARIO:
        return len(moving) > 1
    return not axis.positions and any(other.positions for other in moving)


def _with_own_level(curve: Curve, points: list[Measured]) -> Curve:
    """Put the user's own level on an ordered axis, with its mark if another sweep measured it."""
    if not ((own := curve.own) and curve.axis.positions):
        return curve
    if not (axis := Axis.of(curve.axis.name, [*curve.axis.levels, own])).positions:
        return curve  # it is there already, or has no place among the others
    settings = curve.marks[0].measured.point.settings | {axis.name: own}
    found = [
        Mark(0, own, value, point)
        for point in points
        if point.point.settings == settings and (value := point.estimate(curve.metric.key))
    ]
    marks = (mark._replace(position=axis.position(mark.level)) for mark in (*curve.marks, *found))
    return replace(curve, axis=axis, marks=sorted(marks))
