"""An experiment as plain data: each point's means and intervals, and what they say."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sweep_lab.display.wording import counted, some_of
from sweep_lab.experiments.curves import Measured, by_point, families
from sweep_lab.experiments.findings import MOST_OF_A_KIND, findings
from sweep_lab.experiments.phases import mean_phases, recovery_findings, recovery_of
from sweep_lab.experiments.scaling import Scaling, scalings
from sweep_lab.experiments.scaling.wording import scaling_findings, scaling_warnings
from sweep_lab.experiments.scenarios import Difference, differences
from sweep_lab.experiments.store import TRIALS, Store
from sweep_lab.results.files import REPORT
from sweep_lab.results.metrics import METRICS, SCORE

# A run that spends this share of its time on its last boards scores visibly less than a long one.
LONG_TAIL = 0.2
WIDE_MARGIN = 0.25


@dataclass(kw_only=True)
class ExperimentSummary:
    """The keys of an experiment's `summary.json`."""

    title: str
    command: str
    metric: str
    target: float | None
    trials_planned: int
    trials_done: int
    trials_left_out: int
    thresholds_failed: int
    points: list[dict[str, Any]]
    warnings: list[str]
    findings: dict[str, list[str]]
    scenarios: dict[str, dict[str, str]]
    differences: list[Difference]
    scaling: list[Scaling]


def summarise(store: Store) -> ExperimentSummary:
    design, points, metric = store.design, by_point(store), store.design.headline
    curves = [curve for family in families(store, points, metric) for curve in family]
    scaling = list(scalings(store, points))
    worded = scaling[:MOST_OF_A_KIND]
    more_findings = {
        "recovery": list(recovery_findings(points)),
        "scaling": list(chain(*map(scaling_findings, worded))),
    }
    found = findings(points, curves, design) | more_findings
    if traced := sorted(store.folder.glob(f"{TRIALS}/*/{REPORT}")):
        first = traced[0].relative_to(store.folder)
        found["overview"].append(f"Each traced trial has a report of its own, such as {first}.")
    return ExperimentSummary(
        title=design.title,
        command=design.command,
        metric=metric.key,
        target=design.target,
        trials_planned=design.trials,
        trials_done=len(store.trials),
        trials_left_out=sum(len(point.left_out) for point in points),
        thresholds_failed=sum(len(_failed_thresholds(point)) for point in points),
        points=[_point(point, design.columns) for point in points],
        warnings=list(chain(_warnings(store, points), *map(scaling_warnings, worded))),
        findings=found,
        scenarios=design.scenarios,
        differences=list(differences(design, points)),
        scaling=scaling,
    )


def _point(measured: Measured, columns: list[str]) -> dict[str, Any]:
    figures = {
        metric.key: {"mean": value.mean, "interval": value.interval}
        for metric in METRICS
        if (value := measured.estimate(metric.key))
    }
    return {
        "label": measured.point.label,
        "settings": {name: measured.point.settings.get(name, "") for name in columns},
        "trials": len(measured.sound),
        "left_out": len(measured.left_out),
        **figures,
        "error_rate": measured.error_rate,
        "failure": measured.failure,
        "played_as": measured.played_as,
        "limited_by": measured.limited_by,
        "predicted_points_per_second": measured.prediction and measured.prediction[SCORE.key],
        "phases": mean_phases(measured),
        "recovery": recovery_of(measured),
    }


def _failed_thresholds(point: Measured) -> list[str]:
    return [each for trial in point.sound for each in trial.result.failed_thresholds]


def _has_a_long_tail(point: Measured) -> bool:
    planned_s, played_s = point.mean("planned_duration_s"), point.mean("duration_s")
    return bool(planned_s and played_s and planned_s < (1 - LONG_TAIL) * played_s)


def _is_noisy(point: Measured, key: str) -> bool:
    value = point.estimate(key)
    return bool(value and (value.margin() or 0) > WIDE_MARGIN * abs(value.mean))


def _warnings(store: Store, points: list[Measured]) -> Iterator[str]:
    design = store.design
    if len(store.trials) < design.trials:
        yield (
            f"Only {len(store.trials):,} of {design.trials:,} trials have run. "
            "The same command runs the rest."
        )
    if left_out := [trial for point in points for trial in point.left_out]:
        causes = Counter(problem for trial in left_out for problem in trial.problems)
        yield (
            f"Left out of every mean, for ending badly: {counted(len(left_out), 'trial')}. "
            f"Causes: {some_of([cause for cause, _ in causes.most_common()])}."
        )
    failed = [f"{t} with {p.point.label}" for p in points for t in sorted({*_failed_thresholds(p)})]
    if failed:
        yield f"Thresholds failed: {some_of(failed)}."
    if single := sum(len(point.sound) == 1 for point in points):
        yield f"With a single trial, and so no measure of noise: {counted(single, 'setting')}."
    if noisy := [point.point.label for point in points if _is_noisy(point, design.headline.key)]:
        yield (
            f"The mean is uncertain by over {WIDE_MARGIN:.0%} with {some_of(noisy)}. More repeats, "
            "longer trials or a quieter machine would narrow that."
        )
    if brief := [point.point.label for point in points if _has_a_long_tail(point)]:
        yield (
            f"Finishing the last boards took over {LONG_TAIL:.0%} of a trial with "
            f"{some_of(brief)}. A longer duration would score more a second."
        )
