"""The charts of a comparison."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sweep_lab.comparison.verdicts import Change, Verdict
from sweep_lab.reports.charts import COLOURS
from sweep_lab.reports.drawing import MOST_ROWS, legend_below, row_chart

_KINDS = {Verdict.WORSE: ("worse", COLOURS[1]), Verdict.BETTER: ("better", COLOURS[2])}
_OTHERS = "no change that counts", COLOURS[6]


def change_charts(changes: Sequence[Change]) -> list[Figure]:
    """A chart for each figure, of its relative change at each setting."""
    drawn = [change for change in changes if change.interval and change.baseline]
    return [
        _intervals(metric, [change for change in drawn if change.metric == metric][:MOST_ROWS])
        for metric in dict.fromkeys(change.metric for change in drawn)
    ]


def _intervals(metric: str, changes: Sequence[Change]) -> Figure:
    figure, axes = row_chart(metric, "change from the baseline", [c.setting for c in changes])
    unnamed = {name for name, _ in (*_KINDS.values(), _OTHERS)}
    for row, change in enumerate(changes):
        low, high = (bound / abs(change.baseline or 1) for bound in change.interval or ())
        name, colour = _KINDS.get(change.verdict, _OTHERS)
        axes.plot([low, high], [row, row], color=colour)
        axes.plot((low + high) / 2, row, "o", color=colour, label=name if name in unnamed else "")
        unnamed.discard(name)
    axes.axvline(0, color="black", linewidth=1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    legend_below(figure)
    return figure
