"""The chart against latency: where each second lies on it, and the simulator's curve behind."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from threading import Lock

from sweep_core.settings import Settings
from sweep_core.stats.phases import SAME_MOMENT_S, WARM_UP_S
from sweep_lab.ui.axes import AXES, CurveNumbers
from sweep_lab.ui.frames import Frame
from sweep_lab.ui.simulation import CurveRequest, CurveSimulator, Points

# By axis, a second's position and the number of its curve.
Places = dict[str, tuple[float, int]]
# After a step, boards that were dealt under the old settings are still being checked.
_SETTLING_S = 0.5
# A curve is drawn this many times beyond a position outside it, so that a ramp seldom outruns it.
_HEADROOM = 1.5
_SLACK = 0.001


class LatencyPlot:
    """Follows the frames. `publish` gets the simulator's points, from any thread.

    Attributes:
        axis: The name of the one that is shown.
        now: The places of the latest settings.
    """

    def __init__(self, publish: Callable[..., None]) -> None:
        self.axis = next(iter(AXES))
        self.now: Places = {}
        self._publish = publish
        self._numbers = {name: CurveNumbers(axis) for name, axis in AXES.items()}
        self._conditions: tuple[Settings, Hashable] | None = None
        self._simulator: CurveSimulator | None = None
        self._asked: CurveRequest | None = None
        self._frame: Frame | None = None
        self._lock = Lock()

    def start_simulator(self) -> None:
        """Get ready for frames that have a question. That takes seconds, so call it early."""
        self._simulator = self._simulator or CurveSimulator(self._show_points)

    def close(self) -> None:
        if self._simulator:
            self._simulator.close()

    def choose(self, axis: str, *positions: float) -> None:
        """Show this axis, and have the simulator's curve reach any `positions` on it."""
        with self._lock:
            self.axis = axis
            self._simulate(*positions)

    def add(self, frame: Frame, options: Hashable) -> Places | None:
        """The places of a frame's second; None if it was played under no one setting."""
        with self._lock:
            return self._add(frame, options)

    def _add(self, frame: Frame, options: Hashable) -> Places | None:
        before, self._frame, settings = self.now, frame, frame.settings
        if not settings:
            return None
        if (settings, options) != self._conditions:
            self._conditions, variables = (settings, options), settings.variables()
            self.now = {
                name: (
                    axis.position(settings),
                    self._numbers[name].of(settings, variables, options),
                )
                for name, axis in AXES.items()
            }
        # While something else is on a ramp, every second is on another curve.
        if not before or before[self.axis][1] == self.now[self.axis][1]:
            self._simulate()
        if not before or frame.is_ending or _is_unsettled(frame):
            return None
        # Between two readings of the settings, a ramp is a straight line.
        return {
            name: (round((before[name][0] + position) / 2, 3), curve)
            for name, (position, curve) in self.now.items()
        }

    def _simulate(self, *positions: float) -> None:
        """Ask for the present curve, unless that has been done for a span that holds us."""
        frame, asked, axis = self._frame, self._asked, AXES[self.axis]
        if not (self._simulator and frame and frame.settings and frame.question):
            return
        position, curve = self.now[self.axis]
        span, settings = axis.usual_range(frame.settings), replace(frame.settings, schedule=())
        wanted = CurveRequest(self.axis, curve, axis, span, settings, frame.question)
        if asked and (asked.name, asked.curve, asked.question) == (
            self.axis,
            curve,
            frame.question,
        ):
            wanted = asked
        low, high = min([*wanted.span, *positions]), max([*wanted.span, *positions])
        if not low - _SLACK <= position <= high + _SLACK:
            low, high = min(low, position / _HEADROOM), max(high, position * _HEADROOM)
        if (wanted := replace(wanted, span=(low, high))) != asked:
            self._asked = wanted
            self._simulator.request(wanted)

    def _show_points(self, request: CurveRequest, points: Points) -> None:
        self._publish(simulated={"axis": request.name, "curve": request.curve, "points": points})


def _is_unsettled(frame: Frame) -> bool:
    *_, start_s, _ = 0, *(row["t_s"] for row in frame.result.timeline[-2:])
    # The settings are read a little after the second's end, so a step made by then spoils it too.
    steps_s = (each.time_s for each in frame.changes if not each.over_s)
    is_after_a_step = any(time_s > start_s - _SETTLING_S for time_s in steps_s)
    return is_after_a_step or start_s < WARM_UP_S - SAME_MOMENT_S
