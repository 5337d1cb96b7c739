"""The live page as a command sees it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import psutil
from msgspec import structs

from sweep_core.errors import SweepfarmError
from sweep_core.settings import Change
from sweep_lab.display.progress import console
from sweep_lab.results.files import REPORT
from sweep_lab.results.result import Measurement, Result
from sweep_lab.results.thresholds import measured
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.ui.controls import ControlPanel
from sweep_lab.ui.feed import Feed
from sweep_lab.ui.fields import tidy
from sweep_lab.ui.frames import Frame, Tile, Trials
from sweep_lab.ui.plot import LatencyPlot

if TYPE_CHECKING:
    from sweep_lab.reports.page import Page

# For the open pages to be sent the result, before the command ends.
_FAREWELL_S = 3
_FULL_PERCENT = 75


class LivePage:
    """Turns frames into the parts of a `Feed`.

    Several measurements, such as an experiment's trials, follow each other on one time axis.
    """

    def __init__(self, command: str, stop: StopRequests) -> None:
        self.feed = Feed()
        self.plot = LatencyPlot(self.feed.publish)
        self.controls = ControlPanel(self.feed, self.plot, stop)
        self._label = ""
        self._offset_s = self._latest_s = 0.0
        self._earlier_marks: list[dict[str, object]] = []
        self._marks: list[dict[str, object]] = []
        self.feed.publish(command=command)

    def begin(self, number: str, label: str) -> None:
        """Begin another measurement where the last one ended. Repeats have the same `label`."""
        self._offset_s, self._label = self._latest_s, label
        start = self._mark(number, Change(0, {}, label=label)) | {"is_a_start": True}
        self._earlier_marks, self._marks = [*self._earlier_marks, *self._marks, start], []

    def show(self, frame: Frame) -> None:
        result, row = frame.result, frame.result.timeline[-1]
        self._latest_s = round(self._offset_s + row["t_s"], 3)
        # Where there are trials, the numbers are theirs.
        self._marks = [
            self._mark("" if self._label else str(number), change)
            for number, change in enumerate(result.changes, 1)
        ]
        options = {name: v for change in result.changes for name, v in change.options.items()}
        held = self._label, *(self.controls.first_options | options).items()
        second = {
            "t": self._latest_s,
            "row": row,
            "failed": frame.failed,
            "endpoints": frame.endpoints,
            "places": self.plot.add(frame, held),
        }
        self.feed.publish(
            second,
            heading={"title": frame.title, "metric": frame.metric, "is_steered": result.steered},
            is_a_service=frame.is_a_service,
            clock={"elapsed_s": row["t_s"], "planned_s": frame.planned_s},
            is_ending=frame.is_ending and not self._label,
            is_machine_full=_is_machine_full(),
            tiles=frame.tiles,
            time_split=frame.time_split,
            workers=frame.workers,
            marks=self._earlier_marks + self._marks,
            **_parts_of(result),
            **self.controls.parts(),
        )

    def show_trials(self, trials: Trials) -> None:
        self.feed.publish(trials=trials)

    def show_progress(self, note: str, done_s: float, planned_s: float) -> None:
        """Show how far work of several measurements has come."""
        self.feed.publish(progress={"note": note, "elapsed_s": done_s, "planned_s": planned_s})

    def show_ending_soon(self) -> None:
        self.feed.publish(is_ending=True)

    def end(self, result: Result, report: "Page | None") -> None:
        """Show the result as its report begins. The report goes along, as we will soon be gone."""
        from sweep_lab.reports.page import cell_text

        assert report and result.folder
        path, html = (result.folder / REPORT).resolve(), None
        with suppress(OSError):
            html = path.read_text(encoding="utf-8")
        ending = {
            "verdict": result.exit_code.name,
            "title": report.title,
            "sentences": [*report.warnings, *report.findings[:1]],
            "summary": str(result),
            "path": str(path),
            "report": html,
        }
        tiles = [Tile(name, cell_text(value)) for name, value in report.tiles.items()]
        last = _parts_of(result) if isinstance(result, Measurement) else {}
        self.feed.publish(ending=ending, tiles=tiles, **last)

    def close(self) -> None:
        self.plot.close()
        self.feed.close(_FAREWELL_S)

    def _mark(self, number: str, change: Change) -> dict[str, object]:
        return {
            "number": number,
            "t": round(self._offset_s + change.time_s, 2),
            "over_s": change.over_s,
            "label": str(change),
            "detail": tidy(str(structs.replace(change, label=""))) if change.label else "",
        }


def _is_machine_full() -> bool:
    """Whether, since the last call, a browser here would have taken CPU time from the test."""
    times = psutil.cpu_times_percent()
    return 100 - times.idle - times.nice > _FULL_PERCENT


def _parts_of(result: Measurement) -> dict[str, object]:
    checks = [{**each, "value": measured(each)} for each in result.thresholds]
    return {"thresholds": checks, "schedule": result.schedule}


@contextmanager
def live_page(command: str, stop: StopRequests, *, is_wanted: bool) -> Iterator[LivePage | None]:
    """Serve the page during this block if it is wanted, and print its address."""
    if not is_wanted:
        yield None
        return
    from sweep_lab.ui.server import serving

    page = LivePage(command, stop)
    with serving(page.feed, page.controls) as address:
        console.print(f"Live page {address}")
        try:
            yield page
        except (SweepfarmError, KeyboardInterrupt) as error:
            page.feed.publish(failure=str(error) or "It was stopped before anything was measured.")
            raise
        finally:
            page.close()
