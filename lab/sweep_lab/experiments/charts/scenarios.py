"""The chart of scenarios against their baseline. It stands alone, to be pasted elsewhere."""

from collections.abc import Sequence
from textwrap import fill, wrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep_lab.display.wording import counted, number
from sweep_lab.experiments.charts.labels import GREY, footnote, subtitle
from sweep_lab.experiments.curves import Measured
from sweep_lab.experiments.design import Design
from sweep_lab.experiments.scenarios import METHOD, Difference, ScenarioVerdict, changes_of
from sweep_lab.reports.charts import COLOURS
from sweep_lab.reports.drawing import PLAIN_NUMBERS

_COLOURS = {
    ScenarioVerdict.BETTER: COLOURS[2],
    ScenarioVerdict.WORSE: COLOURS[1],
    ScenarioVerdict.UNCLEAR: COLOURS[0],
    ScenarioVerdict.UNKNOWN: COLOURS[3],
}
_BASELINE = "#8b95a1"
# Of what a scenario changes. The report's table has whatever does not fit.
_CHANGE_WIDTH, _MOST_LINES = 43, 8


def scenario_chart(design: Design, baseline: Measured, rows: Sequence[Difference]) -> Figure:
    """Three columns: what each scenario changes, its bar, and its difference from the baseline."""
    metric, given, count = design.headline, rows[0].given, len(rows) + 1
    changes = {
        name: _broken(changes_of(design, name) or ("the same as the baseline" if row else ""))
        for row, name in enumerate(design.scenarios)
    }
    row_inches = 0.42 + 0.14 * max(3, *(len(text.splitlines()) for text in changes.values()))
    figure = Figure(figsize=(9, 2 + row_inches * count), layout="constrained")
    names, bars, verdicts = figure.subplots(1, 3, sharey=True, width_ratios=(3.7, 2.7, 2.2))
    title = f"{metric.name} by scenario{f', with {given}' if given else ''}"
    names.set_title(fill(title, 64))
    subtitle(names, design.title)
    names.set_ylim(count - 0.5, -0.5)
    for text_column in (names, verdicts):
        text_column.set_axis_off()

    for row, (name, text) in enumerate(changes.items()):
        _write(names, row, name, text)
    own = baseline.mean(metric.key)
    _write(verdicts, 0, "baseline", f"failing: {baseline.failure}" if baseline.failure else "")
    _bar(bars, 0, own, _BASELINE)
    for row, each in enumerate(rows, 1):
        _difference(bars, verdicts, row, each)
    if own is not None:
        bars.axvline(own, color="black", linestyle="--", linewidth=1)
    if design.target:
        bars.axvline(design.target, color="black", linestyle=":", linewidth=1)
    better = "higher" if metric.higher_is_better else "lower"
    bars.set_xlabel(f"{metric.unit} ({better} is better)", size=11)
    bars.xaxis.set_major_formatter(PLAIN_NUMBERS)
    bars.locator_params(axis="x", nbins=4)
    bars.tick_params(left=False)
    bars.grid(axis="y", visible=False)
    footnote(figure, _method(design))
    return figure


def _broken(changes: str) -> str:
    """A line for each change, as far as there is room."""
    lines = [line for change in changes.split(", ") for line in _lines(change)]
    return "\n".join(lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 1], "..."])


def _lines(change: str) -> list[str]:
    name, equals, value = change.partition("=")
    if len(change) <= _CHANGE_WIDTH:
        return [change]
    return [name + equals, *wrap(f"    {value}", _CHANGE_WIDTH)]


def _write(axes: Axes, row: int, heading: str, detail: str, colour: str = "black") -> None:
    """A heading with small print below it, the two centred on a row."""
    heading = fill(heading, 28, max_lines=2, placeholder=" ...")
    split = 0, 5.5 * len(detail.splitlines()) - 7.5 * len(heading.splitlines())
    for text, size, weight, ink, side in (
        (heading, 12, "bold", colour, "bottom"),
        (detail, 9, "normal", GREY, "top"),
    ):
        written = axes.annotate(text, (0, row), split, textcoords="offset points", va=side)
        written.set(size=size, weight=weight, color=ink, in_layout=False)


def _bar(axes: Axes, row: int, mean: float | None, colour: str) -> None:
    if mean is not None:
        axes.barh(row, mean, 0.36, color=colour)
        axes.annotate(number(mean), (0, row - 0.18), (4, 3), textcoords="offset points", size=11)


def _difference(bars: Axes, verdicts: Axes, row: int, each: Difference) -> None:
    colour = _COLOURS[each.verdict]
    _bar(bars, row, each.mean, colour)
    details = []
    if each.difference is not None:
        details.append(f"{each.amount} ({each.span})" if each.interval else each.amount)
    if each.interval and each.mean is not None:
        margin = (each.interval[1] - each.interval[0]) / 2
        bars.errorbar(each.mean, row, xerr=margin, color="black", capsize=4)
    if each.verdict in (ScenarioVerdict.BETTER, ScenarioVerdict.WORSE):
        heading = f"{each.verdict}: {each.share or each.amount}"
    else:
        heading = each.verdict
        details = [f"{each.share}: {line}".removeprefix(": ") for line in details]
    details += fill(each.reason, 30, max_lines=3).splitlines()
    _write(verdicts, row, heading, "\n".join(details), colour)


def _method(design: Design) -> str:
    duration = design.fixed.get("duration")
    target = f" The dotted line is the target, {number(design.target)}." if design.target else ""
    return (
        f"sweepfarm {design.command}, {counted(design.repeats, 'trial')}"
        f"{f' of {duration} s' if duration else ''} a scenario. Bars are means, and the dashed "
        f"line is the baseline's.{target} Whiskers and brackets give the interval of the "
        f"difference. {METHOD}"
    )
