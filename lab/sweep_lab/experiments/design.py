"""A plan with every value resolved: what is stored with its results, and what they are read by."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from random import Random
from typing import NamedTuple

import msgspec

from sweep_core.latency import parse_latency
from sweep_lab.results.metrics import Metric
from sweep_lab.workloads.registry import WORKLOADS

# More of these is more load or more means, so throughput against them can have a knee.
_SCALING = ("workers", "boards", "shards", "APP__MAX_BOARDS", "users", "rate", "processes")


@dataclass(frozen=True)
class Axis:
    """A varied name. `positions` are its levels as numbers, or None if they have no order."""

    name: str
    levels: list[str]
    positions: list[float] | None

    @property
    def is_latency(self) -> bool:
        return self.name.startswith("LATENCY__")

    @property
    def is_scaling(self) -> bool:
        return self.name.partition("+")[0] in _SCALING


@dataclass(frozen=True)
class Sweep:
    """A grid of axes, and the point of each combination, with the last axis turning fastest."""

    axes: list[Axis]
    points: list[int]


@dataclass(frozen=True)
class Point:
    """One combination: its level on each axis, and every setting that follows from them."""

    levels: dict[str, str]
    settings: dict[str, str]

    @property
    def label(self) -> str:
        return label_of(self.levels) or "as set"


class TrialKey(NamedTuple):
    """A trial's place in the design. Both count from zero."""

    point: int
    repeat: int


@dataclass(frozen=True)
class Design:
    """An experiment's points. `place` is what else they depend on: our code and the machine."""

    title: str
    command: str
    repeats: int
    target: float | None
    varied: list[str]
    sweeps: list[Sweep]
    points: list[Point]
    place: dict[str, str]

    @property
    def digest(self) -> str:
        """A hash that is the same for designs whose trials could stand in for each other."""
        settings = [point.settings for point in self.points]
        essence = self.command, self.repeats, settings, self.place
        return sha256(msgspec.json.encode(essence, order="sorted")).hexdigest()

    @property
    def headline(self) -> Metric:
        """The main figure."""
        return WORKLOADS[self.command].headline([point.settings for point in self.points])

    @property
    def trials(self) -> int:
        return len(self.points) * self.repeats

    @property
    def fixed(self) -> dict[str, str]:
        return {
            name: text
            for name, text in self.points[0].settings.items()
            if all(point.settings.get(name) == text for point in self.points)
        }

    @property
    def held(self) -> dict[str, str]:
        """The user's own value of each name that one sweep varies and another leaves alone."""
        held: dict[str, str] = {}
        for sweep in self.sweeps:
            moved = {name for axis in sweep.axes for name in axis.name.split("+")}
            settings = self.points[sweep.points[0]].settings
            held |= {name: settings[name] for name in self.varied if name not in moved}
        return {name: held[name] for name in self.varied if held.get(name)}

    def schedule(self) -> list[TrialKey]:
        """The order of the trials: each repeat shuffles the points, so that drift favours none."""
        rng, points = Random(0), range(len(self.points))
        return [
            TrialKey(point, repeat)
            for repeat in range(self.repeats)
            for point in rng.sample(points, len(points))
        ]


def position_of(name: str, level: str) -> float | None:
    """A level of the axis `name` as a number; None if it is not one."""
    first = level.partition(" / ")[0]
    if name.startswith("LATENCY__"):
        return round(1000 * parse_latency(first).mean, 6)
    return float(first) if name != "APP__SEED" and first.replace(".", "", 1).isdecimal() else None


def label_of(levels: Mapping[str, object]) -> str:
    """Write levels as `name=value`, spelling out joined names that have a value each."""
    pairs: list[tuple[str, object]] = []
    for axis, level in levels.items():
        names, values = axis.split("+"), str(level).split(" / ")
        pairs += zip(names, values, strict=True) if len(names) == len(values) else [(axis, level)]
    return ", ".join(f"{name}={value}" for name, value in pairs)
