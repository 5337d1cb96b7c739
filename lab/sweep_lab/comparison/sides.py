"""One side of a comparison: an experiment, a run or load test, or a folder of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from sweep_core.errors import InputError
from sweep_lab.experiments.design import label_of
from sweep_lab.experiments.metrics import CAPACITY, headline_of
from sweep_lab.experiments.store import DESIGN, Store
from sweep_lab.results import SUMMARY, read_result, well_formed
from sweep_lab.run_record import read_timeline
from sweep_lab.soundness import problems

Record = Mapping[str, Any]

_RUN_OPTIONS = ("strategy", "solver", "workers", "boards_outstanding", "planned_duration_s")


class Sample(NamedTuple):
    summary: Record
    timeline: Sequence[Record]


@dataclass
class Group:
    """The repeats of one setting. Those that ended badly are here only as `problems`."""

    levels: dict[str, str]
    settings: dict[str, str]
    sound: list[Sample] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def key(self) -> frozenset[tuple[str, str]]:
        return frozenset(self.levels.items())

    @property
    def label(self) -> str:
        return label_of(self.levels)

    def add(self, sample: Sample, found: list[str]) -> None:
        self.problems += [f"{each} ({self.label})".removesuffix(" ()") for each in found]
        if not found:
            self.sound.append(sample)


@dataclass(frozen=True)
class Side:
    path: Path
    command: str
    is_a_search: bool
    groups: list[Group]
    missing: int = 0


def read_side(path: Path) -> Side:
    """`--out` puts each later result in a folder inside the first, so those are read as well."""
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


def _of_an_experiment(path: Path, store: Store) -> Side:
    design = store.design
    groups = [Group(point.levels, point.settings | design.place) for point in design.points]
    for trial in store.trials.values():
        groups[trial.point].add(Sample(trial.summary, trial.timeline), trial.problems)
    return Side(path, design.command, headline_of(design) is CAPACITY, groups, len(store.pending))


def _of_repeats(path: Path, files: list[Path]) -> Side:
    summaries = [read_result(file) for file in files]
    first, group = summaries[0], Group({}, _settings_of(summaries[0], files[0]))
    for file, summary in zip(files, summaries, strict=True):
        settings = _settings_of(summary, file)
        if differing := [n for n in settings if settings[n] != group.settings.get(n)]:
            raise InputError(
                f"{path} holds results that are not repeats, as they differ in {differing[0]}; "
                f"name one, like {file} or {files[0]}"
            )
        timeline = summary["timeline"] if first["kind"] == "load" else read_timeline(file.parent)
        group.add(Sample(summary, timeline), problems(first["kind"], summary))
    return Side(path, first["kind"], "steps" in first, [group])


def _settings_of(summary: Record, file: Path) -> dict[str, str]:
    if summary["kind"] not in ("run", "load"):
        raise InputError(f"{file} is a result of {summary['kind']}, not of run or load")
    options = summary.get("options") or {name: summary[name] for name in _RUN_OPTIONS}
    # A server that does not tell its latencies has them measured, a little differently each time.
    told = summary["settings"] if summary.get("settings_source") != "measured" else None
    settings = {"command": summary["kind"], "shards": len(summary["servers"])} | options
    return {name: "" if v is None else str(v) for name, v in (settings | (told or {})).items()}
