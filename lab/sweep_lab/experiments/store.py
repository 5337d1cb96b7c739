"""An experiment's folder: its design, a file for each trial as it ends, and the table of them."""

import csv
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec

from sweep_core.errors import InputError
from sweep_core.locks import locked
from sweep_lab.experiments.design import Design, Slot
from sweep_lab.results import claim_folder, read_result, well_formed, write_result, writing

DESIGN = "design.json"
TRIALS = "trials"
PREDICTIONS = "predictions.json"
TABLE = "results.csv"

_LOCK = ".lock"
_SPREAD_OVER_COLUMNS = ("solves", "solver_seconds", "board_ms")


@dataclass(frozen=True)
class Trial:
    """One with `problems` is kept and shown, and is in no mean. `wall_s` includes its set-up."""

    point: int
    repeat: int
    seed: int | None
    started: str
    wall_s: float
    problems: list[str]
    summary: dict[str, Any]
    timeline: list[dict[str, float | None]]


@dataclass
class Store:
    """`predictions` are the simulator's, by point."""

    folder: Path
    design: Design
    trials: dict[Slot, Trial] = field(default_factory=dict)
    predictions: dict[int, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        with well_formed(folder):
            store = cls(folder, _design_in(folder))
            digest = store.design.digest
            for path in sorted((folder / TRIALS).glob("[0-9]*.json")):
                if (document := read_result(path))["digest"] != digest:
                    raise InputError(f"{path} is a trial of another plan")
                trial = msgspec.convert(document, Trial)
                store.trials[Slot(trial.point, trial.repeat)] = trial
            if (folder / PREDICTIONS).exists():
                by_point = read_result(folder / PREDICTIONS)["points"]
                store.predictions = {int(point): each for point, each in by_point.items()}
        return store

    @property
    def pending(self) -> list[Slot]:
        return [slot for slot in self.design.schedule() if slot not in self.trials]

    def add(self, trial: Trial) -> None:
        slot = Slot(trial.point, trial.repeat)
        with writing():
            (self.folder / TRIALS).mkdir(exist_ok=True)
            document = {"digest": self.design.digest, **asdict(trial)}
            write_result(self.folder / trial_file(slot), "trial", document)
        self.trials[slot] = trial
        self.write_table()

    def add_prediction(self, point: int, prediction: dict[str, Any]) -> None:
        self.predictions[point] = prediction
        with writing():
            write_result(self.folder / PREDICTIONS, "predictions", {"points": self.predictions})

    def write_table(self) -> None:
        rows = [self._row(trial) for _, trial in sorted(self.trials.items())]
        columns = dict.fromkeys([*self.design.varied, *(name for row in rows for name in row)])
        partial = self.folder / f".{TABLE}.partial"
        with writing():
            with partial.open("w", newline="", encoding="utf-8") as file:
                table = csv.DictWriter(file, columns)
                table.writeheader()
                table.writerows(rows)
            partial.replace(self.folder / TABLE)

    def _row(self, trial: Trial) -> dict[str, object]:
        settings = self.design.points[trial.point].settings
        row: dict[str, object] = {name: settings[name] for name in self.design.varied}
        for name, value in _scalars(trial.summary):
            row[f"result_{name}" if name in self.design.varied else name] = value
        row |= {"repeat": trial.repeat, "seed": trial.seed, "started": trial.started}
        row |= {"sound": not trial.problems, "problems": "; ".join(trial.problems)}
        return {name: _as_text_in_a_spreadsheet(value) for name, value in row.items()}


def trial_file(slot: Slot) -> str:
    return f"{TRIALS}/{slot.point:04}-{slot.repeat}.json"


@contextmanager
def open_store(design: Design, out: Path | None, *, fresh: bool = False) -> Iterator[Store]:
    """The newest folder that holds this very design, or else a new one. It is locked while open."""
    earlier = None if fresh else _newest_of(design, out)
    folder = earlier or claim_folder(out, "experiment")
    with locked(folder / _LOCK, f"this experiment is already running, in {folder}"):
        with writing():
            write_result(folder / DESIGN, "design", asdict(design))  # its title may have changed
        store = Store.read(folder)
        try:
            yield store
        finally:
            if not store.trials and not earlier:
                with suppress(OSError):
                    (folder / DESIGN).unlink()
                    (folder / _LOCK).unlink()
                    folder.rmdir()


def _design_in(folder: Path) -> Design:
    with well_formed(folder):
        return msgspec.convert(read_result(folder / DESIGN), Design)


def _newest_of(design: Design, out: Path | None) -> Path | None:
    # Folders inside are named by date, and are all newer than what `out` itself holds.
    inside = sorted((out or Path("results")).glob(f"*/{DESIGN}"), reverse=True)
    for folder in [*(path.parent for path in inside), *filter(None, [out])]:
        with suppress(InputError):
            if _design_in(folder).digest == design.digest:
                return folder
    return None


def _scalars(summary: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    for name, value in summary.items():
        if name in _SPREAD_OVER_COLUMNS:
            yield from ((f"{name}.{part}", each) for part, each in value.items())
        elif not isinstance(value, list | dict) and name != "settings":
            yield name, value


def _as_text_in_a_spreadsheet(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
