"""Lays a plan file out as points, and so checks every one of them before any is tried."""

import platform
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from itertools import product
from math import prod
from pathlib import Path

from sweep_core.cores import local_cores
from sweep_core.errors import InputError
from sweep_core.settings import shortened
from sweep_lab.experiments.axes import NONE, SCENARIO, Axis
from sweep_lab.experiments.design import Design, Point, Sweep, label_of
from sweep_lab.experiments.plan_file import (
    SCHEDULE,
    SECRETS,
    PlanFile,
    Typed,
    TypedAxis,
    parse_plan,
    read_toml,
)
from sweep_lab.experiments.service_setups import ServiceSetupReader, command_for_a_service
from sweep_lab.experiments.service_table import parse_service
from sweep_lab.experiments.setups import Setup, SetupReader, abridged, command_for
from sweep_lab.runtime.masking import HIDDEN, masked_value

MAX_TRIALS = 10_000
MEASURED_PACKAGES = ("sweep_core", "sweep_server", "sweep_farm", "sweep_loadtest")


@dataclass(frozen=True)
class Plan:
    """A design, and the setup of each of its points."""

    design: Design
    setups: list[Setup]

    def probed(self) -> "Plan":
        """This plan with the settings of the running servers that it names, which it asks."""
        setups = [
            setup if setup.service else replace(setup, probed=setup.workload.probe())
            for setup in self.setups
        ]
        points = [
            replace(point, settings=point.settings | abridged(setup.probed or {}))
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
        combinations = sum(prod(map(len, sweep)) for sweep in file.sweeps)
        trials = file.repeats * combinations * max(len(file.scenarios), 1)
        if trials > MAX_TRIALS:
            raise InputError(f"has {trials:,} trials, and the most is {MAX_TRIALS:,}")
        reader = _reader_for(file, path.parent)
        reader.check_names([*file.fixed, *file.varied])
        grid = _Grid(reader, file)
        sweeps = [grid.add(axes) for axes in file.sweeps]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    place = {
        "sweepfarm": version("sweepfarm"),
        "code": _code_digest(),
        "machine": f"{platform.machine()}, {local_cores()} cores",
        "ray-address": ray_address or "",
    }
    scenarios = {
        point.levels[SCENARIO]: {n: point.settings.get(n) or NONE for n in file.set_by_scenarios}
        for point in grid.points
        if file.scenarios
    }
    varied = [SCENARIO, *file.varied] if scenarios else file.varied
    known = file.title, reader.command, file.repeats, file.target, varied
    design = Design(*known, sweeps, grid.points, place, scenarios)
    return Plan(design, grid.setups)


def _reader_for(file: PlanFile, folder: Path) -> SetupReader:
    differing = [*file.varied, *file.set_by_scenarios]
    names = [*file.fixed, *differing]
    if file.service is None:
        return SetupReader(file.command or command_for(names), folder, differing)
    command = file.command or command_for_a_service(names)
    return ServiceSetupReader(command, folder, differing, parse_service(file.service, folder))


def _code_digest() -> str:
    """Hash the measured code, so that trials from before an edit do not pass for new ones."""
    folders = (Path(str(files(package))) for package in MEASURED_PACKAGES)
    sources = (path for folder in folders for path in sorted(folder.rglob("[a-z_]*.py")))
    return sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


class _Grid:
    """Numbers the points of sweeps. Sweeps that pass through the same settings share a point."""

    def __init__(self, reader: SetupReader, file: PlanFile) -> None:
        self._reader, self._fixed, self._scenarios = reader, file.fixed, file.scenarios
        self._numbers: dict[frozenset[tuple[str, str]], int] = {}
        self.points: list[Point] = []
        self.setups: list[Setup] = []

    def add(self, axes: list[TypedAxis]) -> Sweep:
        if self._scenarios:
            axes = [[{SCENARIO: name} for name in self._scenarios], *axes]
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
        return Sweep([Axis.of(name, list(texts)) for name, texts in levels.items()], numbers)

    def _read(self, varied: Typed) -> Setup:
        if not (name := varied.pop(SCENARIO, None)):
            return self._read_over(self._fixed, varied)
        try:
            self._reader.check_names(self._scenarios[name])
            setup = self._read_over(self._fixed | self._scenarios[name], varied)
        except InputError as error:
            raise InputError(f"[scenario.{name}]: {error}") from None
        # With its name among the texts, a copy of another scenario still gets trials of its own.
        return replace(setup, texts={SCENARIO: name} | setup.texts)

    def _read_over(self, fixed: Typed, varied: Typed) -> Setup:
        try:
            return self._reader.read(fixed | varied)
        except InputError as error:
            is_named = not varied or str(error).startswith(tuple(varied))
            label = label_of({name: _shown(name, value) for name, value in varied.items()})
            raise InputError(error if is_named else f"with {label}: {error}") from None


def _shown(name: str, typed: object) -> str:
    """A typed value for an error message. A schedule's tables could hold a token by mistake."""
    if name in SECRETS:
        return HIDDEN
    if name == SCHEDULE and not isinstance(typed, str):
        return "[...]"
    return shortened(masked_value(name, str(typed)))


def _level_of(axis: str, setup: Setup) -> str:
    texts = [setup.texts[name] or NONE for name in axis.split("+")]
    return texts[0] if len(set(texts)) == 1 else " / ".join(texts)
