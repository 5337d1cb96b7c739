"""The files of `--junit` and `--markdown`, which always agree with the command's exit code."""

import errno
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Self

from sweep_core.errors import ExitCode, InputError, SweepfarmError
from sweep_lab.reports.checks import CheckReport, CheckStatus, CiCheck
from sweep_lab.reports.junit import SIGNATURE, junit_xml
from sweep_lab.reports.markdown import BEGIN, is_one_report, markdown
from sweep_lab.reports.signatures import check_replaceable
from sweep_lab.results.result import Result, UnsavedResultError, saving

_COMPLETED = "the command completed"
# GitHub's file for a step's summary has no suffix.
_MARKDOWN_SUFFIXES = "", ".md", ".markdown"


class CiFiles:
    """Call `write` with the result in this block. If the block raises, the files get the error.

    Entering it refuses a path that cannot be written, and voids the report of an earlier run.
    """

    def __init__(self, command: str, junit: Path | None, markdown: Path | None) -> None:
        self._command, self._began_at = command, monotonic()
        wanted = (_JUnitFile, junit), (_MarkdownFile, markdown)
        self._files = [kind(path) for kind, path in wanted if path]

    def __enter__(self) -> Self:
        # This is what stays if the process is killed.
        unfinished = self._report(None, SweepfarmError("it is still running, or was killed"))
        try:
            if len({os.path.realpath(file.path) for file in self._files}) < len(self._files):
                raise InputError("--junit and --markdown name the same file")
            for file in self._files:
                file.prepare(unfinished)
        except InputError as error:
            self.write_error(error)
            raise
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error:
            self.write_error(error)

    def write(self, result: Result, error: SweepfarmError | None = None) -> None:
        """Write a result's report, with any `error` that fails the command all the same."""
        for file in self._files:
            with saving(result):
                file.write(self._report(result, error))

    def write_error(self, error: BaseException) -> None:
        """Write a failing report to each file that takes it."""
        result = error.result if isinstance(error, UnsavedResultError) else None
        for file in self._files:
            with suppress(InputError):  # it would hide the first error
                file.write(self._report(result, error))

    def _report(self, result: Result | None, error: BaseException | None) -> CheckReport:
        code, checks = (result.exit_code, result.checks()) if result else (ExitCode.FAILED, [])
        tables, notes = (result.tables(), result.remarks()) if result else ([], [])
        if error:
            code, cause = _explained(error)
            checks = [CiCheck(_COMPLETED, CheckStatus.ERROR, cause), *checks]
        elapsed_s = monotonic() - self._began_at
        return CheckReport(self._command, code, _agreeing(checks, code), tables, notes, elapsed_s)


def _explained(error: BaseException) -> tuple[ExitCode, str]:
    if isinstance(error, SweepfarmError):
        return error.exit_code, str(error)
    if isinstance(error, KeyboardInterrupt):
        return ExitCode.INTERRUPTED, "it was interrupted"
    return ExitCode.FAILED, f"{type(error).__name__}: {error}"


def _agreeing(checks: list[CiCheck], code: ExitCode) -> list[CiCheck]:
    """Hold checks to the exit code, which has the last word."""
    if not code:
        return [replace(c, status=CheckStatus.SKIPPED) if c.fails else c for c in checks]
    if any(check.fails for check in checks):
        return checks
    return [CiCheck(_COMPLETED, CheckStatus.ERROR, f"it ended with exit code {code:d}"), *checks]


class _ReportFile(ABC):
    """Where a report goes: a file, a pipe or a standard stream."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def prepare(self, unfinished: CheckReport) -> None:
        """Raise `InputError` unless it can be written. An earlier report becomes `unfinished`."""
        with self._naming_errors():
            if self._standard_stream():
                return
            if not self.path.exists():
                # No file is left, since one in the folder of --out would make that count as used.
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch()
                self.path.resolve().unlink()
            elif self.path.is_fifo():  # to open and close it would end its reader
                if not os.access(self.path, os.W_OK):
                    raise OSError(errno.EACCES, os.strerror(errno.EACCES))
            elif self.path.is_file() and self._is_replaced():
                self.write(unfinished)
            else:
                self.path.open("ab").close()

    def write(self, report: CheckReport) -> None:
        content = self._render(report).encode()
        with self._naming_errors():
            if descriptor := self._standard_stream():
                # Opened anew, a redirected stream would have two positions, and overwrite itself.
                sys.stdout.flush()
                with open(descriptor, "wb", closefd=False) as stream:
                    stream.write(content)
            elif self.path.is_file() and not self._is_replaced():
                with self.path.open("ab") as file:
                    file.write(b"\n\n" + content if file.tell() else content)
            else:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.write_bytes(content)

    @abstractmethod
    def _render(self, report: CheckReport) -> str: ...

    @abstractmethod
    def _is_replaced(self) -> bool:
        """Whether the file is replaced, or else added to. Raises `InputError` if neither may be."""

    def _standard_stream(self) -> int | None:
        """The descriptor of standard output or error, if the path leads to one."""
        for descriptor in 1, 2:
            with suppress(OSError):
                if os.path.samestat(self.path.stat(), os.fstat(descriptor)):
                    return descriptor
        return None

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except FileExistsError as error:
            raise InputError(f"cannot write {self.path}: {error.filename} is no folder") from None
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}") from None


class _JUnitFile(_ReportFile):
    def _render(self, report: CheckReport) -> str:
        return junit_xml(report)

    def _is_replaced(self) -> bool:
        check_replaceable(self.path, SIGNATURE, "JUnit report")
        return True


class _MarkdownFile(_ReportFile):
    def _render(self, report: CheckReport) -> str:
        return markdown(report)

    def _is_replaced(self) -> bool:
        # Several commands of one step may each add to its summary.
        if (summary := os.environ.get("GITHUB_STEP_SUMMARY")) and Path(summary) == self.path:
            return False
        if self.path.suffix.lower() not in _MARKDOWN_SUFFIXES:
            check_replaceable(self.path, BEGIN, "Markdown report")
        text = self.path.read_text(encoding="utf-8", errors="replace")
        return not text or is_one_report(text)
