"""Conditions on a result, such as `p99<80ms` or `hit.mean <= 0.1s`."""

import operator
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple, TypedDict

from sweep_core.errors import InputError
from sweep_lab.display.wording import number

_TIME = {"": 1.0, "ms": 1.0, "s": 1000.0}
_SECONDS = {"": 1.0, "s": 1.0, "ms": 0.001}
_SHARE = {"": 1.0, "%": 0.01}
_NUMBER = {"": 1.0}
_RATE = {"": 1.0, "/s": 1.0}

LATENCY_KEYS = (
    *("mean_ms", "p50_ms", "p90_ms", "p95_ms", "p99_ms", "max_ms"),
    *("overhead_p99_ms", "queue_p99_ms"),
)
# What each key of the summary may be measured in.
_UNITS = {
    **dict.fromkeys(LATENCY_KEYS, _TIME),
    **dict.fromkeys(("outage_s", "recovery_s"), _SECONDS),
    **dict.fromkeys(("error_rate", "refused_rate", "backlog_rate"), _SHARE),
    **dict.fromkeys(("time_failing", "time_refused", "handler_load"), _SHARE),
    **dict.fromkeys(("served_per_second", "points_per_second"), _RATE),
    **dict.fromkeys(("requests", "errors", "refused", "score", "boards"), _NUMBER),
}
_KEY_NAMED = {key.removesuffix("_ms").removesuffix("_s"): key for key in _UNITS} | {
    "median": "p50_ms",
    # Under a fixed rate, a limit on what was sent would hold whatever the server did.
    "rps": "served_per_second",
    "requests_per_second": "served_per_second",
}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FORM = re.compile(
    r"(?:/?([a-z_]+)[.:])?([a-z][a-z0-9_.]*)\s*([<>]=?)\s*(-?[0-9]{0,12}\.?[0-9]{1,12})\s*(\S*)"
)


class ThresholdCheck(TypedDict):
    expression: str
    value: float | None
    passed: bool


class Threshold(NamedTuple):
    """A limit on the figure `key`, for the requests named `request` or for all."""

    expression: str
    request: str | None
    key: str
    comparison: str
    limit: float

    def __str__(self) -> str:
        return self.expression

    def check(self, figures: Mapping[str, float | None]) -> ThresholdCheck:
        """Hold the figure against the limit. One that could not be measured fails."""
        value = figures[self.key]
        passed = value is not None and _COMPARISONS[self.comparison](value, self.limit)
        return {"expression": self.expression, "value": value, "passed": passed}


def measured(check: ThresholdCheck) -> str:
    """A check's value in its threshold's own unit, with the digits that its verdict needs."""
    if check["value"] is None or not (match := _FORM.fullmatch(check["expression"].lower())):
        return "not measured"
    _, name, comparison, limit, unit = match.groups()
    key = _key_of(name, unit)
    value = check["value"] / _UNITS[key][unit]
    shown = number(value)
    if _COMPARISONS[comparison](float(shown.replace(",", "")), float(limit)) != check["passed"]:
        shown = f"{value:,.10g}"
    unit = unit or ("ms" if key in LATENCY_KEYS else "s" if _UNITS[key] is _SECONDS else "")
    return f"{shown} {unit}" if unit.isalpha() else shown + unit


def _key_of(name: str, unit: str) -> str:
    if not (key := name if name in _UNITS else _KEY_NAMED.get(name)):
        raise InputError(f"{name} is not one of {', '.join(_KEY_NAMED)}")
    return "error_rate" if name == "errors" and unit == "%" else key


def parse_threshold(text: str, request_names: Collection[str] = ()) -> Threshold:
    """Read a threshold, which may be about one of `request_names`."""
    if not (match := _FORM.fullmatch(text.strip().lower())):
        raise InputError("write it like 'p99<80ms', in quotes, with <, <=, > or >=")
    request, name, comparison, amount, unit = match.groups()
    key = _key_of(name, unit)
    if unit not in (units := _UNITS[key]):
        raise InputError(
            f"{name} takes {' or '.join(filter(None, units)) or 'no unit'}, not {unit}"
        )
    limit = round(float(amount) * units[unit], 14)
    if units is _SHARE and not unit and limit >= 1:
        raise InputError(f"write {amount}% for a percentage, or a fraction below 1")
    if request and request not in request_names:
        raise InputError(f"{request} is not one of {', '.join(request_names)}")
    if request and key not in LATENCY_KEYS:
        raise InputError("only a latency can be held to one endpoint")
    return Threshold(text.strip(), request, key, comparison, limit)
