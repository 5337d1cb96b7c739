"""Two minutes of `train` on two cores: its memory, and its win rate on games it has never seen."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import psutil

from benchmarks.figures import show
from sweep_core.game.geometry import BEGINNER
from sweep_farm.learner.policy_file import Training, read_training

SWEEPFARM = [sys.executable, "-m", "sweep_lab"]
TARGET_PERCENT = 75
TEST_GAMES = {"beginner": 50_000, "intermediate": 5_000, "expert": 2_000}


def memory_mb(root: psutil.Process) -> float:
    """The whole process tree, Ray included, with shared pages counted once where Linux tells."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in root, *root.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.rss)
    return total / 1e6


def show_first_success(training: Training) -> None:
    for before, after in zip(training.history, training.history[1:], strict=False):
        games = after.greedy_games - before.greedy_games
        wins = after.greedy_wins - before.greedy_wins
        if games >= 100 and 100 * wins / games >= TARGET_PERCENT:
            show(f"learner: training until a round wins {TARGET_PERCENT}%", after.seconds, "s")
            return


@click.command()
@click.option("--duration", default="2m")
@click.option("--out", type=click.Path(path_type=Path), help="Keep the policy in this new file.")
def main(duration: str, out: Path | None) -> None:
    if out and out.exists():
        raise click.BadParameter("it exists, and training must start afresh", param_hint="--out")
    with TemporaryDirectory() as folder:
        policy, peak_mb = out or Path(folder, "learned.policy"), 0.0
        train = ["train", f"--board={BEGINNER}", "--workers=2", f"--duration={duration}", "--json"]
        with psutil.Popen([*SWEEPFARM, *train, f"--out={policy}"], stdout=subprocess.PIPE) as run:
            while run.poll() is None:
                peak_mb = max(peak_mb, memory_mb(run))
                time.sleep(1)
            trained = json.load(run.stdout)
        show(f"learner: games in {trained['duration_s']:.0f} s", trained["games"])
        show("learner: windows discovered", trained["windows"])
        show("learner: peak memory, with Ray", peak_mb, "MB", at_most=1000)
        show_first_success(read_training(policy))
        for board, games in TEST_GAMES.items():
            bench = [
                "bench",
                f"--board={board}",
                f"--games={games}",
                f"--policy={policy}",
                "--json",
            ]
            played = json.loads(subprocess.check_output([*SWEEPFARM, *bench]))
            low, high = played["interval"]
            show(
                f"learner: {board}, won of {games:,} ({low:.1%} to {high:.1%})",
                100 * played["win_rate"],
                "%",
                at_least=TARGET_PERCENT if board == "beginner" else None,
            )


if __name__ == "__main__":
    main()
