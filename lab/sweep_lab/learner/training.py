"""Running the learner from a terminal: resuming, progress, saving and the chart."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from sweep_core.errors import InputError
from sweep_core.game.geometry import BEGINNER, Shape
from sweep_core.locks import locked
from sweep_core.stats.intervals import wilson_interval
from sweep_farm.learner.policy_file import Milestone, Training, read_training, write_training
from sweep_farm.learner.rewards import check_playable
from sweep_lab.display.progress import console, progress
from sweep_lab.display.wording import counted
from sweep_lab.reports.pictures import save_picture
from sweep_lab.runtime.interrupts import StopRequests, stop_requests
from sweep_lab.runtime.ray_session import check_working_folder, ray_session

if TYPE_CHECKING:
    from sweep_farm.learner.rounds import Trainer

SAVE_EVERY_S = 2
TEST_S = 1.0


def train(
    out: Path, board: Shape | None, duration_s: float, workers: int | None, ray_address: str | None
) -> dict[str, Any]:
    """Train the policy at `out`, new or resumed, and return a summary."""
    check_working_folder()
    wins = games = 0
    with _locked_file(out) as path:
        training = _open(path, board)
        before = training.history[-1]
        with stop_requests() as stop, ray_session(ray_address):
            from sweep_farm.learner.rounds import RoundAbandoned, Trainer
            from sweep_lab.runtime.cluster import cluster_cpus

            if (workers or 1) > (cpus := cluster_cpus().at_most):
                raise InputError(f"Ray has {cpus} CPUs, too few for --workers {workers or 1}")
            trainer = Trainer(training, workers, stopping=lambda: bool(stop), notify=console.print)
            try:
                with suppress(RoundAbandoned):
                    _run(trainer, training, path, duration_s, stop)
                    wins, games = trainer.test(min(TEST_S, duration_s))
            finally:
                write_training(path, training)
    _draw(training, chart := out.with_name(f"{out.name}.png"))
    after = training.history[-1]
    return {
        "board": str(training.shape),
        "policy": str(out),
        "chart": str(chart),
        "games": after.games - before.games,
        "duration_s": after.seconds - before.seconds,
        "total_games": after.games,
        "total_duration_s": after.seconds,
        "windows": after.windows,
        "test_games": games,
        "win_rate": wins / games if games else None,
        "interval": wilson_interval(wins, games),
        "interrupted": bool(stop),
    }


def _open(path: Path, board: Shape | None) -> Training:
    if not path.exists() or path.stat().st_size == 0:
        check_playable(board or BEGINNER)
        return Training(board or BEGINNER)
    training = read_training(path)
    if board not in (None, training.shape):
        raise InputError(f"{path} was trained on {training.shape}, not {board}; use another --out")
    console.print(f"Resuming {path.name} after {training.history[-1].games:,} games")
    return training


@contextmanager
def _locked_file(out: Path) -> Iterator[Path]:
    """Lock and yield the file behind any links. Two trainers would overwrite each other's work."""
    path = Path(os.path.realpath(out))
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110 (Path's raises where forbidden)
        raise InputError(f"--out takes a file, which {path} is not")
    lock_path = path.with_name(f".{path.name}.lock")
    with locked(lock_path, f"{path} is being trained already; use another --out"):
        try:
            yield path
        finally:
            lock_path.unlink(missing_ok=True)


def _run(
    trainer: "Trainer", training: Training, path: Path, duration_s: float, stop: StopRequests
) -> None:
    console.print(f"Starting {counted(trainer.workers, 'worker')}")
    trainer.warm_up()
    started = saved = monotonic()
    with progress("Training", duration_s) as report:
        while not stop and (left_s := started + duration_s - monotonic()) > 0:
            trainer.train(left_s)
            report(monotonic() - started, _note(*training.history[-2:]))
            if monotonic() - saved > SAVE_EVERY_S:
                write_training(path, training)
                saved = monotonic()


def _note(before: Milestone, now: Milestone) -> str:
    wins, games = now.greedy_wins - before.greedy_wins, now.greedy_games - before.greedy_games
    rate = f"winning {wins / games:.1%}, " if games else ""
    return f"{rate}{now.games:,} games, {now.windows:,} windows"


def _draw(training: Training, path: Path) -> None:
    from sweep_lab.learner.curve import learning_curve

    save_picture(lambda: learning_curve(training), path)
