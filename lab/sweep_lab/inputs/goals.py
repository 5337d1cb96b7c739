"""What `--target` is given: an amount, alone or within a time."""

import re
from typing import NamedTuple

from sweep_core.durations import parse_duration
from sweep_core.errors import InputError

_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}
_GROUPED = r"[1-9][0-9]{0,2}(?:[, _][0-9]{3}){1,4}"
_PLAIN = r"[0-9]{1,15}(?:\.[0-9]{1,9})?(?:e[0-9]{1,2})?"
_GOAL = re.compile(rf"({_GROUPED}|{_PLAIN})\s*([kmb]?)(?:\s*(?:/|in |per )\s*(.+))?")


class Goal(NamedTuple):
    """An amount to reach within a time. Without a time, each command has its own default."""

    amount: float
    within_s: float | None

    def over(self, seconds: float) -> float:
        return self.amount * seconds / self.within_s if self.within_s else self.amount


def parse_goal(typed: object) -> Goal:
    """Read `5,000,000`, `5M`, `3000/s`, `1.8M/10m` or `1.8M in 10 minutes`."""
    match = _GOAL.fullmatch(str(typed).strip().lower())
    amount = float(re.sub("[, _]", "", match[1])) * _MULTIPLES[match[2]] if match else 0
    if not (match and amount):
        raise InputError(f"a target is a number above zero, like 3000/s or 1.8M/10m, not {typed!r}")
    if not (span := match[3]):
        return Goal(amount, None)
    return Goal(amount, parse_duration(f"1{span}" if span[0].isalpha() else span))
