"""A varied name's levels, and where they stand on an axis if they have an order."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

from sweep_core.errors import InputError
from sweep_core.latency import Latency, Percentiles, Samples, decimal, parse_latency
from sweep_core.settings import SCALE

SCENARIO = "scenario"
NONE = "none"

# More of these is more load or more means, so throughput against them can have a knee.
_SCALING = (
    *("workers", "boards", "shards", "APP__MAX_BOARDS", "APP__HANDLERS"),
    *("users", "rate", "processes"),
)
# For these, `none` is more than any number.
_LIMITS = "APP__HANDLERS", "APP__QUEUE"
_NAMES_AND_NOT_AMOUNTS = "APP__SEED", "seed", SCENARIO
_WIDE_RANGE = 15
_AMOUNT = re.compile(r"([0-9]+(?:\.[0-9]+)?)(%|ms|s|)")


@dataclass(frozen=True)
class Axis:
    """A varied name. `positions` are its levels as numbers, or None if they have no order.

    A limit's `none` stands at twice the greatest number, which only serves to put it last.
    """

    name: str
    levels: list[str]
    positions: list[float] | None

    @classmethod
    def of(cls, name: str, levels: list[str]) -> Self:
        positions, _ = _scale(name, levels)
        is_ordered = len(set(positions)) == len(levels)
        return cls(name, levels, positions if is_ordered else None)

    @property
    def unit(self) -> str:
        """What follows a position in a sentence, with any space before it."""
        return _scale(self.name, self.levels).unit if self.positions else ""

    @property
    def title(self) -> str:
        name = self.name.replace("+", " + ")
        return f"{name}, {self.unit.strip()}" if self.is_latency and self.unit else name

    @property
    def is_latency(self) -> bool:
        return self.name.startswith("LATENCY__")

    @property
    def is_scaling(self) -> bool:
        return self.name.partition("+")[0] in _SCALING

    @property
    def is_logarithmic(self) -> bool:
        """Whether its positions span so wide a range that a chart shows their logarithms."""
        above_zero = [position for position in self.positions or [] if position]
        return bool(above_zero) and max(above_zero) >= _WIDE_RANGE * min(above_zero)

    def in_order(self) -> "Axis":
        levels = sorted(self.levels, key=self.position)
        return Axis(self.name, levels, self.positions and sorted(self.positions))

    def position(self, level: str) -> float:
        """Where a level stands; without an order, that is its place in the plan."""
        index = self.levels.index(level)
        return self.positions[index] if self.positions else index

    def is_a_number(self, level: str) -> bool:
        """Whether there are values between this level and its neighbours."""
        return bool(self.positions) and _first(level) != NONE


class _Scale(NamedTuple):
    positions: list[float]
    unit: str = ""


_NO_ORDER = _Scale([])


def _first(level: str) -> str:
    """The value of the first of several names that move together. It stands for them all."""
    return level.partition(" / ")[0]


def _scale(joined: str, levels: list[str]) -> _Scale:
    name, values = joined.partition("+")[0], list(map(_first, levels))
    if name in _NAMES_AND_NOT_AMOUNTS:
        return _NO_ORDER
    if name.startswith("LATENCY__") and name != SCALE:
        try:
            return _of_latencies(list(map(parse_latency, values)))
        except InputError:  # a file's name, or samples that were cut short
            return _NO_ORDER
    numbers = [value for value in values if not (value == NONE and name in _LIMITS)]
    amounts = {value: match for value in numbers if (match := _AMOUNT.fullmatch(value))}
    units = {match[2] for match in amounts.values()}
    if amounts.keys() != set(numbers) or len(units) != 1:
        return _NO_ORDER
    beyond = 2 * max(float(match[1]) for match in amounts.values()) or 1
    positions = [float(amounts[value][1]) if value in amounts else beyond for value in values]
    unit = units.pop()
    return _Scale(positions, f" {unit}" if unit.isalpha() else unit)


def _of_latencies(latencies: list[Latency]) -> _Scale:
    """Order latencies of one kind, if each is slower than the last in its middle and its tail."""
    kinds = {type(each) for each in latencies if each.mean}  # no wait at all is of every kind
    if len(kinds) > 1 or Samples in kinds:
        return _NO_ORDER
    if by_one_percentile := _of_one_percentile(latencies):
        return by_one_percentile
    for quick, slow in pairwise(sorted(latencies, key=lambda each: each.mean)):
        if any(quick.quantile(share) > slow.quantile(share) + 1e-9 for share in (0.5, 0.99)):
            return _NO_ORDER
    means_ms = [round(1000 * each.mean, 6) for each in latencies]
    return _Scale(means_ms, " ms on average" if Percentiles in kinds else " ms")


def _of_one_percentile(latencies: list[Latency]) -> _Scale | None:
    """The values of the only percentile in which the latencies differ, if there is one."""
    typed = [each for each in latencies if isinstance(each, Percentiles)]
    if typed != latencies or len({each.percents for each in typed}) > 1:
        return None
    columns = zip(typed[0].percents, *(each.values_ms for each in typed), strict=True)
    moving = [
        _Scale(values_ms, f" ms at p{decimal(percent)}")
        for percent, *values_ms in columns
        if len(set(values_ms)) > 1
    ]
    return moving[0] if len(moving) == 1 else None
