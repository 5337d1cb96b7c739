"""A run's files, kept up to date while it lasts, so that a killed driver leaves its results."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sweep_farm.driver.state import RunState
from sweep_farm.driver.summary import summarise, timeline_row
from sweep_lab.results import SUMMARY, write_result

TIMELINE = "timeline.csv"


class RunRecord:
    """A full disk does not stop play: `close` tries once more, and raises."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unwritten: list[dict[str, Any]] = []

    def note(self, standing: RunState) -> None:
        if standing.recent_s:
            self._unwritten.append(timeline_row(standing))
        try:
            self.close(summarise(standing))
        except OSError:
            return

    def close(self, summary: Mapping[str, Any]) -> None:
        write_result(self._folder / SUMMARY, "run", summary)
        if self._unwritten:
            with (self._folder / TIMELINE).open("a", newline="", encoding="utf-8") as file:
                rows = csv.DictWriter(file, self._unwritten[0])
                if not file.tell():
                    rows.writeheader()
                rows.writerows(self._unwritten)
            self._unwritten = []


def read_timeline(folder: Path) -> list[dict[str, float | None]]:
    """Empty for a run that ended within its first second."""
    if not (folder / TIMELINE).is_file():
        return []
    with (folder / TIMELINE).open(newline="", encoding="utf-8-sig") as file:
        rows = csv.DictReader(file)
        return [{key: float(text) if text else None for key, text in row.items()} for row in rows]
