"""An experiment's progress and its curves so far, as the live page shows them."""

from sweep_lab.display.wording import counted, number
from sweep_lab.experiments.curves import Curve, Mark, by_point, families
from sweep_lab.experiments.store import Store, Trial
from sweep_lab.results.metrics import Metric
from sweep_lab.ui.frames import CurveChart, CurvePoint, Trials


def trials_so_far(store: Store) -> Trials:
    design, metric = store.design, store.design.headline
    outcomes = [(design.points[t.point].label, outcome(t, metric)) for t in store.trials.values()]
    charts = [
        CurveChart(
            f"{metric.name} so far, with 95% intervals",
            curves[0].axis.title,
            curves[0].axis.is_logarithmic,
            {curve.given: [_point(curve, mark) for mark in curve.marks] for curve in curves},
        )
        for curves in families(store, by_point(store), metric)
    ]
    return Trials(design.title, "Trials", metric, design.trials, outcomes, charts)


def outcome(trial: Trial, metric: Metric) -> str:
    if trial.problems:
        return f"LEFT OUT: {'; '.join(trial.problems)}"
    errors = f", {counted(trial.result.errors, 'error')}" if trial.result.errors else ""
    return f"{number(trial.result.figure(metric.key))} {metric.unit}{errors}"


def _point(curve: Curve, mark: Mark) -> CurvePoint:
    x = mark.position if curve.axis.positions else mark.level
    return CurvePoint(x, mark.level, mark.value.mean, mark.value.margin(), len(mark.measured.sound))
