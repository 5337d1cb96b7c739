"""The types that every command's result shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar, Self

import msgspec

from sweep_core.errors import ExitCode, InputError
from sweep_core.settings import Change
from sweep_core.stats.phases import Phase
from sweep_core.stats.recovery import Recovery
from sweep_farm.nodes import NodeUse
from sweep_farm.tracing.trace import BoardTrace
from sweep_lab.display.wording import number
from sweep_lab.reports.checks import CheckStatus, CiCheck, TextTable
from sweep_lab.results.files import REPORT, SCHEDULE
from sweep_lab.results.metrics import Metric
from sweep_lab.results.thresholds import ThresholdCheck, measured

if TYPE_CHECKING:
    from sweep_lab.reports.page import Page

Row = Mapping[str, Any]

# One second holds too few boards for a steady rate, and many would hide a step.
CURRENT_S = 3


class Result(ABC):
    """What a command found. The keys of its `--json` are its attributes.

    `print` shows it as the command does, and a notebook shows its report. A subclass also derives
    from a dataclass, whose fields are those keys.

    Attributes:
        folder: Where its files were saved, if anywhere.
        tracebacks: Those of a strategy that raised.
        traces: The boards that `--trace` kept, the worst first.
    """

    folder: Path | None = None
    tracebacks: Sequence[str] = ()
    traces: Sequence[BoardTrace] = ()

    @property
    @abstractmethod
    def rows(self) -> Sequence[Row]:
        """Its main table, which `pandas.DataFrame` takes as it is."""

    @property
    @abstractmethod
    def exit_code(self) -> ExitCode:
        """What the command exits with: 0 unless something failed."""

    @abstractmethod
    def describe(self) -> str:
        """The text that the command prints."""

    @abstractmethod
    def page(self) -> "Page":
        """The content of its report."""

    def checks(self) -> list[CiCheck]:
        """The reasons for its exit code, as the test cases of a CI report."""
        return []

    def tables(self) -> list[TextTable]:
        """The tables of a CI report."""
        return []

    def remarks(self) -> list[str]:
        """The sentences that end a CI report."""
        return []

    def summary(self) -> dict[str, Any]:
        """Its fields as plain data."""
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields

    def as_json(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return self.summary()

    def save_report(self) -> "Page | None":
        """Write `report.html` into its folder, if it has one, and return its content."""
        if not self.folder:
            return None
        from sweep_lab.reports.page import save_page  # late: matplotlib is slow to import

        save_page(drawn_once := cache(self.page), self.folder / REPORT)
        return drawn_once()

    def __str__(self) -> str:
        raised = [f"The strategy raised:\n{each}" for each in self.tracebacks]
        return "\n".join([*raised, self.describe()])

    def _repr_html_(self) -> str:
        from sweep_lab.reports.page import render

        return render(self.page, is_fragment=True)


class UnsavedResultError(InputError):
    """The work was done, but its files could not be written. `result` is what it found."""

    result: Result


@contextmanager
def saving(result: Result) -> Iterator[None]:
    """Attach `result` to a failure to write its files, so that the caller still has it."""
    try:
        yield
    except InputError as error:
        unsaved = UnsavedResultError(str(error))
        unsaved.result = result
        raise unsaved from None


class Measurement(Result):
    """The result of a workload. Experiments and comparisons know results only as this.

    The attributes here are defaults, for a workload whose summary has no such key.

    Attributes:
        timeline: A row for each second.
        played_as: The way of playing that it chose for itself, with any tuning in brackets.
        nodes: What its workers used of each node that they ran on.
        changes: Those that the server's settings had, timed as the timeline is.
        phases: The stretches between the changes; none if there was no change.
        recovery: Whether it got back to its first phase's level; None if there was no change.
        recovery_s: How long that took. It is 0 if it was never degraded, and None if it did not
            recover or that is unknown.
        steered: Whether some of `changes` were made by hand, on the live page.
        schedule: For a steered one that has just been measured, the TOML that repeats its changes.
    """

    kind: ClassVar[str]
    latency_title: ClassVar[str] = "All replies"

    timeline: Sequence[Row] = ()
    seed: int | None = None
    duration_s: float
    planned_duration_s: float | None = None
    requests: int = 0
    errors: int = 0
    limited_by: str | None = None
    limit_reason: str = ""
    played_as: str = ""
    board_ms: Mapping[str, float] | None = None
    nodes: Sequence[NodeUse] = ()
    thresholds: Sequence[ThresholdCheck] = ()
    notes: Sequence[str] = ()
    changes: Sequence[Change] = ()
    phases: Sequence[Phase] = ()
    recovery: Recovery | None = None
    recovery_s: float | None = None
    steered: bool = False
    schedule: str = ""

    @classmethod
    def read(cls, summary: object, timeline: Sequence[Row] = ()) -> Self:
        """Build one from a summary, given as a dataclass or as plain data, checking its types."""
        result = msgspec.convert(summary, cls, from_attributes=True)
        result.timeline = timeline
        return result

    @property
    def rows(self) -> Sequence[Row]:
        return self.timeline

    @property
    @abstractmethod
    def metrics(self) -> Sequence[Metric]:
        """The figures by which it is compared."""

    @property
    @abstractmethod
    def problems(self) -> list[str]:
        """Why its figures must not be averaged or compared; empty if they may be."""

    @property
    @abstractmethod
    def conditions(self) -> dict[str, object]:
        """The options and settings in which two results must agree to be repeats."""

    @property
    def failed_thresholds(self) -> list[str]:
        return [each["expression"] for each in self.thresholds if not each["passed"]]

    @property
    def steering_in_words(self) -> list[str]:
        """The sentence that a steered result carries; none for another."""
        text = (
            f"Steered by hand, so its figures mix several settings. {SCHEDULE} repeats the changes."
        )
        return [text] * self.steered

    def checks(self) -> list[CiCheck]:
        # A search in which no rate held has a problem, and yet was measured well.
        is_measured = self.exit_code is ExitCode.THRESHOLD_FAILED
        status = CheckStatus.FAILED if is_measured else CheckStatus.ERROR
        checks = [CiCheck.unless("the result is valid", self.problems, status)]
        for each in self.thresholds:
            status, message = CheckStatus.PASSED, measured(each)
            if not each["passed"]:
                status = CheckStatus.FAILED
            elif self.problems:
                status, message = CheckStatus.SKIPPED, f"{message}, in a result that is not valid"
            checks.append(CiCheck(each["expression"], status, message))
        return checks

    def tables(self) -> list[TextTable]:
        rows = [
            *(
                [f"{each.name}, {each.unit}", number(self.figure(each.key))]
                for each in self.metrics
            ),
            ["Requests", f"{self.requests:,}"],
            ["Errors", f"{self.errors:,}"],
            ["Duration, s", number(self.duration_s)],
        ]
        return [TextTable(("figure", "value"), rows, range(1, 2)), *self.own_tables()]

    def own_tables(self) -> list[TextTable]:
        """The tables that only this workload has."""
        return []

    def remarks(self) -> list[str]:
        return [*filter(None, [self.limit_reason]), *self.steering_in_words, *self.notes]

    def problems_for(self, metric: Metric) -> list[str]:
        """Why an experiment that is ranked by `metric` must leave it out."""
        return self.problems

    @property
    def item_conditions(self) -> dict[str, object]:
        """The conditions that fix the work of a board or game, where no figure shows that work."""
        return {}

    def figure(self, key: str) -> float | None:
        """The value of a `Metric`'s key; None if it was not measured."""
        return getattr(self, key, None)

    def current(self, key: str) -> float | None:
        """A column's mean over the timeline's last `CURRENT_S` rows; None if they lack it."""
        values = [row[key] for row in self.timeline[-CURRENT_S:] if row[key] is not None]
        return fmean(values) if values else None

    def standard_error(self, key: str) -> float | None:
        """That of a figure; None if it must be estimated from the timeline."""
        return None
