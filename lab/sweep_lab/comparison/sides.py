"""One side of a comparison: an experiment, a single measurement, or a folder of several."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sweep_core.errors import InputError
from sweep_lab.experiments.design import label_of
from sweep_lab.experiments.store import DESIGN, Store
from sweep_lab.results.conditions import CHANGES, are_alike
from sweep_lab.results.files import SUMMARY, well_formed
from sweep_lab.results.metrics import Metric
from sweep_lab.results.result import Measurement
from sweep_lab.workloads.registry import read_measurement


@dataclass
class Group:
    """The repeats of one setting. Those that ended badly are here only as `problems`."""

    levels: dict[str, str]
    settings: dict[str, str]
    sound: list[Measurement] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def key(self) -> frozenset[tuple[str, str]]:
        return frozenset(self.levels.items())

    @property
    def label(self) -> str:
        return label_of(self.levels)

    @property
    def failed_thresholds(self) -> set[str]:
        return {each for result in self.sound for each in result.failed_thresholds}

    def labelled(self, text: str) -> str:
        return f"{text} ({self.label})".removesuffix(" ()")

    def add(self, result: Measurement, found: list[str]) -> None:
        self.problems += map(self.labelled, found)
        if not found:
            self.sound.append(result)


@dataclass(frozen=True)
class ResultSet:
    """The groups in a path, their `metrics`, and the number of trials `missing` from it."""

    path: Path
    command: str
    metrics: Sequence[Metric]
    groups: list[Group]
    missing: int = 0


def read_side(path: Path) -> ResultSet:
    """Read a result, and those in its subfolders, where `--out` puts later repeats."""
    if path.is_file():
        is_of_an_experiment = (path.parent / DESIGN).exists()
        files = [path.parent / DESIGN if is_of_an_experiment else path]
    else:
        folders = [path, *sorted(path.glob("*/"))]
        files = [file for folder in folders if (file := _result_in(folder))]
    if not files:
        raise InputError(f"{path} holds no results of run, load or experiment")
    with well_formed(path):
        if not any(file.name == DESIGN for file in files):
            return _of_repeats(path, files)
        if len(files) > 1:
            raise InputError(
                f"{path} holds {len(files)} results; name one, like {files[-1]} or {files[0]}"
            )
        return _of_an_experiment(path, Store.read(files[0].parent))


def _result_in(folder: Path) -> Path | None:
    return next((file for file in (folder / DESIGN, folder / SUMMARY) if file.is_file()), None)


def _of_an_experiment(path: Path, store: Store) -> ResultSet:
    design = store.design
    groups = [Group(point.levels, point.settings | design.place) for point in design.points]
    for trial in store.trials.values():
        groups[trial.point].add(trial.result, trial.problems)
    metrics = max((trial.result.metrics for trial in store.trials.values()), key=len, default=())
    return ResultSet(path, design.command, metrics, groups, len(store.pending))


def _of_repeats(path: Path, files: list[Path]) -> ResultSet:
    results = list(map(read_measurement, files))
    group = Group({}, _settings_of(results[0]))
    for file, result in zip(files, results, strict=True):
        settings = _settings_of(result)
        if are_alike(result.changes, results[0].changes):  # their times may round differently
            settings[CHANGES] = group.settings.get(CHANGES, "")
        if differing := [n for n in settings if settings[n] != group.settings.get(n, "")]:
            raise InputError(
                f"{path} holds results that are not repeats, as they differ in {differing[0]}; "
                f"name one, like {file} or {files[0]}"
            )
        group.add(result, result.problems)
    return ResultSet(path, results[0].kind, results[0].metrics, [group])


def _settings_of(result: Measurement) -> dict[str, str]:
    settings = {"command": result.kind, "steered": result.steered, **result.conditions}
    return {name: "" if value is None else str(value) for name, value in settings.items()}
