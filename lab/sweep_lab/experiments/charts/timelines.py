"""Charts of trials with a schedule: their seconds with the changes marked, and a ramp's curve."""

from collections import defaultdict
from itertools import pairwise
from statistics import fmean
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep_lab.experiments.curves import Measured
from sweep_lab.reports.charts import COLOURS, chart
from sweep_lab.reports.drawing import legend_below, mark_changes, rise_from_zero
from sweep_lab.reports.phases import RampSeconds, against_latency, ramp_seconds
from sweep_lab.results.metrics import Metric
from sweep_lab.results.result import Measurement, Row

# A row that spans less than this, at a trial's start or end, has no rate worth showing.
_WHOLE_SECOND_S = 0.75


def timeline_charts(point: Measured, metric: Metric, baseline: Measured | None) -> list[Figure]:
    """Chart a metric over time: each trial faintly, their mean, and that of any `baseline`."""
    if not any(trials := _lines(point, metric)):
        return []
    figure, axes = chart(_title(f"{metric.name} over time", point), "seconds", metric.unit, 3.4)
    if baseline:
        _draw_mean(axes, _lines(baseline, metric), baseline.point.label, "grey")
    for line in trials if len(trials) > 1 else ():
        axes.plot(list(line), list(line.values()), color=COLOURS[0], alpha=0.3, linewidth=0.8)
    label = f"mean of {len(trials)} trials" if len(trials) > 1 else point.point.label
    _draw_mean(axes, trials, label, COLOURS[0])
    axes.set_xlim(left=0)
    rise_from_zero(axes)
    mark_changes(axes, point.changes)
    if baseline or len(trials) > 1:
        legend_below(figure, 2)
    return [figure]


def ramp_charts(point: Measured, metric: Metric) -> list[Figure]:
    """Chart a metric against the latency that was on a ramp, from the seconds of all trials."""
    ramps = defaultdict[str, RampSeconds](list)
    for result in (trial.result for trial in point.sound):
        settings = result.summary().get("settings") or {}
        for axis, its in ramp_seconds(settings, result.changes, _whole_seconds(result)).items():
            ramps[axis] += its
    title = _title(f"{metric.name} against injected latency", point)
    return against_latency(title, metric.unit, ramps, {metric.key: ""})


def _title(subject: str, point: Measured) -> str:
    return fill(f"{subject}, with {point.point.label}" if point.point.levels else subject, 64)


def _whole_seconds(result: Measurement) -> list[Row]:
    """The rows of a timeline, less the slivers and the time in which it only finished its work."""
    end_s = (result.planned_duration_s or result.duration_s) + 0.5
    starts_s = pairwise([0, *(row["t_s"] for row in result.timeline)])
    rows = zip(result.timeline, starts_s, strict=True)
    return [row for row, (start_s, t_s) in rows if start_s + _WHOLE_SECOND_S < t_s < end_s]


def _lines(point: Measured, metric: Metric) -> list[dict[float, float]]:
    """Each sound trial's values by time."""
    trials = (_whole_seconds(trial.result) for trial in point.sound)
    key = metric.key
    return [{row["t_s"]: row[key] for row in rows if row.get(key) is not None} for rows in trials]


def _draw_mean(axes: Axes, lines: list[dict[float, float]], label: str, colour: str) -> None:
    by_second = defaultdict(list)
    for line in lines:
        for t_s, value in line.items():
            by_second[round(t_s)].append(value)
    if seconds := sorted(by_second):
        means = [fmean(by_second[second]) for second in seconds]
        axes.plot(seconds, means, color=colour, linewidth=2, label=fill(label, 44))
