"""A measurement's files: written as it goes, so that a killed command leaves them, and read."""

import csv
from contextlib import suppress
from pathlib import Path

from sweep_core.errors import InputError
from sweep_core.files import writing
from sweep_lab.results.files import (
    SCHEDULE,
    SUMMARY,
    DamagedResultError,
    finite,
    write_result,
    write_whole,
)
from sweep_lab.results.result import Measurement, Row
from sweep_lab.results.traces import write_traces

TIMELINE = "timeline.csv"


class ResultWriter:
    """Replaces the summary and appends to the timeline. With no folder, it writes nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._rows_written = self._bytes_written = 0
        self._schedule_written = ""

    def update(self, result: Measurement) -> None:
        """Save the result so far. A full disk does not stop the work: `close` tries again."""
        with suppress(OSError):
            self._write(result, result.summary())

    def close(self, result: Measurement) -> None:
        with writing():
            self._write(result, result.as_json())
            if self._folder:
                write_traces(self._folder, result.traces)

    def _write(self, result: Measurement, summary: Row) -> None:
        if not self._folder:
            return
        write_result(self._folder / SUMMARY, result.kind, summary)
        if result.schedule != self._schedule_written:
            write_whole(self._folder / SCHEDULE, result.schedule)
            self._schedule_written = result.schedule
        if rows := result.timeline[self._rows_written :]:
            with (self._folder / TIMELINE).open("a", newline="", encoding="utf-8") as file:
                file.truncate(self._bytes_written)  # a full disk may have left half a row
                table = csv.DictWriter(file, list(rows[0]))
                if not self._bytes_written:
                    table.writeheader()
                table.writerows(rows)
            self._rows_written += len(rows)
            self._bytes_written = (self._folder / TIMELINE).stat().st_size


def read_timeline(folder: Path) -> list[Row]:
    """The rows of a folder's timeline; none if it ended within its first second."""
    if not (path := folder / TIMELINE).is_file():
        return []
    try:
        # A crash can leave half a row at the end, and NULs in place of the last rows.
        *lines, _ = path.read_text(encoding="utf-8-sig").split("\n")
        rows = csv.DictReader(lines)
        return [{key: finite(text) if text else None for key, text in row.items()} for row in rows]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, TypeError, csv.Error) as error:
        raise DamagedResultError(f"{path} is damaged: {error!s:.100}") from None
