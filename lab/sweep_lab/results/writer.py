"""A measurement's files: written as it goes, so that a killed command leaves them, and read."""

import csv
from contextlib import suppress
from pathlib import Path

from sweep_core.files import writing
from sweep_lab.results.files import SUMMARY, write_result
from sweep_lab.results.result import Measurement, Row

TIMELINE = "timeline.csv"


class ResultWriter:
    """Replaces the summary and appends to the timeline. With no folder, it writes nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._rows_written = 0

    def update(self, result: Measurement) -> None:
        """Save the result so far. A full disk does not stop the work: `close` tries again."""
        with suppress(OSError):
            self._write(result, result.summary())

    def close(self, result: Measurement) -> None:
        with writing():
            self._write(result, result.as_json())

    def _write(self, result: Measurement, summary: Row) -> None:
        if not self._folder:
            return
        write_result(self._folder / SUMMARY, result.kind, summary)
        if rows := result.timeline[self._rows_written :]:
            with (self._folder / TIMELINE).open("a", newline="", encoding="utf-8") as file:
                table = csv.DictWriter(file, list(rows[0]))
                if not file.tell():
                    table.writeheader()
                table.writerows(rows)
            self._rows_written += len(rows)


def read_timeline(folder: Path) -> list[Row]:
    """The rows of a folder's timeline; none if it ended within its first second."""
    if not (folder / TIMELINE).is_file():
        return []
    with (folder / TIMELINE).open(newline="", encoding="utf-8-sig") as file:
        rows = csv.DictReader(file)
        return [{key: float(text) if text else None for key, text in row.items()} for row in rows]
