"""The page of a comparison."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sweep_lab.comparison.printing import HEADINGS, conclusion, row_of
from sweep_lab.comparison.verdicts import Verdict
from sweep_lab.reports.charts import COLOURS
from sweep_lab.reports.drawing import MOST_ROWS, Record, legend_below, row_chart
from sweep_lab.reports.page import Page, Section, Table

_KINDS = {Verdict.WORSE: ("worse", COLOURS[1]), Verdict.BETTER: ("better", COLOURS[2])}
_OTHERS = "no change that counts", COLOURS[6]


def comparison_page(comparison: Record) -> Page:
    changes = comparison["changes"]
    drawn = [change for change in changes if change["interval"] and change["baseline"]]
    figures = [
        _intervals(metric, [c for c in drawn if c["metric"] == metric][:MOST_ROWS])
        for metric in dict.fromkeys(change["metric"] for change in drawn)
    ]
    table = Table(HEADINGS, list(map(row_of, changes)), labels=3)
    return Page(
        title=conclusion(comparison),
        subtitle=f"{comparison['candidate']} against the baseline {comparison['baseline']}",
        warnings=comparison["obstacles"],
        findings=comparison["notes"],
        sections=[Section("Changes", "An interval that spans zero may be noise.", figures, table)],
    )


def _intervals(metric: str, changes: Sequence[Record]) -> Figure:
    figure, axes = row_chart(metric, "change from the baseline", [c["setting"] for c in changes])
    unnamed = {name for name, _ in (*_KINDS.values(), _OTHERS)}
    for row, change in enumerate(changes):
        low, high = (bound / abs(change["baseline"]) for bound in change["interval"])
        name, colour = _KINDS.get(change["verdict"], _OTHERS)
        axes.plot([low, high], [row, row], color=colour)
        axes.plot((low + high) / 2, row, "o", color=colour, label=name if name in unnamed else "")
        unnamed.discard(name)
    axes.axvline(0, color="black", linewidth=1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    legend_below(figure)
    return figure
