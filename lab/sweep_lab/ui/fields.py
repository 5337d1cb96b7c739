"""The fields of the page's steering panel, each with the values that its two buttons set."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from sweep_core.latency import decimal
from sweep_core.settings import (
    ALL_ERRORS,
    SCALE,
    Settings,
    errors_variable,
    latency_variable,
    shortened,
)
from sweep_core.wire import Endpoint
from sweep_lab.steering.controls import Control

_FIRST_WAIT, _FIRST_ERRORS, _FIRST_LIMIT = "10", "1%", "256"
_LEAST_SHARE = 0.001
# Up to here a count goes in steps of one.
_FEW = 4


@dataclass(frozen=True)
class Field:
    """A variable or an option. `less` and `more` are None where there is no such value."""

    name: str
    group: str
    label: str
    value: str
    less: str | None = None
    more: str | None = None
    choices: Sequence[str] = ()
    placeholder: str = ""


def option_fields(controls: Mapping[str, Control], values: Mapping[str, str]) -> Iterator[Field]:
    for name, control in controls.items():
        value, steps = values[name], list[str | None]()
        if name == "rate":
            steps = [decimal(float(value) / 2), decimal(float(value) * 2)]
        elif not control.choices:
            steps = _counts_beside(int(value))
        less, more = steps or (None, None)
        label = "Requests a second" if name == "rate" else name.capitalize()
        yield Field(name, "Load", label, value, less, more, control.choices)


def server_fields(settings: Settings) -> Iterator[Field]:
    values, scale = settings.variables(), settings.scale
    steps = decimal(scale / 2) if scale else None, decimal(2 * scale or 1)
    yield Field(SCALE, "Server", "Latency scale", values[SCALE], *steps)
    shares = {ALL_ERRORS: ("Errors", settings.all_error_share)} | {
        errors_variable(each): (f"Errors, {each.path}", share)
        for each, share in settings.own_error_share.items()
    }
    for name, (label, share) in shares.items():
        less = None if not share else _percent(share / 2 if share > _LEAST_SHARE else 0)
        more = None if share == 1 else _percent(min(2 * share, 1)) if share else _FIRST_ERRORS
        yield Field(name, "Server", label, values[name], less, more)
    limits = ("APP__HANDLERS", "Handlers"), ("APP__QUEUE", "Queue")
    for (name, label), limit in zip(limits, (settings.handlers, settings.queue_limit), strict=True):
        less, more = [_FIRST_LIMIT, None] if limit is None else _counts_beside(limit)
        yield Field(name, "Server", label, values[name], less, more, placeholder="no limit")
    for each in Endpoint:
        wait, name = settings.base_latency[each], latency_variable(each)
        less, more = None, _FIRST_WAIT
        if shortened(values[name]) != values[name]:  # samples, too long to send every second
            more = None
        elif wait.mean:
            less, more = tidy(str(wait.scaled(0.5))), tidy(str(wait.scaled(2)))
        yield Field(name, "Latencies, ms", each.path, tidy(shortened(values[name])), less, more)


def tidy(latencies: str) -> str:
    """Latencies with their times rounded to three digits, or whole ones: a ramp leaves many."""

    def rounded(time: re.Match[str]) -> str:
        return f"{ms:.0f}" if (ms := float(time[0])) >= 100 else decimal(float(f"{ms:.3g}"))

    return re.sub(r"(?<![p0-9.])[0-9]+\.[0-9]{3,}", rounded, latencies)


def _counts_beside(count: int) -> list[str | None]:
    less, more = (
        count - 1 if count <= _FEW else count // 2,
        count + 1 if count < _FEW else 2 * count,
    )
    return [str(less) if less > 0 else None, str(more)]


def _percent(share: float) -> str:
    return f"{decimal(100 * share)}%"
