"""A metric against one axis of an experiment: means, intervals, knees and the simulator's line."""

from collections.abc import Iterator, Sequence
from math import nan
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep_lab.experiments.axes import Axis
from sweep_lab.experiments.charts.labels import tick_labels
from sweep_lab.experiments.curves import Curve, Mark
from sweep_lab.reports.charts import COLOURS, chart
from sweep_lab.reports.drawing import PLAIN_NUMBERS, legend_below, rise_from_zero
from sweep_lab.results.metrics import SCORE, Metric

CURVES_A_CHART = 6
_MOST_TICKS = 12
_TITLE_WIDTH = 64


def curve_charts(family: Sequence[Curve], target: float | None = None) -> Iterator[Figure]:
    axis, metric = family[0].axis, family[0].metric
    title = fill(f"{metric.name} against {axis.name.replace('+', ' + ')}", _TITLE_WIDTH)
    for start in range(0, len(family), CURVES_A_CHART):
        curves = family[start : start + CURVES_A_CHART]
        figure, axes = chart(title, axis.title, metric.unit, 3.8 + 0.15 * len(curves))
        for number, curve in enumerate(curves):
            aside = 0 if axis.positions else 0.1 * (number - (len(curves) - 1) / 2)
            _draw(axes, curve, metric, COLOURS[number], aside)
        _mark_the_rest(axes, curves, metric, target)
        _mark_own_level(axes, curves[0])
        _lay_out_levels(axes, axis)
        rise_from_zero(axes)
        longest = max(len(curve.given) for curve in curves)
        legend_below(figure, 4 if longest < 22 else 2 if longest < 40 else 1)
        yield figure


def _draw(axes: Axes, curve: Curve, metric: Metric, colour: str, aside: float) -> None:
    positions = [mark.position + aside for mark in curve.marks]
    axes.errorbar(
        positions,
        [mark.value.mean for mark in curve.marks],
        [mark.value.margin() or nan for mark in curve.marks],
        fmt="o",
        color=colour,
        markersize=5,
        capsize=3,
        label=fill(curve.given, 44) or "measured",
    )
    joined = [mark for mark in curve.marks if curve.axis.is_a_number(mark.level)]
    axes.plot([mark.position for mark in joined], [m.value.mean for m in joined], color=colour)
    if changes := curve.changes_of_way:
        for mark in (curve.marks[0], *changes):
            _write_above(axes, mark, aside, mark.measured.way, colour)
    if metric is SCORE:
        predicted = [(mark.measured.prediction or {}).get(SCORE.key, nan) for mark in curve.marks]
        axes.plot(positions, predicted, "x", color=colour, alpha=0.7)
        axes.plot(positions[: len(joined)], predicted[: len(joined)], "--", color=colour, alpha=0.7)


def _write_above(axes: Axes, mark: Mark, aside: float, text: str, colour: str) -> None:
    place = mark.position + aside, mark.value.mean
    axes.annotate(text, place, (6, 10), textcoords="offset points", color=colour)


def _mark_own_level(axes: Axes, curve: Curve) -> None:
    axis = curve.axis
    if curve.own and curve.own in axis.levels:
        position = axis.position(curve.own)
        label = f"your setting: {curve.own}"
        axes.axvline(position, color=COLOURS[6], linestyle="-.", linewidth=1, label=label)


def _ring(axes: Axes, marks: Sequence[Mark], style: str, label: str) -> None:
    if marks:
        positions, values = [m.position for m in marks], [m.value.mean for m in marks]
        axes.plot(positions, values, style, markersize=14, fillstyle="none", label=label)


def _simulated(axis: Axis) -> str:
    return "x--" if axis.positions else "x"


def _mark_the_rest(
    axes: Axes, curves: Sequence[Curve], metric: Metric, target: float | None
) -> None:
    if metric is SCORE and any(mark.measured.prediction for c in curves for mark in c.marks):
        axes.plot([], [], _simulated(curves[0].axis), color="grey", label="simulator")
    _ring(axes, [knee for curve in curves if (knee := curve.knee)], "ko", "knee")
    changes = [mark for curve in curves for mark in curve.changes_of_way]
    _ring(axes, changes, "ks", "way of playing changes")
    failing = [mark for curve in curves for mark in curve.marks if mark.measured.failure]
    _ring(axes, failing, "rx", "failing")
    if target:
        axes.axhline(target, color="black", linestyle=":", linewidth=1, label="target")


def _lay_out_levels(axes: Axes, axis: Axis) -> None:
    if not axis.positions:
        labels = tick_labels(axis)
        crowded = sum(max(map(len, label.splitlines())) for label in labels) > 70
        axes.set_xticks(range(len(labels)), labels, rotation=90 if crowded else 0)
        axes.set_xlim(-0.5, len(labels) - 0.5)
        return
    if axis.is_logarithmic:
        least = min(position for position in axis.positions if position)
        if 0 in axis.positions:
            axes.set_xscale("symlog", linthresh=least, linscale=0.4)
            axes.set_xlim(-0.2 * least, 1.2 * max(axis.positions))
        else:
            axes.set_xscale("log")
    axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
    axes.minorticks_off()
    if len(axis.levels) <= _MOST_TICKS:
        axes.set_xticks(axis.positions, tick_labels(axis))
    elif beyond := [level for level in axis.levels if not axis.is_a_number(level)]:
        last = axis.position(beyond[0])
        ticks = [tick for tick in axes.get_xticks() if min(axis.positions) <= tick <= last / 2]
        axes.set_xticks([*ticks, last], [*map(PLAIN_NUMBERS, ticks), *beyond[:1]])
