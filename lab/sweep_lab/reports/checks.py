"""What a CI report is made of: checks that pass or fail, a few tables, and notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from sweep_core.errors import ExitCode
from sweep_lab.display.terminal import text_table


class CheckStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"  # it was measured, and missed its limit
    ERROR = "error"  # the measurement itself went wrong
    SKIPPED = "skipped"  # it cannot be told, and that fails nothing


@dataclass(frozen=True)
class CiCheck:
    """One test case. Its name holds no measured figure, since CI follows it from run to run."""

    name: str
    status: CheckStatus
    message: str = ""

    @classmethod
    def unless(cls, name: str, problems: Sequence[str], status: CheckStatus) -> "CiCheck":
        """A check that passes without `problems`, and has `status` with any."""
        return cls(name, status if problems else CheckStatus.PASSED, "; ".join(problems))

    @property
    def fails(self) -> bool:
        return self.status in (CheckStatus.FAILED, CheckStatus.ERROR)


@dataclass(frozen=True)
class TextTable:
    """A table of text, whose columns in `figures` are set to the right."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    figures: range

    def __str__(self) -> str:
        return text_table(self.headings, self.rows, self.figures) if self.rows else ""


@dataclass(frozen=True)
class CheckReport:
    """A command's verdict. Some check fails if, and only if, `exit_code` is not 0."""

    command: str
    exit_code: ExitCode
    checks: Sequence[CiCheck]
    tables: Sequence[TextTable] = ()
    notes: Sequence[str] = ()
    duration_s: float = 0


def printable(text: str) -> str:
    """Spell out control characters, which XML forbids and terminals obey. Line feeds stay."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
