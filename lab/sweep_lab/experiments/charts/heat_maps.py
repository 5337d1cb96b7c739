"""The chart of a heat map: a cell for each setting, and the target's contour."""

from collections.abc import Iterator, Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from numpy.typing import NDArray

from sweep_lab.display.wording import counted, number
from sweep_lab.experiments.charts.labels import footnote, subtitle, tick_labels
from sweep_lab.experiments.heat_map import HeatMap
from sweep_lab.reports.charts import COLOURS, chart
from sweep_lab.reports.drawing import PLAIN_NUMBERS, WIDE_RANGE

# Beyond these, a cell is too small for its figure.
_MOST_COLUMNS, _MOST_ROWS = 10, 16
_UNMEASURED = "#eeeeee"
_REACHES, _FAILS = "\N{CHECK MARK}", "\N{BALLOT X}"


def heat_map_charts(maps: Sequence[HeatMap], target: float | None) -> Iterator[Figure]:
    """Chart the maps of one sweep, with the same colours for the same figures in all."""
    means = [mean for each in maps for mean in each.means.values()]
    low, high = min(means), max(means)
    if low > 0 and high >= WIDE_RANGE * low:
        scale: Normalize = LogNorm(low, high)
    else:  # from zero, so that noise between equal cells does not look like a pattern
        scale = Normalize(min(low, 0), high if high > 0 else 1)
    return (_chart(each, scale, target) for each in maps)


def _chart(heat_map: HeatMap, scale: Normalize, target: float | None) -> Figure:
    metric, x, y = heat_map.metric, heat_map.x, heat_map.y
    title = f"{metric.name} by {x.name} and {y.name}".replace("+", " + ")
    title += f", in {heat_map.scenario}" if heat_map.scenario else ""
    height = 2.8 + 0.5 * min(len(y.levels), 10)
    figure, axes = chart(fill(title, 52), x.title, fill(y.title, 32), height)
    values = np.full((len(y.levels), len(x.levels)), np.nan)
    for (column, row), mean in heat_map.means.items():
        values[row, column] = mean
    edges = (np.arange(len(axis.levels) + 1) - 0.5 for axis in (x, y))
    colours = "Blues" if metric.higher_is_better else "Purples"
    mesh = axes.pcolormesh(*edges, values, cmap=colours, norm=scale, edgecolors="white")
    ticks = LogLocator(subs=(1, 2, 5)) if isinstance(scale, LogNorm) else None
    bar = figure.colorbar(mesh, label=metric.unit, format=PLAIN_NUMBERS, ticks=ticks)
    bar.minorticks_off()
    if bar.solids:  # it would be an embedded image, and a report's page may load none
        bar.solids.set(rasterized=False, edgecolor="face")
    is_crowded = len(x.levels) > _MOST_COLUMNS
    axes.set_xticks(range(len(x.levels)), tick_labels(x), rotation=90 if is_crowded else 0)
    axes.set_yticks(range(len(y.levels)), tick_labels(y))
    axes.set_facecolor(_UNMEASURED)
    axes.grid(visible=False)
    _write_cells(axes, heat_map, mesh.to_rgba(values), target)
    if target:
        contour = list(heat_map.contour(target))
        lines = LineCollection(contour, color=COLOURS[4], linewidth=3, capstyle="round")
        axes.add_collection(lines, autolim=False)
        subtitle(axes, _reach(heat_map, target, has_a_contour=bool(contour)))
    footnote(figure, " ".join(_notes(heat_map, target)))
    return figure


def _write_cells(
    axes: Axes, heat_map: HeatMap, colours: NDArray[np.float64], target: float | None
) -> None:
    has_room = len(heat_map.x.levels) <= _MOST_COLUMNS and len(heat_map.y.levels) <= _MOST_ROWS
    means, reaching = heat_map.means, heat_map.reaching(target) if target else set()
    for (column, row), point in heat_map.cells.items():
        text = axes.text(column, row, "", ha="center", va="center", size=11)
        if (mean := means.get((column, row))) is None:
            text.set_text(("left out" if point.left_out else "not run") * has_room)
            continue
        mark = _REACHES if (column, row) in reaching else _FAILS if point.failure else ""
        text.set_text(f"{number(mean) * has_room} {mark}".strip())
        text.set_color("white" if colours[row, column, :3].mean() < 0.55 else "black")
        # The contour may run through the middle of a cell, and goes behind its figure.
        text.set_bbox({"color": colours[row, column], "pad": 1})


def _reach(heat_map: HeatMap, target: float, has_a_contour: bool) -> str:
    goal = f"the target of {number(target)} {heat_map.metric.unit}"
    if not (reaching := heat_map.reaching(target)):
        return f"No setting reaches {goal}"
    if len(reaching) == len(heat_map.means):
        return f"Every setting that was measured reaches {goal}"
    return f"{_REACHES} reaches {goal}" + "; the line is its contour" * has_a_contour


def _notes(heat_map: HeatMap, target: float | None) -> Iterator[str]:
    metric, measured = heat_map.metric, [heat_map.cells[cell] for cell in heat_map.means]
    trials = max(len(point.sound) for point in measured)
    yield f"Means of up to {trials} trials." if trials > 1 else "One trial each."
    yield f"{'Higher' if metric.higher_is_better else 'Lower'} is better."
    if target and any(heat_map.contour(target)):
        yield "The contour is interpolated between numbers, and elsewhere follows the cells' edges."
    if failing := sum(bool(point.failure) for point in measured):
        yield f"{_FAILS} is failing ({counted(failing, 'setting')}), and so reaches no target."
