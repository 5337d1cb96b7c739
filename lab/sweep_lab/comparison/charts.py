"""The charts of a comparison."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sweep_lab.comparison.verdicts import ERROR_RATE, FigureChange, Verdict
from sweep_lab.reports.charts import COLOURS
from sweep_lab.reports.drawing import MOST_ROWS, legend_below, row_chart

# Each verdict's name in the legend, its colour and its marker.
_KINDS = {
    Verdict.WORSE: ("worse", COLOURS[1], "o"),
    Verdict.BETTER: ("better", COLOURS[2], "o"),
    Verdict.SUSPECT: ("suspect: much worse, but noisy", COLOURS[1], "D"),
    Verdict.UNKNOWN: ("unknown: no measure of noise", COLOURS[3], "X"),
    Verdict.UNCLEAR: ("unclear: noise could hide a loss", COLOURS[4], "s"),
}
_OTHERS = "no change that counts", COLOURS[6], "o"


def change_charts(changes: Sequence[FigureChange]) -> list[Figure]:
    """A chart for each figure, of its change at each setting."""
    return [
        _intervals(metric, [change for change in changes if change.metric == metric])
        for metric in dict.fromkeys(change.metric for change in changes)
    ]


def _intervals(metric: str, changes: Sequence[FigureChange]) -> Figure:
    if len(changes) > MOST_ROWS:
        changes = sorted(changes, key=lambda change: not change.verdict.fails)[:MOST_ROWS]
    is_a_share = metric == ERROR_RATE  # whose usual baseline is 0
    unit = f"{'difference' if is_a_share else 'change'} from the baseline"
    figure, axes = row_chart(metric, unit, [change.setting for change in changes])
    named, verdicts = set[str](), []
    for row, change in enumerate(changes):
        name, colour, marker = _KINDS.get(change.verdict, _OTHERS)
        old, new = change.baseline, change.candidate
        if old is None or new is None or not (scale := 1 if is_a_share else abs(old)):
            verdicts.append(str(change.verdict))
            continue
        if change.interval:
            axes.plot([bound / scale for bound in change.interval], [row, row], color=colour)
        axes.plot((new - old) / scale, row, marker, color=colour, label=name * (name not in named))
        named.add(name)
        verdicts.append(f"{change.verdict} {(new - old) / scale:+,.1%}")
    beside = axes.secondary_yaxis("right")
    beside.set_ticks(range(len(changes)), verdicts)
    for label, change in zip(beside.get_yticklabels(), changes, strict=True):
        if change.verdict.fails:
            label.set(color=_KINDS[change.verdict][1], weight="bold")
    axes.axvline(0, color="black", linewidth=1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    legend_below(figure, 3)
    return figure
