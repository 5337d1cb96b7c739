"""The kinds of chart that several reports use."""

from collections.abc import Mapping, Sequence
from math import nan
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from sweep_core.settings import Change
from sweep_lab.display.wording import number
from sweep_lab.reports.charts import chart

Record = Mapping[str, Any]

BOARD_PHASES = (
    "From asking for a board to its score: awaiting the deal, play (the moves, the questions and "
    "the thinking between them), and awaiting the check."
)
PLAIN_NUMBERS = FuncFormatter(lambda value, _: number(value))
WIDE_RANGE = 15  # from here on an axis is logarithmic
MOST_ROWS = 48
_LABEL_WIDTH = 44
_MARK_COLOUR = "#555555"
# Labels of changes: the lines that they may take, their length, and how many letters span a chart.
_MARK_LINES, _MARK_LETTERS, _LETTERS_ACROSS = 3, 32, 100
_PERCENTILE_MARKERS = {"p50_ms": "o", "p90_ms": "s", "p99_ms": "D", "max_ms": "x"}


def legend_below(figure: Figure, columns: int = 4) -> None:
    if figure.axes[0].get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", ncols=columns)


def rise_from_zero(axes: Axes) -> None:
    low, high = axes.dataLim.intervaly
    axes.set_ylim(min(1.08 * low, 0), 1.08 * high if high > 0 else 1)
    axes.yaxis.set_major_formatter(PLAIN_NUMBERS)


def over_time(
    title: str,
    unit: str,
    rows: Sequence[Record],
    lines: Mapping[str, str],
    changes: Sequence[Change] = (),
) -> list[Figure]:
    """Chart a timeline, with a line for each key of `lines` that has values; none if none has."""
    known = {k: name for k, name in lines.items() if any(row.get(k) is not None for row in rows)}
    if not known:
        return []
    figure, axes = chart(title, "seconds", unit, height=2.8)
    for key, name in known.items():
        values = [nan if row[key] is None else row[key] for row in rows]
        marker = "." if len(rows) <= 60 else ""
        axes.plot([row["t_s"] for row in rows], values, marker=marker, label=name)
    axes.set_xlim(left=0)
    rise_from_zero(axes)
    mark_changes(axes, changes)
    if len(known) > 1:
        legend_below(figure)
    return [figure]


def mark_changes(axes: Axes, changes: Sequence[Change]) -> None:
    """Mark steps as lines and ramps as bands, on a chart over time whose data is drawn.

    Labels go above the plot, each on the lowest line with room. One that finds none is left out.
    """
    left, right = axes.get_xlim()
    letter_s, free_from = (right - left) / _LETTERS_ACROSS, list[float]()
    for change in (each for each in changes if each.time_s <= right):
        axes.axvline(change.time_s, color=_MARK_COLOUR, linewidth=0.9, linestyle="--")
        if change.over_s:
            end_s = change.time_s + change.over_s
            axes.axvspan(change.time_s, end_s, color=_MARK_COLOUR, alpha=0.1, linewidth=0)
        label = str(change)
        label = label if len(label) <= _MARK_LETTERS else f"{label[: _MARK_LETTERS - 3]}..."
        width_s = letter_s * (len(label) + 0.25 * sum(map(str.isupper, label)) + 1)
        ends_at_its_line = change.time_s + width_s > right
        start_s = change.time_s - width_s * ends_at_its_line
        line = next((n for n, free_s in enumerate(free_from) if free_s <= start_s), len(free_from))
        if line < _MARK_LINES:
            free_from[line : line + 1] = [start_s + width_s]
            axes.annotate(
                label,
                (change.time_s, 1),
                (0, 3 + 11 * line),
                xycoords=("data", "axes fraction"),
                textcoords="offset points",
                ha="right" if ends_at_its_line else "left",
                fontsize=8.5,
                color=_MARK_COLOUR,
            )
    axes.set_xlim(left, right)
    if free_from:
        axes.set_title(axes.get_title("left"), pad=8 + 11 * len(free_from))


def row_chart(title: str, unit: str, labels: Sequence[str]) -> tuple[Figure, Axes]:
    """A chart with a row for each label, from the top down."""
    wrapped = [fill(label, _LABEL_WIDTH, max_lines=4) for label in labels]
    lines = max(label.count("\n") + 1 for label in wrapped)
    figure, axes = chart(title, unit, "", height=1.4 + len(labels) * (0.1 + 0.17 * lines))
    axes.set_yticks(range(len(labels)), wrapped)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
    return figure, axes


def stacked_bars(
    title: str, unit: str, bars: Sequence[tuple[str, Mapping[str, float]]]
) -> list[Figure]:
    if not bars:
        return []
    figure, axes = row_chart(title, unit, [label for label, _ in bars])
    ends = [0.0] * len(bars)
    for part in bars[0][1]:
        widths = [parts[part] for _, parts in bars]
        drawn = axes.barh(range(len(bars)), widths, 0.65, ends, label=part)
        ends = [end + width for end, width in zip(ends, widths, strict=True)]
    axes.bar_label(drawn, [number(end) for end in ends], padding=4)
    axes.set_xlim(0, 1.1 * max(ends) or 1)
    axes.grid(axis="y", visible=False)
    legend_below(figure)
    return [figure]


def percentiles(title: str, rows: Sequence[tuple[str, Record]]) -> list[Figure]:
    """Chart each record's percentiles as dots, and its `injected_ms` as a bar."""
    if not (rows := [(label, record) for label, record in rows if record.get("p50_ms")]):
        return []
    figure, axes = row_chart(title, "ms", [label for label, _ in rows])
    for key, marker in _PERCENTILE_MARKERS.items():
        if key in rows[0][1]:
            values = [record[key] for _, record in rows]
            axes.plot(values, range(len(rows)), marker, label=key.removesuffix("_ms"))
    injected = [record.get("injected_ms") or nan for _, record in rows]
    if any(wait > 0 for wait in injected):
        axes.plot(injected, range(len(rows)), "k|", markersize=14, label="mean injected wait")
    low, high = axes.dataLim.intervalx
    if high > WIDE_RANGE * low:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 2000 * low else (1,)))
        axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(0, 1.05 * high)
    legend_below(figure, 5)
    return [figure]


def share_bars(title: str, unit: str, bars: Mapping[str, Sequence[float]]) -> Figure:
    """Chart a bar for each label, from its share and the two ends of that share's interval."""
    figure, axes = row_chart(title, unit, list(bars))
    shares, *ends = np.array(list(bars.values())).T
    drawn = axes.barh(range(len(bars)), shares, xerr=abs(ends - shares), capsize=4)
    axes.bar_label(drawn, [f"{share:.2%}" for share in shares], padding=6)
    axes.margins(x=0.12)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure
