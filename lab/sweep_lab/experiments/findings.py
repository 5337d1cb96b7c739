"""What an experiment found, in plain words."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from sweep_lab.display.wording import counted, number, some_of
from sweep_lab.experiments.axes import SCENARIO
from sweep_lab.experiments.curves import (
    WORTHWHILE_DOUBLING,
    Curve,
    Mark,
    Measured,
    best_of,
    crossing,
)
from sweep_lab.experiments.design import Design, label_of
from sweep_lab.experiments.estimates import CONFIDENCE, Estimate, difference
from sweep_lab.results.metrics import SCORE, WIN_RATE, Metric

MOST_OF_A_KIND = 8

Values = list[tuple[Estimate, Measured]]


def with_margin(value: Estimate) -> str:
    margin = value.margin()
    return number(value.mean) + ("" if margin is None else f" ± {number(margin)}")


@dataclass(frozen=True)
class Effect:
    """The change from a curve's first level to its last or, without an order, worst to best."""

    curve: Curve
    start: Mark
    end: Mark

    @classmethod
    def along(cls, curve: Curve) -> "Effect":
        marks = curve.marks
        if not curve.axis.positions:
            marks = sorted(marks, key=lambda mark: curve.metric.merit(mark.value.mean))
        return cls(curve, marks[0], marks[-1])

    @property
    def change(self) -> Estimate:
        return difference(self.start.value, self.end.value)

    @property
    def is_beyond_noise(self) -> bool | None:
        """Whether the change is significant, allowing for the many pairs it was picked from."""
        levels = len(self.curve.marks)
        pairs = 1 if self.curve.axis.positions else levels * (levels - 1) / 2
        margin = self.change.margin(1 - (1 - CONFIDENCE) / pairs)
        return None if margin is None else abs(self.change.mean) > margin

    @property
    def span(self) -> str:
        ends = (m.level + " (failing)" * bool(m.measured.failure) for m in (self.start, self.end))
        return "from {} to {}".format(*ends)


def effects(curves: list[Curve]) -> list[Effect]:
    """The effect along each curve, the largest first. Scenarios have their own comparison."""
    found = [Effect.along(c) for c in curves if len(c.marks) > 1 and c.axis.name != SCENARIO]
    return sorted(found, key=lambda effect: -abs(effect.change.mean))


def findings(points: list[Measured], curves: list[Curve], design: Design) -> dict[str, list[str]]:
    """Sentences under three heads: `overview`, `effects` and `target`."""
    metric, target = design.headline, design.target
    values = [(value, point) for point in points if (value := point.estimate(metric.key))]
    if not values:
        return {"overview": [], "effects": [], "target": []}
    best = best_of(points, metric)
    main = [curve for curve in curves if not curve.is_a_cross_section]
    needs = [need for curve in main for need in _needs(curve, target)] if target else []
    return {
        "overview": [
            *_best(values, best, metric),
            *_own(values, design.held, metric),
            *_limits([point for _, point in values], best, metric),
            *list(filter(None, map(_changes_of_way, main)))[:MOST_OF_A_KIND],
            *list(filter(None, map(_knee, main)))[:MOST_OF_A_KIND],
            *_agreement(points),
        ],
        "effects": list(_effects(effects(main), metric)),
        "target": [_reach(values, target, metric), *needs] if target else [],
    }


def _best(values: Values, best: Measured | None, metric: Metric) -> Iterator[str]:
    for value, point in values:
        if point is best or len(values) == 1:
            subject = f"The {'best ' * (len(values) > 1)}{metric.name.lower()}"
            where = f", with {point.point.label}" if point.point.levels else ""
            span = " over the whole schedule" if point.changes else ""
            yield f"{subject} was {with_margin(value)} {metric.unit}{span}{where}."
    if failing := [f"{p.point.label} ({p.failure})" for _, p in values if p.failure]:
        yield f"Failing, and so not ranked: {some_of(failing, MOST_OF_A_KIND)}."


def _own(values: Values, held: dict[str, str], metric: Metric) -> Iterator[str]:
    if not held:
        return
    yield f"Your own settings, held wherever they were not varied: {label_of(held)}."
    own = [value for value, point in values if held.items() <= point.point.settings.items()]
    if len(own) == 1:
        yield f"With these, the {metric.name.lower()} was {with_margin(own[0])} {metric.unit}."


def _changes_of_way(curve: Curve) -> str | None:
    if not (changes := curve.changes_of_way):
        return None
    ways = (f"{mark.measured.way} at {mark.level}" for mark in (curve.marks[0], *changes))
    return f"The way of playing changes along {_name(curve)}: {', then '.join(ways)}."


def _name(curve: Curve) -> str:
    return f"{curve.axis.name} (with {curve.given})" if curve.given else curve.axis.name


def _limits(points: list[Measured], best: Measured | None, metric: Metric) -> Iterator[str]:
    labels = defaultdict(list)
    subject = "speed of play" if metric is WIN_RATE else metric.name.lower()
    for point in filter(lambda point: point.limited_by, points):
        labels[point.limited_by].append(point.point.label)
    for limit, where in sorted(labels.items(), key=lambda pair: -len(pair[1])):
        place = f"at {len(where)} of {len(points)} settings: {some_of(where)}"
        yield (
            f"The {subject} was limited by {limit} "
            f"{'throughout' if len(where) == len(points) else place}."
        )
    if not best:
        return
    typical = next(t.result for t in best.sound if t.result.limited_by == best.limited_by)
    if reason := typical.limit_reason:
        yield f"At the best setting: {reason}" if len(points) > 1 else reason


def _effects(found: list[Effect], metric: Metric) -> Iterator[str]:
    for effect in [each for each in found if each.is_beyond_noise is not False][:MOST_OF_A_KIND]:
        start, end = effect.start.value.mean, effect.end.value.mean
        share = f" ({end / start - 1:+,.0%})" if start > 0 else ""
        yield (
            f"{_name(effect.curve)} {effect.span} takes the {metric.name.lower()} "
            f"from {number(start)} to {number(end)}{share}."
        )
    if flat := [f"{_name(e.curve)} {e.span}" for e in found if e.is_beyond_noise is False]:
        yield f"Not told apart from the noise: {some_of(flat, MOST_OF_A_KIND)}."


def _knee(curve: Curve) -> str | None:
    if not curve.can_have_a_knee:
        return None
    if not (knee := curve.knee):
        last = [mark.level for mark in curve.marks if curve.axis.is_a_number(mark.level)][-1]
        return f"{_name(curve)} has no knee up to {last}."
    where = f"{knee.level} or below" if knee is curve.marks[0] else knee.level
    limit = curve.marks[-1].measured.limited_by
    return (
        f"The knee of {_name(curve)} is at {where}: past it, a doubling adds less than "
        f"{WORTHWHILE_DOUBLING - 1:.0%}{f', and the limit is {limit}' if limit else ''}."
    )


def _reach(values: Values, target: float, metric: Metric) -> str:
    reached = [v for v, point in values if metric.merit(v.mean - target) >= 0 and not point.failure]
    margins = [(abs(value.mean - target), value.margin()) for value in reached]
    surely = sum(margin is not None and lead >= margin for lead, margin in margins)
    how_surely = f", and at {surely or 'none'} by more than the noise" if reached else ""
    return (
        f"The target of {number(target)} {metric.unit} was reached at {len(reached) or 'none'} of "
        f"{counted(len(values), 'setting')}{how_surely}."
    )


def _needs(curve: Curve, target: float) -> Iterator[str]:
    quick_enough = [mark for mark in curve.marks if curve.reaches(mark, target)]
    reaching = [mark.level for mark in quick_enough if not mark.measured.failure]
    is_plain = len(reaching) == len(quick_enough)
    crossings, axis = curve.crossings(target), curve.axis
    if axis.name == SCENARIO:
        if reaching:
            yield f"The scenarios that reach it: {some_of(reaching, MOST_OF_A_KIND)}."
    elif not reaching:
        yield f"No value of {_name(curve)} that was tried reaches the target."
    elif is_plain and len(crossings) == 1 and all(axis.is_a_number(m.level) for m in crossings[0]):
        left, right = crossings[0]
        positions, means = (left.position, right.position), (left.value.mean, right.value.mean)
        position = crossing(curve.metric, axis, positions, means, target)
        bound = "at most" if curve.reaches(left, target) else "at least"
        yield (
            f"The target needs {_name(curve)} of {bound} about {number(position)}{axis.unit}, "
            f"interpolated between {left.level} and {right.level}."
        )
    elif is_plain and not crossings:
        yield f"Every value of {_name(curve)} that was tried reaches the target."
    else:
        yield f"The target is reached with {_name(curve)} at {some_of(reaching, MOST_OF_A_KIND)}."


def _agreement(points: list[Measured]) -> Iterator[str]:
    errors = [
        (point.prediction[SCORE.key] / mean - 1, point.point.label)
        for point in points
        if point.prediction and (mean := point.mean(SCORE.key))
    ]
    if errors:
        is_calibrated = all(p.prediction.get("calibrated") for p in points if p.prediction)
        hint = "" if is_calibrated else " `sweepfarm predict --calibrate` fits it to this machine."
        worst, label = max(errors, key=lambda pair: abs(pair[0]))
        if len(errors) == 1:
            yield f"The simulator was {worst:+.0%} from the measurement.{hint}"
            return
        yield (
            f"The simulator was typically {median(abs(error) for error, _ in errors):.0%} from the "
            f"measurement, and at worst {worst:+.0%} ({label}).{hint}"
        )
