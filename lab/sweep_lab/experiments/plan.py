"""Lays a plan file out as points, and so checks every one of them before any is tried."""

import platform
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from itertools import product
from math import prod
from pathlib import Path

from sweep_core.errors import InputError
from sweep_lab.experiments.design import Axis, Design, Point, Sweep, label_of, position_of
from sweep_lab.experiments.plan_file import HIDDEN, SECRETS, Typed, TypedAxis, parse_plan, read_toml
from sweep_lab.experiments.setups import Setup, SetupReader, command_for
from sweep_lab.runtime.cores import local_cores

MAX_TRIALS = 10_000
MEASURED_PACKAGES = ("sweep_core", "sweep_server", "sweep_farm", "sweep_loadtest")


@dataclass(frozen=True)
class Plan:
    """A design, and the setup of each of its points."""

    design: Design
    setups: list[Setup]

    def probed(self) -> "Plan":
        """This plan with the settings of the running servers that it names, which it asks."""
        setups = [replace(setup, probed=setup.workload.probe()) for setup in self.setups]
        points = [
            replace(point, settings=point.settings | (setup.probed or {}))
            for point, setup in zip(self.design.points, setups, strict=True)
        ]
        return Plan(replace(self.design, points=points), setups)


def read_plan(
    source: Path | Typed, ray_address: str | None = None, overrides: Typed | None = None
) -> Plan:
    """Read a TOML file, or its tables. `overrides` that are not None win over what it sets."""
    path = source if isinstance(source, Path) else Path("plan")
    try:
        tables = read_toml(source) if isinstance(source, Path) else source
        given = {name: value for name, value in (overrides or {}).items() if value is not None}
        file = parse_plan(tables, path.stem, given)
        trials = file.repeats * sum(prod(map(len, sweep)) for sweep in file.sweeps)
        if trials > MAX_TRIALS:
            raise InputError(f"has {trials:,} trials, and the most is {MAX_TRIALS:,}")
        names = [*file.fixed, *file.varied]
        command = file.command or command_for(names)
        reader = SetupReader(command, path.parent, file.varied)
        for name in names:
            reader.check_name(name)
        grid = _Grid(reader, file.fixed)
        sweeps = [grid.add(axes) for axes in file.sweeps]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    place = {
        "sweepfarm": version("sweepfarm"),
        "code": _code_digest(),
        "machine": f"{platform.machine()}, {local_cores()} cores",
        "ray-address": ray_address or "",
    }
    design = Design(
        file.title, command, file.repeats, file.target, file.varied, sweeps, grid.points, place
    )
    return Plan(design, grid.setups)


def _code_digest() -> str:
    """Hash the measured code, so that trials from before an edit do not pass for new ones."""
    folders = (Path(str(files(package))) for package in MEASURED_PACKAGES)
    sources = (path for folder in folders for path in sorted(folder.rglob("[a-z_]*.py")))
    return sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


class _Grid:
    """Numbers the points of sweeps. Sweeps that pass through the same settings share a point."""

    def __init__(self, reader: SetupReader, fixed: Typed) -> None:
        self._reader, self._fixed = reader, fixed
        self._numbers: dict[frozenset[tuple[str, str]], int] = {}
        self.points: list[Point] = []
        self.setups: list[Setup] = []

    def add(self, axes: list[TypedAxis]) -> Sweep:
        levels: dict[str, dict[str, None]] = {"+".join(axis[0]): {} for axis in axes}
        numbers = []
        for combination in product(*axes):
            setup = self._read({name: v for level in combination for name, v in level.items()})
            point = Point({name: _level_of(name, setup) for name in levels}, setup.texts)
            for name, level in point.levels.items():
                levels[name][level] = None
            number = self._numbers.setdefault(frozenset(setup.texts.items()), len(self.points))
            if number == len(self.points):
                self.points.append(point)
                self.setups.append(setup)
            numbers.append(number)
        for axis, (name, distinct) in zip(axes, levels.items(), strict=True):
            if len(distinct) != len(axis):
                raise InputError(f"{name} has one value twice; to try it again, raise repeats")
        return Sweep([_axis(name, list(texts)) for name, texts in levels.items()], numbers)

    def _read(self, varied: Typed) -> Setup:
        try:
            return self._reader.read(self._fixed | varied)
        except InputError as error:
            is_named = not varied or str(error).startswith(tuple(varied))
            label = label_of(varied | dict.fromkeys(SECRETS.intersection(varied), HIDDEN))
            raise InputError(error if is_named else f"with {label}: {error}") from None


def _level_of(axis: str, setup: Setup) -> str:
    texts = [setup.texts[name] or "none" for name in axis.split("+")]
    return texts[0] if len(set(texts)) == 1 else " / ".join(texts)


def _axis(name: str, levels: list[str]) -> Axis:
    positions = [each for level in levels if (each := position_of(name, level)) is not None]
    return Axis(name, levels, positions if len(set(positions)) == len(levels) else None)
