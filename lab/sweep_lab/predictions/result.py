"""The result of a prediction, in words and as a page."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import msgspec

from sweep_core.errors import ExitCode
from sweep_core.files import writing
from sweep_farm.simulator.whole_run import PredictedPhase
from sweep_lab.display.terminal import labelled
from sweep_lab.display.traces import traces_line
from sweep_lab.display.wording import counted, number, percent
from sweep_lab.results.files import SUMMARY, write_result
from sweep_lab.results.result import Result, Row
from sweep_lab.results.traces import write_traces

if TYPE_CHECKING:
    from sweep_lab.reports.page import Page

_BAR_WIDTH = 30
_VIRTUAL = "These boards are among those that were simulated, and their times are virtual."


@dataclass(kw_only=True)
class Prediction(Result):
    """What `predict` found. Its `rows` are the contest asked about, and what a target needs."""

    kind: ClassVar[str] = "predict"

    points_per_second: float
    points_per_second_interval: list[float]
    score: int
    duration_s: float
    planned_duration_s: float
    points_per_board: float
    perfect_share: float
    requests_per_second: float
    board_ms: dict[str, float]
    worker_cpu: float
    server_cpu: float
    limited_by: str
    strategy: str
    strategy_reason: str
    workers: int
    shards: int
    boards_outstanding: int
    requests_in_flight: int
    boards_simulated: int
    phases: list[PredictedPhase]
    notes: list[str]
    tracebacks: list[str]
    target: dict[str, Any] | None
    extrapolating: bool
    extrapolations: list[str]
    costs: dict[str, float]
    settings: dict[str, str]

    @classmethod
    def read(cls, summary: Row) -> Self:
        """Build one from what `save` stored, checking its types."""
        return msgspec.convert({"target": None, **summary}, cls)

    def save(self, folder: Path) -> None:
        """Write its summary, its traces and its report into `folder`."""
        with writing():
            write_result(folder / SUMMARY, self.kind, self.as_json())
            write_traces(folder, self.traces)
        self.folder = folder
        self.save_report()

    @property
    def rows(self) -> list[Row]:
        answers = filter(None, [self.summary(), self.target and self.target["needs"]])
        return [
            {k: v for k, v in row.items() if isinstance(v, str | float | int)} for row in answers
        ]

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.FAILED if self.tracebacks else ExitCode.DONE

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in self.summary().items() if value is not None}

    def describe(self) -> str:
        whole = sum(self.board_ms.values()) or 1
        bars = [
            ("" if index else "Board's time", f"{phase:<10}{ms:>10,.1f} ms  {bar}".rstrip())
            for index, (phase, ms) in enumerate(self.board_ms.items())
            for bar in ["#" * round(_BAR_WIDTH * ms / whole)]
        ]
        caveats = [("Extrapolated", reason) for reason in self.extrapolations]
        remarks = *traces_line(self.traces), *self._remarks()
        return labelled([*self._figures(), *bars, *remarks, *caveats], indent=14)

    def page(self) -> "Page":
        from sweep_lab.reports.drawing import MOST_ROWS, stacked_bars
        from sweep_lab.reports.page import Page, Section, settings_section
        from sweep_lab.reports.traces import traces_section

        title, subtitle, *findings = map(": ".join, [*self._figures(), *self._remarks()])
        chart = stacked_bars("The mean board", "ms", [("", self.board_ms)])
        rates = [(each["label"], {"": each["points_per_second"]}) for each in self.phases]
        sections = [
            Section("The strategy raised", listings=self.tracebacks),
            Section(
                "Phases", "", stacked_bars("Score by phase", "points a second", rates[:MOST_ROWS])
            ),
            Section("Where a board's time goes", "", chart),
            traces_section(self.traces, _VIRTUAL),
            settings_section(self.settings),
        ]
        return Page(title, subtitle, self.extrapolations, findings=findings, sections=sections)

    def _figures(self) -> list[tuple[str, str]]:
        low, high = map(number, self.points_per_second_interval)
        busy = f"workers {self.worker_cpu:.0%} busy, shards {self.server_cpu:.0%}"
        each = f"{number(self.points_per_board)} points each, {percent(self.perfect_share)} perfect"
        return [
            ("Predicted", f"{number(self.points_per_second)} points/s ({low} to {high})"),
            ("Score", f"{self.score:,} in {self.duration_s:.1f} s"),
            ("Strategy", f"{self.strategy}  {self.strategy_reason}".strip()),
            ("Cluster", _cluster(vars(self))),
            ("Boards", f"{each}, {number(self.requests_per_second)} requests/s"),
            ("Limit", f"{self.limited_by} ({busy})"),
        ]

    def _remarks(self) -> list[tuple[str, str]]:
        target = [("Target", _target(self.target, self.settings))] if self.target else []
        phases = [("Phase", _phase(each)) for each in self.phases]
        return phases + target + [("Note", note) for note in self.notes]


def _cluster(answer: Row) -> str:
    sizes = {"worker": "workers", "shard": "shards", "board": "boards_outstanding"}
    return ", ".join(counted(answer[key], noun) for noun, key in sizes.items())


def _phase(phase: PredictedPhase) -> str:
    span = f"{phase['from_s']:g} to {phase['to_s']:g} s"
    return f"{span}, {phase['label']}: {number(phase['points_per_second'])} points/s"


def _target(target: Row, settings: Row) -> str:
    if not (needs := target["needs"]):
        handlers = settings.get("APP__HANDLERS")
        why = (
            f"with {handlers} handlers; raise APP__HANDLERS" if handlers else "at any cap on boards"
        )
        return f"{target['score']:,} is out of reach of this strategy {why}"
    return (
        f"{target['score']:,} needs {_cluster(needs)} "
        f"(APP__MAX_BOARDS={needs['boards_outstanding']}), predicted to score {needs['score']:,}"
    )
