"""An experiment's folder: its design, a file for each trial as it ends, and the table of them."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import Any, Self

import msgspec

from sweep_core.errors import InputError
from sweep_core.files import writing
from sweep_core.locks import locked
from sweep_lab.experiments.design import Design, TrialKey
from sweep_lab.results.bounds import check_figures
from sweep_lab.results.files import (
    DamagedResultError,
    claim_folder,
    read_result,
    well_formed,
    write_result,
    write_whole,
)
from sweep_lab.results.metrics import SCORE
from sweep_lab.results.result import Measurement, Row
from sweep_lab.results.writer import ResultWriter
from sweep_lab.workloads.registry import WORKLOADS

DESIGN = "design.json"
TRIALS = "trials"
PREDICTIONS = "predictions.json"
TABLE = "results.csv"
DIFFERENCES = "differences.csv"
CHARTS = "charts"
LAST_COLUMNS = "sound", "problems"

_NUMBER = re.compile(r"(0|[1-9][0-9]*)(\.[0-9]+)?")
_LOCK = ".lock"
_SPREAD_OVER_COLUMNS = (
    "solves",
    "solver_seconds",
    "proved",
    "proved_boards",
    "board_ms",
    "time_ms",
)


@dataclass(frozen=True)
class Trial:
    """One measurement of a point. With `problems` it is in no mean. `wall_s` includes set-up."""

    point: int
    repeat: int
    seed: int | None
    started: str
    wall_s: float
    problems: list[str]
    result: Measurement


@dataclass
class Store:
    """An experiment's folder and its content. `predictions` are the simulator's, by point."""

    folder: Path
    design: Design
    trials: dict[TrialKey, Trial] = field(default_factory=dict)
    predictions: dict[int, Row] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, *, skip_damaged: bool = False) -> Self:
        """Read a folder. With `skip_damaged`, a damaged trial counts as one that has not run."""
        with well_formed(folder):
            store = cls(folder, _design_in(folder))
            digest, planned = store.design.digest, set(store.design.schedule())
            for path in sorted((folder / TRIALS).glob("[0-9]*.json")):
                with suppress(DamagedResultError) if skip_damaged else nullcontext():
                    trial = _read_trial(path, store.design.command, digest)
                    if (key := TrialKey(trial.point, trial.repeat)) not in planned:
                        raise DamagedResultError(f"{path} is damaged: the plan has no such trial")
                    store.trials[key] = trial
            # No measurement depends on predictions, and the simulator can make them again.
            with suppress(DamagedResultError):
                store.predictions = _predictions_in(folder)
        return store

    @property
    def pending(self) -> list[TrialKey]:
        return [key for key in self.design.schedule() if key not in self.trials]

    def add(self, trial: Trial) -> None:
        key = TrialKey(trial.point, trial.repeat)
        self.trials[key] = trial  # first, so that it outlives a failure to write it
        with writing():
            (self.folder / TRIALS).mkdir(exist_ok=True)
            document = {"digest": self.design.digest, **vars(trial)}
            document |= {
                "summary": trial.result.summary(),
                "timeline": document.pop("result").timeline,
            }
            write_result(self.folder / trial_file(key), "trial", document)
        self.write_table()

    def add_traces(self, key: TrialKey, result: Measurement) -> None:
        """Give a trial that kept traces a folder and a report of its own, as a run has."""
        if not result.traces:
            return
        result.folder = folder = self.folder / trial_file(key).removesuffix(".json")
        with writing():
            folder.mkdir(exist_ok=True)
        ResultWriter(folder).close(result)
        result.save_report()
        result.traces = ()  # or a long experiment would hold them all

    def add_service_output(self, key: TrialKey, output: str) -> None:
        with writing():
            write_whole((self.folder / trial_file(key)).with_suffix(".log"), output)

    def add_prediction(self, point: int, prediction: Row) -> None:
        self.predictions[point] = prediction
        with writing():
            write_result(self.folder / PREDICTIONS, "predictions", {"points": self.predictions})

    def rows(self) -> list[dict[str, object]]:
        """A row for each trial: the varied settings, as numbers where they are, and its figures."""
        return [self._row(trial) for _, trial in sorted(self.trials.items())]

    def write_design(self) -> None:
        with writing():
            write_result(self.folder / DESIGN, "design", asdict(self.design))

    def write_table(self) -> None:
        rows = self.rows()
        names = *self.design.columns, *(name for row in rows for name in row), *LAST_COLUMNS
        write_csv(self.folder / TABLE, names, rows)

    def _row(self, trial: Trial) -> dict[str, object]:
        settings = self.design.points[trial.point].settings
        columns = self.design.columns
        row: dict[str, object] = {name: settings.get(name, "") for name in columns}
        row |= {name: json.loads(settings[name]) for name in row.keys() & self._numeric}
        for name, value in _scalars(trial.result.summary()):
            row[f"result_{name}" if name in columns else name] = value
        row |= {"repeat": trial.repeat, "seed": trial.seed, "started": trial.started}
        row |= {"sound": not trial.problems, "problems": "; ".join(trial.problems)}
        return row

    @cached_property
    def _numeric(self) -> set[str]:
        """The varied names whose every value is a number."""
        return {
            name
            for name in self.design.columns
            if all(_NUMBER.fullmatch(p.settings.get(name, "")) for p in self.design.points)
        }


def write_csv(path: Path, names: Iterable[str], rows: Iterable[Mapping[str, object]]) -> None:
    table = csv.DictWriter(text := StringIO(), dict.fromkeys(names))
    table.writeheader()
    table.writerows({name: _as_text(value) for name, value in row.items()} for row in rows)
    with writing():
        write_whole(path, text.getvalue())


def trial_file(key: TrialKey) -> str:
    return f"{TRIALS}/{key.point:04}-{key.repeat}.json"


@contextmanager
def open_store(design: Design, out: Path | None, *, fresh: bool = False) -> Iterator[Store]:
    """Open and lock the newest folder of this very design if it is unfinished, else a new one."""
    earlier = None if fresh else _newest_of(design, out)
    if earlier and not Store.read(earlier, skip_damaged=True).pending:
        earlier = None
    folder = earlier or claim_folder(out, "experiment")
    with locked(folder / _LOCK, f"this experiment is already running, in {folder}"):
        Store(folder, design).write_design()  # its title or target may have changed
        store = Store.read(folder, skip_damaged=True)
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


def _read_trial(path: Path, command: str, digest: str) -> Trial:
    with well_formed(path):
        if (document := read_result(path))["digest"] != digest:
            raise InputError(f"{path} is a trial of another plan")
        result = WORKLOADS[command].result_type.read(document["summary"], document["timeline"])
        check_figures(result, path)
        return msgspec.convert(document | {"result": result}, Trial)


def _predictions_in(folder: Path) -> dict[int, Row]:
    if not (path := folder / PREDICTIONS).exists():
        return {}
    with well_formed(path):
        by_point = read_result(path)["points"].items()
        return {int(n): each | {SCORE.key: float(each[SCORE.key])} for n, each in by_point}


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


def _as_text(value: object) -> object:
    """Keep a spreadsheet from taking text for a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
