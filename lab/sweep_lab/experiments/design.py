"""A plan with every value resolved: what is stored with its results, and what they are read by."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import product
from random import Random
from typing import NamedTuple

import msgspec

from sweep_lab.experiments.axes import Axis
from sweep_lab.results.metrics import Metric
from sweep_lab.workloads.registry import WORKLOADS


@dataclass(frozen=True)
class Sweep:
    """A grid of axes, and the point of each combination, with the last axis turning fastest."""

    axes: list[Axis]
    points: list[int]

    def grid(self) -> Iterator[tuple[dict[str, str], int]]:
        """Each combination's level on each axis, and its point."""
        names, combinations = [a.name for a in self.axes], product(*(a.levels for a in self.axes))
        for levels, point in zip(combinations, self.points, strict=True):
            yield dict(zip(names, levels, strict=True)), point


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
    """An experiment's points.

    Attributes:
        varied: The names on its axes. If it has scenarios, they are each sweep's first axis.
        place: What else the points depend on: our code and the machine.
        scenarios: Each one's value of every name that any of them sets. The first is the baseline.
    """

    title: str
    command: str
    repeats: int
    target: float | None
    varied: list[str]
    sweeps: list[Sweep]
    points: list[Point]
    place: dict[str, str]
    scenarios: dict[str, dict[str, str]] = field(default_factory=dict)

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
    def columns(self) -> list[str]:
        """The names in which the plan has its points differ."""
        return [*self.varied, *next(iter(self.scenarios.values()), ())]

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
            held |= {name: settings.get(name, "") for name in self.varied if name not in moved}
        return {name: held[name] for name in self.varied if held.get(name)}

    def schedule(self) -> list[TrialKey]:
        """The order of the trials: each repeat shuffles the points, so that drift favours none."""
        rng, points = Random(0), range(len(self.points))
        return [
            TrialKey(point, repeat)
            for repeat in range(self.repeats)
            for point in rng.sample(points, len(points))
        ]


def label_of(levels: Mapping[str, object]) -> str:
    """Write levels as `name=value`, spelling out joined names that have a value each."""
    pairs: list[tuple[str, object]] = []
    for axis, level in levels.items():
        names, values = axis.split("+"), str(level).split(" / ")
        pairs += zip(names, values, strict=True) if len(names) == len(values) else [(axis, level)]
    return ", ".join(f"{name}={value}" for name, value in pairs)
