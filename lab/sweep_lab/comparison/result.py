"""The result of a comparison: its exit code, and its changes as rows and sentences."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from sweep_core.errors import ExitCode
from sweep_lab.comparison.verdicts import FigureChange, Verdict
from sweep_lab.display.terminal import wrapped
from sweep_lab.display.wording import counted, number
from sweep_lab.reports.checks import CheckStatus, CiCheck, TextTable
from sweep_lab.results.result import Result

if TYPE_CHECKING:
    from sweep_lab.reports.page import Page

_HEADINGS = "setting", "figure", "verdict", "runs", "baseline", "candidate", "change", "interval"


@dataclass(kw_only=True)
class Comparison(Result):
    """What `compare` found. Its `rows` are its `changes`."""

    baseline: str
    candidate: str
    tolerance: float
    regressions: int
    unclear: int
    obstacles: list[str]
    notes: list[str]
    changes: list[FigureChange]

    is_strict = False

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [asdict(change) for change in self.changes]

    @property
    def exit_code(self) -> ExitCode:
        if self.regressions:
            return ExitCode.THRESHOLD_FAILED
        is_open = self.obstacles or (self.is_strict and self.unclear)
        return ExitCode.INVALID_RUN if is_open else ExitCode.DONE

    def checks(self) -> list[CiCheck]:
        judged = CiCheck.unless("the results can be judged", self.obstacles, CheckStatus.ERROR)
        return [judged, *(self._check(change) for change in self.changes if change.gated)]

    def _check(self, change: FigureChange) -> CiCheck:
        if change.verdict is Verdict.UNCLEAR:
            status = CheckStatus.ERROR if self.is_strict else CheckStatus.SKIPPED
        elif change.verdict is Verdict.WORSE:
            status = CheckStatus.FAILED
        else:
            status = CheckStatus.ERROR if change.verdict.fails else CheckStatus.PASSED
        *_, old, new, amount, interval = _row(change)
        message = f"{change.verdict}: from {old} to {new}"
        if change.interval:
            message += f", which is {amount} ({interval})"
        return CiCheck(f"{change.setting}: {change.metric}".removeprefix(": "), status, message)

    def tables(self) -> list[TextTable]:
        first = 0 if any(change.setting for change in self.changes) else 1
        rows = [_row(change)[first:] for change in self.changes]
        return [TextTable(_HEADINGS[first:], rows, range(3 - first, 8 - first))]

    def remarks(self) -> list[str]:
        return [f"{self._conclusion()}.", *self.notes]

    def describe(self) -> str:
        table = "".join(map(str, self.tables()))
        return table + wrapped([*self.notes, *self.obstacles, f"{self._conclusion()}."])

    def page(self) -> "Page":
        from sweep_lab.comparison.charts import change_charts
        from sweep_lab.reports.page import DataTable, Page, Section

        table = DataTable(_HEADINGS, list(map(_row, self.changes)), labels=3)
        text = "An interval that spans zero may be noise."
        return Page(
            title=self._conclusion(),
            subtitle=f"{self.candidate} against the baseline {self.baseline}",
            warnings=self.obstacles,
            findings=self.notes,
            sections=[Section("Changes", text, change_charts(self.changes), table)],
        )

    def _conclusion(self) -> str:
        over = f"over {100 * self.tolerance:g}%"
        if self.regressions:
            return (
                f"Regression in {counted(self.regressions, 'figure')}: beyond noise, and by {over}"
            )
        if self.obstacles:
            return "These results cannot be judged"
        if self.unclear:
            figures = counted(self.unclear, "figure")
            return f"No regression shown, but in {figures} the noise could hide a loss of {over}"
        return f"No regression of {over}"


def _row(change: FigureChange) -> list[str]:
    old, new, verdict = change.baseline, change.candidate, change.verdict

    def relative(amount: float) -> str:
        return f"{amount / abs(old):+,.1%}" if old else f"{amount:+,.3g}"

    shown = verdict.upper() if change.gated and verdict.fails else verdict
    return [
        change.setting,
        change.metric,
        shown if change.gated else f"{shown} (no gate)",
        " : ".join(map(str, change.runs)),
        number(old),
        number(new),
        "-" if old is None or new is None else relative(new - old),
        " to ".join(map(relative, change.interval)) if change.interval else "-",
    ]
