"""The report of an experiment."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import fmean

from matplotlib.figure import Figure

from sweep_lab.display.wording import counted, percent, small_percent, some_of
from sweep_lab.experiments.axes import SCENARIO
from sweep_lab.experiments.charts.curves import curve_charts
from sweep_lab.experiments.charts.heat_maps import heat_map_charts
from sweep_lab.experiments.charts.scaling import efficiency_chart, speed_up_chart
from sweep_lab.experiments.charts.scenarios import scenario_chart
from sweep_lab.experiments.charts.timelines import ramp_charts, timeline_charts
from sweep_lab.experiments.curves import Curve, Measured, best_of, by_point, families
from sweep_lab.experiments.design import Design, TrialKey
from sweep_lab.experiments.findings import effects, with_margin
from sweep_lab.experiments.heat_map import heat_maps
from sweep_lab.experiments.phases import phase_table, spelt_out
from sweep_lab.experiments.scaling.wording import nodes_table, speed_up_table, work_table
from sweep_lab.experiments.scenarios import METHOD, Difference, scenario_groups, what_it_sets
from sweep_lab.experiments.service_table import SERVICE
from sweep_lab.experiments.store import CHARTS, DIFFERENCES, TABLE, Store, trial_file
from sweep_lab.experiments.summary import ExperimentSummary
from sweep_lab.reports.checks import TextTable
from sweep_lab.reports.drawing import BOARD_PHASES, MOST_ROWS, Record, percentiles, stacked_bars
from sweep_lab.reports.page import DataTable, Page, Section, settings_section, table_of
from sweep_lab.reports.phases import ramp_section
from sweep_lab.results.metrics import METRICS, P50, P99, SCORE, SERVED, THROUGHPUT, WIN_RATE, Metric

MOST_CHARTS = 12
_SAVED = f"{CHARTS}/ has this as SVG and PNG."


def experiment_page(store: Store, summary: ExperimentSummary) -> Page:
    design, points, metric = store.design, by_point(store), store.design.headline
    measured = [point for point in points if point.sound]
    along_each_axis = list(families(store, points, metric))
    best, found = best_of(points, metric), summary.findings
    held = {name: f"{text}, where not varied" for name, text in design.held.items()}
    return Page(
        title=design.title,
        subtitle=f"An experiment on sweepfarm {design.command}: {counted(len(points), 'setting')}, "
        f"{counted(design.repeats, 'repeat')} of each in shuffled order",
        warnings=summary.warnings,
        tiles={
            f"{'best ' * (len(points) > 1)}{metric.name.lower()}, {metric.unit}": best
            and best.mean(metric.key),
            "trials run": f"{summary.trials_done:,} of {design.trials:,}",
            "left out": summary.trials_left_out,
        },
        findings=found["overview"],
        sections=[
            *_scaling(summary),
            _curves(along_each_axis, metric, design.target),
            _scenarios(design, points, summary.differences),
            Section("Heat map", _SAVED, _heat_maps(design, points)),
            ramp_section(_ramps(points, metric)),
            _phases(design, points, summary),
            Section("What the target needs", findings=found["target"]),
            _effects(list(chain(*along_each_axis)), metric, found["effects"]),
            *_supporting_curves(store, points, metric),
            _latency(measured, is_injected=SERVICE not in design.fixed),
            _board_time([point for point in measured if point.sound[0].result.board_ms]),
            _results(points, metric),
            _ways(measured),
            _left_out(points),
            _notes(measured),
            _what_scenarios_set(design, points),
            settings_section(held | design.fixed | design.place, "What the trials had in common."),
        ],
    )


def charts_to_paste(store: Store, summary: ExperimentSummary) -> dict[str, Figure]:
    """The charts that are also saved on their own, by their files' names."""
    design, points = store.design, by_point(store)
    kinds = {
        "scenarios": _scenario_charts(design, points, summary.differences),
        "heat-map": _heat_maps(design, points),
        "timeline": _timelines(design, points, [design.headline]),
        "ramp": _ramps(points, design.headline),
        "scaling": list(map(speed_up_chart, summary.scaling[:MOST_CHARTS])),
    }
    return {
        f"{kind}-{number}" if number > 1 else kind: figure
        for kind, figures in kinds.items()
        for number, figure in enumerate(figures, 1)
    }


def _scaling(summary: ExperimentSummary) -> Iterator[Section]:
    def shown(table: TextTable) -> DataTable:
        return DataTable(table.headings, table.rows, table.figures.start)

    if not (scaling := summary.scaling):
        return
    kinds = speed_up_chart, efficiency_chart
    yield Section(
        "Scaling",
        "Speed-up is against the fewest workers, repeat by repeat, and efficiency is its share of "
        f"the ideal. Intervals are at 95%. {CHARTS}/ has the speed-up as SVG and PNG.",
        [draw(each) for each in scaling[: MOST_CHARTS // len(kinds)] for draw in kinds],
        shown(speed_up_table(scaling)),
        summary.findings["scaling"],
    )
    text = "A speed-up compares like with like only if the work is the same at every size."
    yield Section("The work at each size", text, table=shown(work_table(scaling)))
    text = (
        "From each size's median trial. Cores are real ones, within any container's quota; nodes "
        "on one machine may share them. How busy the machine was includes every other process."
    )
    yield Section("Use by node", text, table=shown(nodes_table(scaling, MOST_ROWS)))


def _scenario_charts(
    design: Design, points: list[Measured], differences: list[Difference]
) -> list[Figure]:
    main = [each for each in differences if each.metric == design.headline.key]
    return [
        scenario_chart(design, group, [each for each in main if each.given == given])
        for given, group in islice(scenario_groups(design, points).items(), MOST_CHARTS)
    ]


def _heat_maps(design: Design, points: list[Measured]) -> list[Figure]:
    charts = (f for maps in heat_maps(design, points) for f in heat_map_charts(maps, design.target))
    return list(islice(charts, MOST_CHARTS))


def _ramps(points: list[Measured], metric: Metric) -> list[Figure]:
    return list(islice((f for point in points for f in ramp_charts(point, metric)), MOST_CHARTS))


def _timelines(design: Design, points: list[Measured], metrics: list[Metric]) -> list[Figure]:
    groups = scenario_groups(design, points).values()
    baselines = {other.point.label: baseline for baseline, *others in groups for other in others}
    charts = (
        figure
        for point in points
        if point.changes
        for metric in metrics
        for figure in timeline_charts(point, metric, baselines.get(point.point.label))
    )
    return list(islice(charts, MOST_CHARTS))


def _phases(design: Design, points: list[Measured], summary: ExperimentSummary) -> Section:
    metrics = [design.headline, SERVED if design.headline is P99 else P99]
    figures = _timelines(design, points, metrics)
    text = (
        "The table has means over the trials. Recovery is the time from a change until throughput, "
        "errors and latency are back at the first phase's level to stay."
    )
    if len(figures) == MOST_CHARTS:
        text += f" There are at most {MOST_CHARTS} charts; the table has every setting."
    table = DataTable(*phase_table(summary.points), labels=3)
    schedules = {some_of(list(map(spelt_out, p.changes)), MOST_CHARTS): None for p in points}
    listed = [f"Schedule: {each}." for each in schedules if each][:MOST_CHARTS]
    findings = [*listed, *summary.findings["recovery"]]
    return Section("Changes over time", text, figures, table, findings)


def _scenarios(design: Design, points: list[Measured], differences: list[Difference]) -> Section:
    names = {metric.key: f"{metric.name.lower()}, {metric.unit}" for metric in METRICS}
    rows = [
        (
            *(each.label, names.get(each.metric, each.metric), each.judgement),
            *(each.baseline, each.mean, each.amount, each.share, each.span),
        )
        for each in differences
    ]
    headings = (
        *("scenario", "figure", "verdict"),
        *("baseline", "mean", "difference", "change", "95% interval"),
    )
    return Section(
        "Against the baseline",
        f"{METHOD} {DIFFERENCES} has the table, and {CHARTS}/ the chart as SVG and PNG.",
        _scenario_charts(design, points, differences),
        DataTable(headings, rows, labels=3),
    )


def _what_scenarios_set(design: Design, points: list[Measured]) -> Section:
    group = next(iter(scenario_groups(design, points).values()), [])
    rows = [(each.point.levels[SCENARIO], "; ".join(what_it_sets(design, each))) for each in group]
    text = "The first is the baseline. The others are listed with what differs from it."
    return Section("Scenarios", text, table=DataTable(("scenario", "sets"), rows, labels=2))


def _curves(along: Iterable[list[Curve]], metric: Metric, target: float | None = None) -> Section:
    main = (f for f in along if not f[0].is_a_cross_section and f[0].axis.name != SCENARIO)
    charts = (figure for family in main for figure in curve_charts(family, target))
    figures = list(islice(charts, MOST_CHARTS + 1))
    text = "Means over the repeats, with 95% intervals."
    if len(figures) > MOST_CHARTS:
        text += f" These are the first {MOST_CHARTS} charts; the tables have every setting."
    return Section(metric.name, text, figures[:MOST_CHARTS])


def _supporting_curves(store: Store, points: list[Measured], metric: Metric) -> Iterator[Section]:
    if metric in (SERVED, THROUGHPUT):
        yield _curves(families(store, points, P99), P99)
    elif metric in (SCORE, P99):
        rate = SERVED if metric is P99 else THROUGHPUT
        along = families(store, points, rate)
        yield _curves((family for family in along if family[0].axis.is_scaling), rate)


def _effects(curves: list[Curve], metric: Metric, findings: list[str]) -> Section:
    rows = [
        {
            "setting": effect.curve.axis.name.replace("+", " + "),
            "change": effect.span,
            "with": effect.curve.given or None,
            metric.unit: "+" * (effect.change.mean > 0) + with_margin(effect.change),
            "beyond noise": effect.is_beyond_noise,
        }
        for effect in effects(curves)
    ]
    table = _without_empty_columns(rows, labels=2 + any(row["with"] for row in rows))
    return Section("What matters most", findings=findings, table=table)


def _without_empty_columns(rows: Sequence[Record], labels: int = 1) -> DataTable:
    filled = {name for row in rows for name, value in row.items() if value is not None}
    return table_of(rows, {name: name for row in rows for name in row if name in filled}, labels)


def _first_rows(points: list[Measured]) -> str:
    return f" The first {MOST_ROWS} settings." if len(points) > MOST_ROWS else ""


def _latency(points: list[Measured], is_injected: bool) -> Section:
    rows = [
        (point.point.label, {metric.key: point.mean(metric.key) for metric in (P50, P99)})
        for point in points[:MOST_ROWS]
    ]
    included = ", the injected wait included" if is_injected else ""
    text = f"Means of each trial's percentiles{included}.{_first_rows(points)}"
    title = points[0].sound[0].result.latency_title if points else ""
    return Section("Latency percentiles", text, percentiles(title, rows))


def _board_time(points: list[Measured]) -> Section:
    def phases_ms(point: Measured) -> dict[str, float]:
        boards = [trial.result.board_ms or {} for trial in point.sound]
        return {phase: fmean(board[phase] for board in boards) for phase in boards[0]}

    bars = [(point.point.label, phases_ms(point)) for point in points[:MOST_ROWS]]
    figures = stacked_bars("The mean board", "ms", bars)
    return Section("Where a board's time goes", BOARD_PHASES + _first_rows(points), figures)


def _results(points: list[Measured], metric: Metric) -> Section:
    def row(point: Measured) -> dict[str, object]:
        value, perfect = point.estimate(metric.key), point.mean("perfect_share")
        won = point.mean(WIN_RATE.key)
        return {
            "setting": point.point.label,
            "trials": len(point.sound),
            f"{metric.name.lower()}, {metric.unit}": value and with_margin(value),
            "simulator": point.prediction and point.prediction[SCORE.key],
            "perfect": None if perfect is None else percent(perfect),
            "p99, ms": None if metric is P99 else point.mean(P99.key),
            "won": percent(won) if won is not None and metric is not WIN_RATE else None,
            "errors": point.mean("errors"),
            "error rate": small_percent(point.error_rate) if point.error_rate else None,
            "limited by": point.limited_by,
        }

    table = _without_empty_columns(list(map(row, points)))
    return Section("Results", f"Means, with 95% intervals. {TABLE} has every trial.", table=table)


def _ways(points: list[Measured]) -> Section:
    rows = [(point.point.label, "; ".join(point.played_as)) for point in points if point.played_as]
    text = "A built-in strategy fits itself to each server's settings."
    return Section("How it played", text, table=DataTable(("setting", "way"), rows, labels=2))


def _left_out(points: list[Measured]) -> Section:
    rows = [
        (
            point.point.label,
            "; ".join(trial.problems),
            trial_file(TrialKey(trial.point, trial.repeat)),
        )
        for point in points
        for trial in point.left_out
    ]
    text = "To try one again, delete its file and repeat the command."
    return Section(
        "Trials left out", text, table=DataTable(("setting", "why", "file"), rows, labels=3)
    )


def _notes(points: list[Measured]) -> Section:
    rows = [
        (point.point.label, note)
        for point in points
        for note in dict.fromkeys(note for trial in point.sound for note in trial.result.notes)
    ]
    return Section("Notes from the trials", table=DataTable(("setting", "note"), rows, labels=2))
