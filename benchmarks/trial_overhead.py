"""What an experiment spends on each trial beyond the trial's own play or load."""

import subprocess
import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from time import monotonic

from benchmarks.figures import show
from sweep_lab.experiments.store import Store

MOST_OVERHEAD_S = 3
PLANS = {
    "run, latency varied": "LATENCY__HIT = [5, 20, 50]",
    "run, workers varied": "workers = [1, 2, 4]",
    "load, rate varied": "rate = [100, 200, 400]",
}


def measure(name: str, varied: str) -> None:
    with TemporaryDirectory() as scratch:
        Path(scratch, "plan.toml").write_text(f"duration = 1\nrepeats = 3\n[vary]\n{varied}")
        command = [sys.executable, "-m", "sweep_lab", "experiment", "plan.toml", "--out", "out"]
        began = monotonic()
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        whole_s = monotonic() - began
        store = Store.read(Path(scratch, "out"))
    assert not store.pending, done.stderr
    trials = store.trials.values()
    played_s = sum(trial.result.duration_s for trial in trials)
    around_s = fmean(trial.wall_s - trial.result.duration_s for trial in trials)
    all_in_s = (whole_s - played_s) / len(trials)
    show(f"{name}: around each trial", around_s, "s", at_most=MOST_OVERHEAD_S)
    show(
        f"{name}: the whole command, over 9 trials", all_in_s, "s a trial", at_most=MOST_OVERHEAD_S
    )


if __name__ == "__main__":
    for each in PLANS.items():
        measure(*each)
