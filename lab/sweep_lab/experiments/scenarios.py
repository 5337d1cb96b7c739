"""Each scenario against the baseline: the difference, its interval, and a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

from sweep_lab.display.wording import number
from sweep_lab.experiments.axes import NONE, SCENARIO
from sweep_lab.experiments.curves import Measured
from sweep_lab.experiments.design import Design, label_of
from sweep_lab.experiments.estimates import estimate
from sweep_lab.experiments.phases import spelt_out
from sweep_lab.experiments.plan_file import SCHEDULE
from sweep_lab.results.metrics import Metric

METHOD = (
    "Each trial is paired with the baseline's of the same repeat. An interval is Student's, at "
    "95%, over the pairs' differences, and is not widened for the number of comparisons."
)


class ScenarioVerdict(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    UNCLEAR = "no clear difference"
    UNKNOWN = "cannot be judged"


@dataclass(frozen=True)
class Difference:
    """One figure of a scenario, less the baseline's.

    Attributes:
        given: The levels of `[vary]` at which both were measured.
        pairs: The repeats in which both have a sound trial. The means are over these alone.
        interval: Of the difference, in the figure's own unit.
        reason: Why it cannot be judged.
    """

    scenario: str
    given: str
    metric: str
    pairs: int
    baseline: float | None = None
    mean: float | None = None
    difference: float | None = None
    interval: tuple[float, float] | None = None
    verdict: ScenarioVerdict = ScenarioVerdict.UNKNOWN
    reason: str = ""

    @property
    def label(self) -> str:
        return f"{self.scenario} (with {self.given})" if self.given else self.scenario

    @property
    def amount(self) -> str:
        return _signed(self.difference)

    @property
    def share(self) -> str:
        """The difference as a percentage of the baseline; empty if that is not above zero."""
        if self.difference is None or not self.baseline or self.baseline < 0:
            return ""
        share = self.difference / self.baseline
        return f"{share:+,.{0 if abs(share) >= 0.1 else 1}%}"

    @property
    def span(self) -> str:
        return " to ".join(map(_signed, self.interval or [None]))

    @property
    def judgement(self) -> str:
        return f"{self.verdict}: {self.reason}" if self.reason else self.verdict


def _signed(value: float | None) -> str:
    return "+" * (value is not None and value > 0) + number(value)


def scenario_groups(design: Design, points: list[Measured]) -> dict[str, list[Measured]]:
    """For each combination of the levels of `[vary]`, a point a scenario, the baseline's first."""
    if len(design.scenarios) < 2:
        return {}
    groups = {}
    for sweep in design.sweeps:
        combinations = len(sweep.points) // len(design.scenarios)
        for start in range(combinations):
            group = [points[number] for number in sweep.points[start::combinations]]
            levels = {n: level for n, level in group[0].point.levels.items() if n != SCENARIO}
            groups[label_of(levels)] = group
    return groups


def differences(design: Design, points: list[Measured]) -> Iterator[Difference]:
    """The differences in the main figure, and then in each other that the workload compares."""
    results = (trial.result for point in points for trial in point.sound)
    metrics = {m.key: m for m in (design.headline, *(m for r in results for m in r.metrics))}
    for metric in metrics.values():
        for given, (baseline, *others) in scenario_groups(design, points).items():
            yield from (_difference(baseline, other, metric, given) for other in others)


def _difference(baseline: Measured, other: Measured, metric: Metric, given: str) -> Difference:
    # Trials of one repeat share their layouts and their minute, so they are not independent.
    before, after = baseline.by_repeat(metric.key), other.by_repeat(metric.key)
    repeats = before.keys() & after.keys()
    known = other.point.levels[SCENARIO], given, metric.key, len(repeats)
    if not repeats:
        return Difference(*known, reason="no repeat has a sound trial of both")
    old, new = (fmean(values[repeat] for repeat in repeats) for values in (before, after))
    change = estimate([after[repeat] - before[repeat] for repeat in repeats])
    if (margin := change.margin()) is None:
        return Difference(*known, old, new, change.mean, reason="one repeat shows no noise")
    # Figures that move in steps can agree exactly in every repeat, which is not precision.
    margin = max(margin, metric.least_change, metric.resolution * abs(old))
    verdict, reason = _verdict(baseline, other, metric.merit(change.mean), margin)
    interval = change.mean - margin, change.mean + margin
    return Difference(*known, old, new, change.mean, interval, verdict, reason)


def _verdict(
    baseline: Measured, other: Measured, gain: float, margin: float
) -> tuple[ScenarioVerdict, str]:
    # Errors come back quickly, so failing can flatter a scenario. It can only be shown to be worse.
    is_ahead = {"it": gain >= -margin, "the baseline": gain <= margin}
    for (name, may_be_flattered), side in zip(is_ahead.items(), (other, baseline), strict=True):
        if may_be_flattered and side.failure:
            return ScenarioVerdict.UNKNOWN, f"{name} is failing ({side.failure})"
    if abs(gain) <= margin:
        return ScenarioVerdict.UNCLEAR, ""
    return ScenarioVerdict.BETTER if gain > 0 else ScenarioVerdict.WORSE, ""


def what_it_sets(design: Design, point: Measured) -> list[str]:
    """What a point's scenario sets otherwise than the baseline; for that, what they replace."""
    baseline, *others = design.scenarios.values()
    if (own := design.scenarios[point.point.levels[SCENARIO]]) is baseline:
        replaced = {name for other in others for name, text in other.items() if text != own[name]}
        names = [name for name, text in own.items() if name in replaced and text != NONE]
    else:
        names = [name for name, text in own.items() if text != baseline[name]]
    if SCHEDULE in names and point.changes:  # its name or its labels would not say what it does
        names.remove(SCHEDULE)
        return [*(f"{name}={own[name]}" for name in names), *map(spelt_out, point.changes)]
    return [f"{name}={own[name]}" for name in names]
