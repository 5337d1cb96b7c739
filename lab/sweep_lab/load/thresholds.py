"""Conditions on a load test's result, such as `p99<80ms` or `hit.mean <= 0.1s`."""

import operator
import re
from collections.abc import Mapping
from typing import NamedTuple

from sweep_core.errors import InputError
from sweep_core.wire import Endpoint

_TIME = {"": 1.0, "ms": 1.0, "s": 1000.0}
_SHARE = {"": 1.0, "%": 0.01}
_NUMBER = {"": 1.0}
_RATE = {"": 1.0, "/s": 1.0}

LATENCY_KEYS = ("mean_ms", "p50_ms", "p90_ms", "p95_ms", "p99_ms", "max_ms", "overhead_p99_ms")
# What each key of the summary may be measured in.
_UNITS = {
    **dict.fromkeys(LATENCY_KEYS, _TIME),
    **dict.fromkeys(("error_rate", "refused_rate"), _SHARE),
    **dict.fromkeys(("requests_per_second", "points_per_second"), _RATE),
    **dict.fromkeys(("requests", "errors", "refused", "score", "boards"), _NUMBER),
}
_KEY_NAMED = {key.removesuffix("_ms"): key for key in _UNITS} | {
    "median": "p50_ms",
    "rps": "requests_per_second",
}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FORM = re.compile(
    r"(?:/?([a-z_]+)[.:])?([a-z][a-z0-9_.]*)\s*([<>]=?)\s*(-?[0-9]{0,12}\.?[0-9]{1,12})\s*(\S*)"
)


class Threshold(NamedTuple):
    """`expression` is the user's own text; `key` names a figure of the summary."""

    expression: str
    endpoint: Endpoint | None
    key: str
    comparison: str
    limit: float

    def judge(self, figures: Mapping[str, float | None]) -> dict[str, object]:
        """A figure that could not be measured fails."""
        value = figures[self.key]
        passed = value is not None and _COMPARISONS[self.comparison](value, self.limit)
        return {"expression": self.expression, "value": value, "passed": passed}


def parse_threshold(text: str) -> Threshold:
    def refuse(reason: str) -> InputError:
        return InputError(f"threshold {text!r}: {reason}")

    if not (match := _FORM.fullmatch(text.strip().lower())):
        raise refuse("write it like 'p99<80ms', in quotes, with <, <=, > or >=")
    endpoint, name, comparison, number, unit = match.groups()
    if not (key := name if name in _UNITS else _KEY_NAMED.get(name)):
        raise refuse(f"{name} is not one of {', '.join(_KEY_NAMED)}")
    if name == "errors" and unit == "%":
        key = "error_rate"
    if unit not in (units := _UNITS[key]):
        raise refuse(f"{name} takes {' or '.join(filter(None, units)) or 'no unit'}, not {unit}")
    limit = round(float(number) * units[unit], 14)
    if units is _SHARE and not unit and limit >= 1:
        raise refuse(f"write {number}% for a percentage, or a fraction below 1")
    if endpoint and endpoint not in list(Endpoint):
        raise refuse(f"{endpoint} is not one of {', '.join(Endpoint)}")
    if endpoint and key not in LATENCY_KEYS:
        raise refuse("only a latency can be held to one endpoint")
    return Threshold(text.strip(), Endpoint(endpoint) if endpoint else None, key, comparison, limit)
