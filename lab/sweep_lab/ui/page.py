"""The live page as a command sees it: what it is shown, and what it asks for."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from math import isfinite
from threading import RLock

from msgspec import structs

from sweep_core.errors import InputError, SweepfarmError
from sweep_core.settings import Change
from sweep_lab.display.progress import console
from sweep_lab.results.files import REPORT
from sweep_lab.results.result import Measurement, Result
from sweep_lab.results.thresholds import measured
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.steering import Steering
from sweep_lab.ui.axes import AXES
from sweep_lab.ui.feed import Feed
from sweep_lab.ui.fields import Field, option_fields, server_fields, tidy
from sweep_lab.ui.frames import ExperimentProgress, Frame, Tile
from sweep_lab.ui.plot import LatencyPlot

USUAL_SWEEP_S = 30
# For the open pages to be sent the result, before the command ends.
_FAREWELL_S = 3


class LivePage:
    """Turns frames into the parts of a `Feed`, and passes the page's requests on.

    Several measurements, such as an experiment's trials, follow each other on one time axis.
    """

    def __init__(self, command: str, stop: StopRequests) -> None:
        self.feed = Feed()
        self._stop = stop
        self._plot = LatencyPlot(self.feed.publish)
        self._steering: Steering | None = None
        self._lock = RLock()
        self._offset_s = self._latest_s = 0.0
        self._earlier_marks: list[dict[str, object]] = []
        self._marks: list[dict[str, object]] = []
        self.feed.publish(command=command)

    def begin(self, label: str) -> None:
        """Begin another measurement where the last one ended, and mark it."""
        self._offset_s = self._latest_s
        self._earlier_marks += [*self._marks, self._mark(Change(0, {}, label=label))]
        self._marks = []

    def allow(self, steering: Steering) -> None:
        """Let the page steer a measurement that is about to begin."""
        self._steering = steering

    def start_simulator(self) -> None:
        """Get ready for frames that have a question. That takes seconds, so call it early."""
        self._plot.start_simulator()

    def show(self, frame: Frame) -> None:
        result, row, steering = frame.result, frame.result.timeline[-1], self._steering
        self._latest_s = round(self._offset_s + row["t_s"], 3)
        self._marks = list(map(self._mark, result.changes))
        options = {name: v for change in result.changes for name, v in change.options.items()}
        if steering and steering.target:
            options = {n: each.first for n, each in steering.target.controls.items()} | options
        # Each trial or step has its own options, which its changes do not list.
        held = self._offset_s, *options.items()
        with self._lock:
            second = {
                "t": self._latest_s,
                "row": row,
                "failed": frame.failed,
                "endpoints": frame.endpoints,
                "places": self._plot.add(frame, held),
            }
            self.feed.publish(
                second,
                heading={
                    "title": frame.title,
                    "metric": frame.metric,
                    "is_steered": result.steered,
                },
                clock={"elapsed_s": row["t_s"], "planned_s": frame.planned_s},
                is_ending=frame.is_ending,
                tiles=frame.tiles,
                time_split=frame.time_split,
                workers=frame.workers,
                marks=self._earlier_marks + self._marks,
                **self._of_the_result(result),
                **self._controls(),
            )

    def show_totals(self, tiles: Sequence[Tile]) -> None:
        """Replace the last frame's tiles, if replies have come since."""
        self.feed.publish(tiles=tiles)

    def show_experiment(self, progress: ExperimentProgress) -> None:
        self.feed.publish(experiment=progress)

    def show_progress(self, note: str, done_s: float, planned_s: float) -> None:
        """Show how far work of several measurements has come."""
        self.feed.publish(progress={"note": note, "elapsed_s": done_s, "planned_s": planned_s})

    def end(self, result: Result) -> None:
        """Show the result. The report goes with it, since this process will soon be gone."""
        path, report = result.folder and (result.folder / REPORT).resolve(), None
        with suppress(OSError):
            report = path and path.read_text(encoding="utf-8")
        ending = {"verdict": result.exit_code.name, "summary": str(result), "report": report}
        last = self._of_the_result(result) if isinstance(result, Measurement) else {}
        shown = path and str(path).encode(errors="replace").decode()
        self.feed.publish(ending=ending | {"path": shown}, **last)

    def close(self) -> None:
        self._plot.close()
        self.feed.close(_FAREWELL_S)

    def steer(self, variables: Mapping[str, object]) -> None:
        with self._steered() as steering:
            steering.steer(variables)

    def sweep(self, axis: str, low: float, high: float, over_s: float) -> None:
        if not (all(map(isfinite, (low, high, over_s))) and min(low, high) >= 0 and low != high):
            raise InputError("a sweep runs between two different values, neither below 0")
        with self._steered() as steering:
            self.choose_axis(axis)
            settings, its = steering.server_settings(), AXES[axis]
            first, last = (its.variables_at(settings, each) for each in (low, high))
            steering.sweep(first, last, over_s, f"sweep of {its.title} to {high:g} {its.unit}")

    def end_sweep(self) -> None:
        with self._steered() as steering:
            steering.end_sweep()

    def choose_axis(self, axis: str) -> None:
        if axis not in AXES:
            raise InputError(f"an axis is one of {', '.join(AXES)}")
        with self._lock:
            self._plot.choose(axis)
            self.feed.publish(**self._controls())

    def stop(self) -> None:
        """Do what a first Ctrl-C does, and on a second call what a second does."""
        self._stop.count = max(min(self._stop.count + 1, 2), self._stop.count)
        self.feed.publish(is_stopping=True)

    @contextmanager
    def _steered(self) -> Iterator[Steering]:
        if not self._steering:
            raise InputError("only a single run or load test can be steered, once it has begun")
        yield self._steering
        with self._lock:
            self.feed.publish(**self._controls())

    def _mark(self, change: Change) -> dict[str, object]:
        return {
            "t": round(self._offset_s + change.time_s, 2),
            "over_s": change.over_s,
            "label": str(change),
            "detail": tidy(str(structs.replace(change, label=""))) if change.label else "",
        }

    def _of_the_result(self, result: Measurement) -> dict[str, object]:
        checks = [{**each, "value": measured(each)} for each in result.thresholds]
        return {"thresholds": checks, "schedule": result.schedule}

    def _controls(self) -> dict[str, object]:
        """The parts for the steering panel, and for the choice of an axis."""
        steering, fields, sweep, note = self._steering, list[Field](), None, ""
        if steering and (target := steering.target):
            fields += option_fields(target.controls, steering.options)
            if target.admin and (settings := steering.settings):
                fields += server_fields(settings)
                low, high = AXES[self._plot.axis].usual_range(settings)
                is_on = steering.is_sweeping
                sweep = {"low": low, "high": high, "over_s": USUAL_SWEEP_S, "is_on": is_on}
            else:
                note = target.why_no_admin
        is_open = bool(steering and steering.is_open)
        return {
            "controls": {"is_open": is_open, "fields": fields, "sweep": sweep, "note": note},
            "axes": {
                "chosen": self._plot.axis,
                "now": self._plot.now,
                "all": {name: [each.title, each.unit] for name, each in AXES.items()},
            },
        }


@contextmanager
def live_page(command: str, stop: StopRequests, *, is_wanted: bool) -> Iterator[LivePage | None]:
    """Serve the page during this block if it is wanted, and print its address."""
    if not is_wanted:
        yield None
        return
    from sweep_lab.ui.server import serving

    page = LivePage(command, stop)
    with serving(page) as address:
        console.print(f"Live page {address}")
        try:
            yield page
        except (SweepfarmError, KeyboardInterrupt) as error:
            page.feed.publish(failure=str(error) or "It was stopped before anything was measured.")
            raise
        finally:
            page.close()
