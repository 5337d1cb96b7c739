"""The result of an experiment: its exit code, its rows, and its summary in words."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sweep_core.errors import ExitCode, InputError
from sweep_core.files import writing
from sweep_lab.display.terminal import wrapped
from sweep_lab.display.wording import number, small_percent
from sweep_lab.experiments.curves import Measured, by_point
from sweep_lab.experiments.phases import phase_table
from sweep_lab.experiments.scaling.wording import nodes_table, speed_up_table, work_table
from sweep_lab.experiments.scenarios import Difference
from sweep_lab.experiments.store import (
    CHARTS,
    DESIGN,
    DIFFERENCES,
    LAST_COLUMNS,
    TABLE,
    Store,
    write_csv,
)
from sweep_lab.experiments.summary import ExperimentSummary, summarise
from sweep_lab.reports.checks import CheckStatus, CiCheck, TextTable
from sweep_lab.reports.signatures import check_replaceable
from sweep_lab.results.files import FORMAT_VERSION, REPORT, SUMMARY, well_formed, write_result
from sweep_lab.results.metrics import GAME_RATE, P99, SERVED, WIN_RATE
from sweep_lab.results.result import Result, Row
from sweep_lab.results.thresholds import ThresholdCheck, measured
from sweep_lab.workloads.registry import read_saved

if TYPE_CHECKING:
    from sweep_lab.reports.page import Page

_MOST_NODE_ROWS = 16
_SECOND_FIGURES = {P99.key: SERVED.key, GAME_RATE.key: WIN_RATE.key}
_DIFFERENCE_COLUMNS = (
    *("scenario", "given", "metric", "pairs", "baseline", "mean"),
    *("difference", "low", "high", "verdict", "reason"),
)


class ExperimentResult(ExperimentSummary, Result):
    """What `experiment` found. Its `rows` are its trials, as in `results.csv`."""

    folder: Path
    _store: Store

    @classmethod
    def of(cls, store: Store) -> Self:
        """Work the result out from a store's trials."""
        result = cls(**vars(summarise(store)))
        result.folder, result._store = store.folder, store
        return result

    def save(self) -> None:
        """Rewrite the tables and the summary in its folder."""
        check_replaceable(self.folder / TABLE, ",".join(LAST_COLUMNS), "table")
        check_replaceable(self.folder / SUMMARY, '"format_version"', "summary")
        self._store.write_table()
        if self.differences:
            check_replaceable(self.folder / DIFFERENCES, ",".join(_DIFFERENCE_COLUMNS), "table")
            write_csv(self.folder / DIFFERENCES, _DIFFERENCE_COLUMNS, map(_flat, self.differences))
        with writing():
            write_result(self.folder / SUMMARY, "experiment", self.summary())

    def save_report(self) -> "Page | None":
        """Write `report.html`, and the charts that are meant for pasting as SVG and PNG."""
        from sweep_lab.experiments.report import charts_to_paste
        from sweep_lab.reports.pictures import save_svg_and_png

        report = super().save_report()
        save_svg_and_png(lambda: charts_to_paste(self._store, self), self.folder / CHARTS)
        return report

    @property
    def rows(self) -> list[dict[str, object]]:
        return self._store.rows()

    @property
    def exit_code(self) -> ExitCode:
        if self.trials_done < self.trials_planned:
            return ExitCode.INTERRUPTED
        if self.trials_left_out:
            return ExitCode.INVALID_RUN
        return ExitCode.THRESHOLD_FAILED if self.thresholds_failed else ExitCode.DONE

    def as_json(self) -> dict[str, Any]:
        stored = {"format_version": FORMAT_VERSION, "kind": "experiment", **self.summary()}
        return stored | {"folder": str(self.folder)}

    def checks(self) -> list[CiCheck]:
        done, planned = self.trials_done, self.trials_planned
        missing = [f"only {done:,} of {planned:,} ran"] if done < planned else []
        of_points = (check for point in by_point(self._store) for check in _checks_of(point))
        return [CiCheck.unless("every trial ran", missing, CheckStatus.ERROR), *of_points]

    def tables(self) -> list[TextTable]:
        scaling = self.scaling
        return [
            *(self._means(), self._against_the_baseline(), self._phases()),
            *(speed_up_table(scaling), work_table(scaling), nodes_table(scaling, _MOST_NODE_ROWS)),
        ]

    def remarks(self) -> list[str]:
        return [*self.warnings, *(each for found in self.findings.values() for each in found)]

    def describe(self) -> str:
        paragraphs = *self.findings.values(), [f"Warning: {each}" for each in self.warnings]
        sentences = "\n\n".join(map(wrapped, filter(None, paragraphs)))
        return "".join(map(str, self.tables())) + sentences

    def _means(self) -> TextTable:
        other = _SECOND_FIGURES.get(self.metric, P99.key)

        def row(point: Row) -> list[str]:
            value = point.get(self.metric, {})
            return [
                point["label"],
                str(point["trials"]),
                number(value.get("mean")),
                " to ".join(map(number, value.get("interval") or [None])),
                number(point.get(other, {}).get("mean")),
                small_percent(point["error_rate"]),
                point["limited_by"] or "",
            ]

        first, second = map(_heading, (self.metric, other))
        headings = "setting", "trials", first, "95% interval", second, "errors", "limited by"
        return TextTable(headings, list(map(row, self.points)), range(1, 6))

    def _phases(self) -> TextTable:
        headings, rows = phase_table(self.points)
        return TextTable(headings, rows, range(3, len(headings)))

    def _against_the_baseline(self) -> TextTable:
        rows = [
            [each.label, each.amount, each.share, each.span, each.judgement]
            for each in self.differences
            if each.metric == self.metric
        ]
        first = f"against {next(iter(self.scenarios), '')}"
        headings = first, _heading(self.metric), "change", "95% interval", "verdict"
        return TextTable(headings, rows, range(1, 4))

    def page(self) -> "Page":
        from sweep_lab.experiments.report import experiment_page

        return experiment_page(self._store, self)


def _checks_of(point: Measured) -> Iterator[CiCheck]:
    """Whether a setting's trials were sound, and whether those that were held each threshold."""
    label = point.point.label
    if not (point.sound or point.left_out):
        yield CiCheck(f"{label}: trials are sound", CheckStatus.SKIPPED, "none ran")
        return
    problems = [f"repeat {t.repeat + 1}: {each}" for t in point.left_out for each in t.problems]
    yield CiCheck.unless(f"{label}: trials are sound", problems, CheckStatus.ERROR)
    by_expression = defaultdict[str, list[ThresholdCheck]](list)
    for trial in point.sound:
        for each in trial.result.thresholds:
            by_expression[each["expression"]].append(each)
    for expression, found in by_expression.items():
        status = CheckStatus.PASSED if all(each["passed"] for each in found) else CheckStatus.FAILED
        yield CiCheck(f"{label}: {expression}", status, "; ".join(map(measured, found)))


def _heading(key: str) -> str:
    return key.replace("_per_second", "/s").replace("_ms", ", ms")


def _flat(difference: Difference) -> dict[str, object]:
    row = asdict(difference)
    low, high = row.pop("interval") or (None, None)
    return row | {"low": low, "high": high}


def rebuild_report(folder: Path, *, pictures: bool = False, target: float | None = None) -> Path:
    """Write the report of an experiment, or of one measurement, from its files alone.

    An experiment keeps a new `target` from then on.
    """
    from sweep_lab.reports.page import save_pictures

    if not ((folder / DESIGN).exists() or (folder / SUMMARY).exists()):
        raise InputError(f"{folder} holds no results of run, load or experiment")
    with well_formed(folder):
        result: Result
        if (folder / DESIGN).exists():
            store = Store.read(folder)
            if target:
                store.design = replace(store.design, target=target)
                store.write_design()
            (result := ExperimentResult.of(store)).save()
        elif target:
            raise InputError(f"--target is for an experiment, and {folder} holds none")
        else:
            result = read_saved(folder)
        if pictures:
            save_pictures(result.page, folder / CHARTS)
        result.save_report()
    return folder / REPORT
