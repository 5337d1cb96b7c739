"""Conditions on a result, such as `p99<80ms`, `hit.mean <= 0.1s` or `p99.9<1s over 10s`."""

import operator
import re
from collections.abc import Mapping
from typing import NamedTuple, NotRequired, TypedDict

from sweep_core.durations import parse_duration
from sweep_core.errors import InputError
from sweep_lab.display.wording import number

MAX_WINDOW_S = 3600
_MAX_LENGTH = 500

_TIME = {"": 1.0, "ms": 1.0, "s": 1000.0}
_SECONDS = {"": 1.0, "s": 1.0, "ms": 0.001}
_SHARE = {"": 1.0, "%": 0.01}
_NUMBER = {"": 1.0}
_RATE = {"": 1.0, "/s": 1.0, "/m": 1 / 60}

LATENCY_KEYS = (
    *("mean_ms", "p50_ms", "p90_ms", "p95_ms", "p99_ms", "max_ms"),
    *("overhead_p99_ms", "queue_p99_ms"),
)
# Besides the latencies, these can be worked out for some of the requests, or some of the time.
_REQUEST_KEYS = "requests", "errors", "error_rate", "refused", "refused_rate", "served_per_second"
# What each key of the summary may be measured in. Any other percentile is a time too.
_UNITS = {
    **dict.fromkeys(LATENCY_KEYS, _TIME),
    **dict.fromkeys(("outage_s", "recovery_s"), _SECONDS),
    **dict.fromkeys(("error_rate", "refused_rate", "backlog_rate"), _SHARE),
    **dict.fromkeys(("time_failing", "time_refused", "handler_load"), _SHARE),
    **dict.fromkeys(("served_per_second", "points_per_second"), _RATE),
    **dict.fromkeys(("requests", "errors", "refused", "score", "boards"), _NUMBER),
    **dict.fromkeys(("task_errors", "locust_exit_code"), _NUMBER),
}
_KEY_NAMED = {key.removesuffix("_ms").removesuffix("_s"): key for key in _UNITS} | {
    "median": "p50_ms",
    "avg": "mean_ms",
    # Under a fixed rate, a limit on what was sent would hold whatever the server did.
    "rps": "served_per_second",
    "requests_per_second": "served_per_second",
}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_PERCENTILE = re.compile(r"p\(?([0-9]{1,12}(?:\.[0-9]{1,6})?)\)?(?:_ms)?")
_FORM = re.compile(
    r"(?:(?P<request>.+?)\s*[.:]\s*)??"
    rf"(?P<name>{_PERCENTILE.pattern}|[a-z][a-z0-9_]*)\s*"
    r"(?P<comparison><=?|>=?)\s*(?P<amount>-?[0-9]{0,12}\.?[0-9]{1,12})\s*(?P<unit>\S*?)"
    r"(?:\s+over\s+(?P<window>.+))?",
    re.IGNORECASE | re.ASCII,
)


class ThresholdCheck(TypedDict):
    """Over a window, `value` is the worst window's, and `window_s` says when that was."""

    expression: str
    value: float | None
    passed: bool
    window_s: NotRequired[tuple[float, float]]


class Threshold(NamedTuple):
    """A limit on the figure `key`, for the requests that `request` names or for all.

    With a `window_s`, it must hold in every stretch of that length.
    """

    expression: str
    request: str | None
    key: str
    comparison: str
    limit: float
    window_s: int | None = None

    def __str__(self) -> str:
        return self.expression

    @property
    def is_a_latency(self) -> bool:
        return self.key.endswith("_ms")

    @property
    def is_an_upper_limit(self) -> bool:
        return self.comparison.startswith("<")

    @property
    def percentile(self) -> float | None:
        return float(match[1]) if (match := _PERCENTILE.fullmatch(self.key)) else None

    def check(self, figures: Mapping[str, float | None]) -> ThresholdCheck:
        """Hold the figure against the limit. One that could not be measured fails."""
        value = figures[self.key]
        passed = value is not None and _COMPARISONS[self.comparison](value, self.limit)
        return {"expression": self.expression, "value": value, "passed": passed}


def measured(check: ThresholdCheck) -> str:
    """A check's value in its threshold's own unit, with the digits that its verdict needs."""
    if check["value"] is None or not (form := _FORM.fullmatch(check["expression"])):
        return "not measured"
    key = _key_of(form["name"].lower(), unit := form["unit"].lower())
    units, holds = _UNITS.get(key, _TIME), _COMPARISONS[form["comparison"]]
    shown = number(value := check["value"] / units[unit])
    if holds(float(shown.replace(",", "")), float(form["amount"])) != check["passed"]:
        shown = f"{value:,.10g}"
    unit = unit or ("ms" if units is _TIME else "s" if units is _SECONDS else "")
    when = " from {:g} to {:g} s".format(*check["window_s"]) if "window_s" in check else ""
    return f"{shown}{' ' * unit.isalpha()}{unit}{when}"


def _key_of(name: str, unit: str) -> str:
    if percentile := _PERCENTILE.fullmatch(name):
        if not 0 < float(percentile[1]) <= 100:
            raise InputError("a percentile is above 0 and at most 100; write p99.9, not p999")
        return f"p{float(percentile[1]):.6f}".rstrip("0").removesuffix(".") + "_ms"
    if not (key := name if name in _UNITS else _KEY_NAMED.get(name)):
        raise InputError(f"{name} is not a percentile or one of {', '.join(_KEY_NAMED)}")
    return "error_rate" if name == "errors" and unit == "%" else key


def parse_threshold(text: str) -> Threshold:
    if len(text := text.strip()) > _MAX_LENGTH or not (form := _FORM.fullmatch(text)):
        raise InputError("write it like 'p99<80ms', in quotes, with <, <=, > or >=")
    name, amount, unit = form["name"].lower(), form["amount"], form["unit"].lower()
    key = _key_of(name, unit)
    if unit not in (units := _UNITS.get(key, _TIME)):
        raise InputError(
            f"{name} takes {' or '.join(filter(None, units)) or 'no unit'}, not {unit}"
        )
    limit = round(float(amount) * units[unit], 14)
    if units is _SHARE and not unit and limit >= 1:
        raise InputError(f"write {amount}% for a percentage, or a fraction below 1")
    if (form["request"] or form["window"]) and not (units is _TIME or key in _REQUEST_KEYS):
        raise InputError(f"{name} is the whole test's, so it takes no request name or window")
    window_s = _read_window(form["window"]) if form["window"] else None
    return Threshold(text, form["request"], key, form["comparison"], limit, window_s)


def _read_window(typed: str) -> int:
    if not (seconds := parse_duration(typed)).is_integer() or seconds > MAX_WINDOW_S:
        raise InputError("a window is a whole number of seconds, up to an hour")
    return int(seconds)
