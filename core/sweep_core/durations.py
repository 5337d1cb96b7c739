"""Parsing durations such as `30s` and `1h30m`."""

import re

from sweep_core.errors import InputError

MAX_DURATION_S = 366 * 24 * 3600

_UNIT_SECONDS = {
    "ms": 0.001,
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,12})?|\.[0-9]{1,12}"
_PART = rf"({_NUMBER})\s*({'|'.join(sorted(_UNIT_SECONDS, key=len, reverse=True))})\s*"


def parse_duration(text: str | float) -> float:
    """The seconds in `30`, `30s`, `1.5m`, `1m30s` or `2 hours`."""
    typed = str(text).strip().lower()
    if re.fullmatch(_NUMBER, typed):
        typed += "s"
    if not re.fullmatch(f"(?:{_PART})+", typed):
        raise InputError(f"{text!r} is not a duration; write it like 30, 30s, 10m or 1h30m")
    seconds = sum(float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(_PART, typed))
    if not 0 < seconds <= MAX_DURATION_S:
        raise InputError(f"a duration is above zero and at most a year, not {text!r}")
    return seconds
