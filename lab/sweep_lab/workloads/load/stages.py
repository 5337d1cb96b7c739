"""Reading a rate, such as `60/m`, `--warmup` and `--stages`."""

import re
from dataclasses import dataclass
from itertools import accumulate

from sweep_core.durations import MAX_DURATION_S, parse_duration
from sweep_core.errors import InputError
from sweep_core.latency import decimal
from sweep_lab.inputs.options import whole_number
from sweep_loadtest.engine.shapes import MAX_RATE, Curve

MAX_STAGES = 1000
_PER = re.compile(r"\s*(?:/|\bper\b)\s*")
_ZERO = re.compile(r"0+(?:\.0+)?\s*(?:/?\s*[a-z]+)?")
_FORM = "write stages like '10s:100,1m:100,10s:0' for users, or '10s:100/s,1m:100/s' for a rate"


def read_rate(value: object) -> float:
    """The number a second in `100`, `100/s`, `60/m`, `5 per 10s` or `100rps`."""
    amount, *span = _PER.split(str(value).strip().lower().removesuffix("rps"), maxsplit=1)
    try:
        rate = float(amount)
        for each in span:
            rate /= parse_duration(f"1{each}" if each[:1].isalpha() else each)
    except (ValueError, InputError):
        raise InputError("a rate is a number of requests a second, or like 60/m") from None
    if not 0 < rate <= MAX_RATE:
        raise InputError(f"a rate is above 0 and at most {MAX_RATE:,} a second")
    return rate


def read_warmup(value: object) -> float:
    return _seconds_or_zero(str(value).strip().lower())


def _seconds_or_zero(typed: str) -> float:
    return 0 if _ZERO.fullmatch(typed) else parse_duration(typed)


@dataclass(frozen=True)
class Stages:
    """`steps` of so many seconds, in each of which the load moves evenly to a target, from 0."""

    steps: tuple[tuple[float, float], ...]
    is_a_rate: bool

    def __str__(self) -> str:
        unit = "/s" * self.is_a_rate
        return ",".join(f"{decimal(s)}s:{decimal(target)}{unit}" for s, target in self.steps)

    @property
    def length_s(self) -> float:
        return sum(seconds for seconds, _ in self.steps)

    @property
    def peak(self) -> float:
        return max(target for _, target in self.steps)

    @property
    def curve(self) -> Curve:
        ends_s, peak = list(accumulate(seconds for seconds, _ in self.steps)), self.peak
        corners = zip(ends_s, self.steps, strict=True)
        return (0, 0), *((end_s / ends_s[-1], target / peak) for end_s, (_, target) in corners)


def read_stages(value: object) -> Stages:
    typed = [each for each in re.split(r"[,;\n]", str(value).lower()) if each.strip()]
    if len(typed) > MAX_STAGES:
        raise InputError(f"there are at most {MAX_STAGES:,} stages")
    steps, are_rates = [], set[bool]()
    for stage in typed:
        if stage.count(":") != 1:
            raise InputError(f"{stage.strip()!r} is not a time and a target; {_FORM}")
        time, target = map(str.strip, stage.split(":"))
        seconds = _seconds_or_zero(time)
        if _ZERO.fullmatch(target):
            steps.append((seconds, 0.0))
            continue
        are_rates.add(is_a_rate := bool(_PER.search(target)) or target.endswith("rps"))
        steps.append((seconds, read_rate(target) if is_a_rate else whole_number()(target)))
    if len(are_rates) != 1:
        problem = "they mix users and rates" if are_rates else "they have no load"
        raise InputError(f"{problem}; {_FORM}")
    stages = Stages(tuple(steps), are_rates.pop())
    if not 0 < stages.length_s <= MAX_DURATION_S:
        raise InputError("stages last more than no time, and at most a year")
    return stages
