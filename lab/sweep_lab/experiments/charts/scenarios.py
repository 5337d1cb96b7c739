"""The chart of scenarios against their baseline. It stands alone, to be pasted elsewhere."""

from collections.abc import Sequence
from textwrap import fill, wrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep_lab.display.wording import counted, number
from sweep_lab.experiments.charts.labels import GREY, footnote, subtitle
from sweep_lab.experiments.curves import Measured
from sweep_lab.experiments.design import Design
from sweep_lab.experiments.scenarios import METHOD, Difference, ScenarioVerdict, what_it_sets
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
_CHANGE_WIDTH, _MOST_LINES = 42, 8
_LETTER_INCHES = 0.092


def scenario_chart(design: Design, group: Sequence[Measured], rows: Sequence[Difference]) -> Figure:
    """Three columns: what each scenario changes, its bar, and its difference from the baseline."""
    metric, given, baseline, count = design.headline, rows[0].given, group[0], len(group)
    changes = [_broken(what_it_sets(design, point)) for point in group]
    row_inches = 0.42 + 0.16 * max(3, *map(len, changes))
    longest = max((len(line) for lines in changes for line in lines), default=0)
    widths = max(_LETTER_INCHES * longest, 2.9), 2.8, 2.4
    figure = Figure(figsize=(sum(widths) + 0.4, 2 + row_inches * count), layout="constrained")
    names, bars, verdicts = figure.subplots(1, 3, sharey=True, width_ratios=widths)
    title = f"{metric.name} by scenario{f', with {given}' if given else ''}"
    names.set_title(fill(title, 60))
    subtitle(names, design.title)
    names.set_ylim(count - 0.5, -0.5)
    for text_column in (names, verdicts):
        text_column.set_axis_off()

    for row, (name, lines) in enumerate(zip(design.scenarios, changes, strict=True)):
        _write(names, row, name, "\n".join(lines) or ("the same as the baseline" if row else ""))
    own = baseline.mean(metric.key)
    failure = fill(f"failing: {baseline.failure}", 30, max_lines=3) if baseline.failure else ""
    _write(verdicts, 0, "baseline", failure)
    _bar(bars, 0, own, _BASELINE)
    for row, each in enumerate(rows, 1):
        mean = each.mean if each.pairs else group[row].mean(metric.key)
        _bar(bars, row, mean, _COLOURS[each.verdict])
        _difference(bars, verdicts, row, each, design.repeats)
    if own is not None:
        bars.axvline(own, color="black", linestyle="--", linewidth=1)
    if design.target:
        bars.axvline(design.target, color="black", linestyle=":", linewidth=1)
    if all((point.mean(metric.key) or 0) >= 0 for point in group):
        bars.set_xlim(left=0)  # a wide interval may reach below what is possible
    better = "higher" if metric.higher_is_better else "lower"
    bars.set_xlabel(f"{metric.unit} ({better} is better)", size=11)
    bars.xaxis.set_major_formatter(PLAIN_NUMBERS)
    bars.locator_params(axis="x", nbins=4)
    bars.tick_params(left=False)
    bars.grid(axis="y", visible=False)
    footnote(figure, _method(design))
    return figure


def _broken(changes: list[str]) -> list[str]:
    """The lines that the changes take, as far as there is room."""
    lines = [line for change in changes for line in _lines(change)]
    return lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 1], "..."]


def _lines(change: str) -> list[str]:
    if len(change) > _CHANGE_WIDTH and " " not in change:  # break after the name, not in the value
        change = change.replace("=", "= ", 1)
    return wrap(change, _CHANGE_WIDTH, subsequent_indent="    ")


def _write(axes: Axes, row: int, heading: str, detail: str, colour: str = "black") -> None:
    """A heading with small print below it, the two centred on a row."""
    heading = fill(heading, 28, max_lines=2, placeholder=" ...")
    split = 0, 6 * len(detail.splitlines()) - 7.5 * len(heading.splitlines())
    for text, size, weight, ink, side in (
        (heading, 12, "bold", colour, "bottom"),
        (detail, 10, "normal", GREY, "top"),
    ):
        written = axes.annotate(text, (0, row), split, textcoords="offset points", va=side)
        written.set(size=size, weight=weight, color=ink, in_layout=False)


def _bar(axes: Axes, row: int, mean: float | None, colour: str) -> None:
    if mean is not None:
        axes.barh(row, mean, 0.36, color=colour)
        label = axes.annotate(number(mean), (0, row - 0.18), (4, 3), textcoords="offset points")
        label.set(size=11, bbox={"color": "white", "pad": 0.5})


def _difference(bars: Axes, verdicts: Axes, row: int, each: Difference, repeats: int) -> None:
    detail = f"{each.amount} ({each.span})" if each.interval else each.amount
    if each.interval and each.mean is not None:
        margin = (each.interval[1] - each.interval[0]) / 2
        bars.errorbar(each.mean, row, xerr=margin, color="black", capsize=4)
    if each.verdict in (ScenarioVerdict.BETTER, ScenarioVerdict.WORSE):
        heading = f"{each.verdict}: {each.share or each.amount}"
    else:
        heading = each.verdict
        detail = f"{each.share}: {detail}" if each.share else detail.removesuffix("-")
    few = f"from only {counted(each.pairs, 'repeat')}" if 1 < each.pairs < repeats else ""
    lines = *wrap(detail, 32), *wrap(each.reason or few, 30, max_lines=3)
    _write(verdicts, row, heading, "\n".join(lines), _COLOURS[each.verdict])


def _method(design: Design) -> str:
    duration = design.fixed.get("duration")
    target = f" The dotted line is the target, {number(design.target)}." if design.target else ""
    return (
        f"sweepfarm {design.command}, {counted(design.repeats, 'trial')}"
        f"{f' of {duration} s' if duration else ''} a scenario. Bars are means, and the dashed "
        f"line is the baseline's.{target} Whiskers and brackets give the interval of the "
        f"difference. {METHOD}"
    )
