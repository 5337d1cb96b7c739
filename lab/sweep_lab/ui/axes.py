"""The latencies that the page can chart against and sweep, and which seconds share a curve."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from math import floor, isclose, log10
from statistics import fmean

from sweep_core.errors import InputError
from sweep_core.latency import Uniform, decimal
from sweep_core.settings import SCALE, Settings, latency_variable
from sweep_core.wire import Endpoint

# A sweep runs from the present value over this, to the present value times this.
_SWEEP_FACTOR = 5
_SWEEP_FROM_ZERO = 0, 100
# A ramp between two forms of latency bends the form a little.
_SAME_FORM_WITHIN = 0.1


@dataclass(frozen=True)
class LatencyAxis:
    """The mean injected wait of `endpoints`, in ms; with none, the scale of all latencies."""

    title: str
    endpoints: tuple[Endpoint, ...]

    @property
    def names(self) -> list[str]:
        return list(map(latency_variable, self.endpoints)) or [SCALE]

    @property
    def unit(self) -> str:
        return "ms" if self.endpoints else "\N{MULTIPLICATION SIGN}"

    def position(self, settings: Settings) -> float:
        if not self.endpoints:
            return settings.scale
        return 1000 * fmean(settings.latency[each].mean for each in self.endpoints)

    def variables_at(self, settings: Settings, position: float) -> dict[str, str]:
        """The variables that move `settings` to this position, and keep each latency's form."""
        if not self.endpoints:
            return {SCALE: decimal(position)}
        if not settings.scale:
            raise InputError(f"no latency has any effect while {SCALE} is 0")
        now, constant = self.position(settings), Uniform(*[position / settings.scale] * 2)
        waits = (settings.base_latency[each] for each in self.endpoints)
        moved = (wait.scaled(position / now) if now else constant for wait in waits)
        return dict(zip(self.names, map(str, moved), strict=True))

    def can_reach(self, settings: Settings, position: float) -> bool:
        """Whether no wait would pass the longest that the server allows, and be cut to it."""
        reached = self.position(settings.changed(self.variables_at(settings, position)))
        return isclose(reached, position, rel_tol=0.01, abs_tol=0.001)

    def usual_range(self, settings: Settings) -> tuple[float, float]:
        """Round numbers on both sides of the present position."""
        if now := self.position(settings):
            return _rounded(now / _SWEEP_FACTOR), _rounded(now * _SWEEP_FACTOR)
        return _SWEEP_FROM_ZERO if self.endpoints else (0, 1)

    def form(self, settings: Settings) -> list[float] | None:
        """The spread and relative size of its latencies, which a move along it leaves alone."""
        if not (self.endpoints and (mean_s := self.position(settings) / 1000)):
            return None
        waits = (settings.latency[each] for each in self.endpoints)
        return [each / mean_s for wait in waits for each in (wait.mean, wait.quantile(0.9))]


AXES = {
    "moves": LatencyAxis("hits and flags", (Endpoint.HIT, Endpoint.FLAG)),
    **{str(e): LatencyAxis(e.path, (e,)) for e in Endpoint if e is not Endpoint.SCORE},
    "scale": LatencyAxis("all latencies", ()),
}


def _rounded(value: float) -> float:
    return round(value, -floor(log10(value)))


class CurveNumbers:
    """Numbers the curves along one axis. Seconds share one if nothing else differs between them."""

    def __init__(self, axis: LatencyAxis) -> None:
        self._axis = axis
        self._forms: dict[int, list[tuple[list[float] | None, int]]] = {}
        self._count = 0

    def of(self, settings: Settings, variables: Mapping[str, str], options: Hashable) -> int:
        """The curve of these settings, whose `variables()` are given, under these options."""
        held = tuple(value for name, value in variables.items() if name not in self._axis.names)
        known, form = self._forms.setdefault(hash((held, options)), []), self._axis.form(settings)
        for other, number in reversed(known):
            if not (form and other) or all(map(_is_close, form, other)):
                return number
        self._count += 1
        known.append((form, self._count))
        return self._count


def _is_close(one: float, other: float) -> bool:
    return isclose(one, other, rel_tol=_SAME_FORM_WITHIN)
