"""What the page can ask for, and the parts that tell it so. Refusals raise `SweepfarmError`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import isfinite
from threading import Lock

from sweep_core.errors import InputError
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.steering import Steering
from sweep_lab.ui.axes import AXES
from sweep_lab.ui.feed import Feed
from sweep_lab.ui.fields import Field, option_fields, server_fields
from sweep_lab.ui.plot import LatencyPlot

USUAL_SWEEP_S = 30


class ControlPanel:
    """Passes the page's requests on, one at a time, and publishes what they change."""

    def __init__(self, feed: Feed, plot: LatencyPlot, stop: StopRequests) -> None:
        self._feed, self._plot, self._stop = feed, plot, stop
        self._steering: Steering | None = None
        self._last_sweep: dict[str, float] = {}
        self._lock = Lock()

    def allow(self, steering: Steering) -> None:
        """Let the page steer a measurement that is about to begin."""
        self._steering = steering

    @property
    def first_options(self) -> dict[str, str]:
        return self._steering.first_options if self._steering else {}

    def steer(self, variables: Mapping[str, object]) -> None:
        with self._request() as steering:
            steering.steer(variables)

    def nudge(self, name: str, is_up: bool) -> None:
        """Press a field's button. The value is worked out here, so that quick presses add up."""
        with self._request() as steering:
            offered = (f.more if is_up else f.less for f in self._fields() if f.name == name)
            if (value := next(offered, None)) is None:
                raise InputError(f"it can go no {'higher' if is_up else 'lower'}")
            steering.steer({name: value})

    def sweep(self, axis: str, low: float, high: float, over_s: float) -> None:
        if not (all(map(isfinite, (low, high, over_s))) and min(low, high) >= 0 and low != high):
            raise InputError("a sweep runs between two different values, neither below 0")
        with self._request() as steering:
            settings, its = steering.server_settings(), AXES[_checked(axis)]
            if not its.can_reach(settings, top := max(low, high)):
                raise InputError(f"{top:g} {its.unit} is beyond the server's longest wait")
            first, last = (its.variables_at(settings, each) for each in (low, high))
            label = f"sweep of {its.title} to {high:g} {its.unit}"
            over_s = steering.sweep(first, last, over_s, label)
            self._last_sweep = {"low": low, "high": high, "over_s": over_s}
            self._plot.choose(axis, low, high)

    def end_sweep(self) -> None:
        with self._request() as steering:
            steering.end_sweep()

    def choose_axis(self, axis: str) -> None:
        self._plot.choose(_checked(axis))
        self._feed.publish(**self.parts())

    def stop(self) -> None:
        """Do what a first Ctrl-C does, and on a second call what a second does."""
        self._stop.count += self._stop.count < 2
        self._feed.publish(is_stopping=True)

    def parts(self) -> dict[str, object]:
        steering, sweep, note = self._steering, None, ""
        if steering and steering.target:
            note = steering.target.why_no_admin
            if steering.is_sweeping:
                sweep = self._last_sweep | {"is_on": True}
            elif steering.settings and not note:
                low, high = AXES[self._plot.axis].usual_range(steering.settings)
                sweep = {"low": low, "high": high, "over_s": USUAL_SWEEP_S, "is_on": False}
        is_open = bool(steering and steering.is_open)
        titles = {name: [axis.title, axis.unit] for name, axis in AXES.items()}
        return {
            "controls": {
                "is_open": is_open,
                "fields": self._fields(),
                "sweep": sweep,
                "note": note,
            },
            "axes": {"chosen": self._plot.axis, "now": self._plot.now, "all": titles},
        }

    def _fields(self) -> list[Field]:
        if not ((steering := self._steering) and (target := steering.target)):
            return []
        settings = steering.settings if target.admin else None
        options = option_fields(target.controls, steering.options)
        return [*options, *(server_fields(settings) if settings else ())]

    @contextmanager
    def _request(self) -> Iterator[Steering]:
        if not self._steering:
            raise InputError("only a single run or load test can be steered, once it has begun")
        with self._lock:
            yield self._steering
            self._feed.publish(**self.parts())


def _checked(axis: str) -> str:
    if axis not in AXES:
        raise InputError(f"an axis is one of {', '.join(AXES)}")
    return axis
