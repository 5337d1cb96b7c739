"""`sweepfarm bench`, in one process and on Ray."""

import json
import signal
import subprocess
import sys

import pytest

from tests.support import SWEEPFARM, sweepfarm, sweepfarm_json

GAMES = [
    "--board",
    "Beginner",
    "--games",
    300,
    "--seed",
    5,
    "--policy",
    "best",
    "--policy",
    "rules",
]

# Hosts a private cluster, and runs the command given to it against that cluster's address.
ON_A_CLUSTER = """
import subprocess, sys
from sweep_lab.runtime.ray_session import ray_session
with ray_session(cpus=2):
    import ray
    address = ray.get_runtime_context().gcs_address
    code = subprocess.run([*sys.argv[1:], "--ray-address", address]).returncode
sys.exit(code)
"""


def without_times(summary):
    return [{**row, "cpu_ms_per_game": None} for row in summary["policies"]], summary["differences"]


def test_a_cluster_plays_the_same_games_as_one_process(tmp_path):
    (tmp_path / "solver.py").write_text("raise SystemExit('the user has a solver of their own')")
    here = sweepfarm_json("bench", *GAMES)
    assert (here["games"], here["board"], here["policy"]) == (300, "9x9/10", "best")
    assert here["interval"][0] < here["wins"] / 300 < here["interval"][1]
    assert here["cpu_ms_per_game"] > 0
    assert here["differences"][0]["interval"][0] > 0

    bench = [*SWEEPFARM, "bench", *map(str, GAMES), "--json"]
    done = subprocess.run(
        [sys.executable, "-c", ON_A_CLUSTER, *bench], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert without_times(json.loads(done.stdout)) == without_times(here)


def test_an_interrupted_run_reports_the_games_it_played():
    bench = [*SWEEPFARM, "bench", "--games", "100000000", "--workers", "1", "--json"]
    with subprocess.Popen(bench, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if "won" in line)
        run.send_signal(signal.SIGINT)
        summary = json.loads(run.communicate()[0])
    assert run.returncode == 130
    assert summary["interrupted"]
    assert 0 < summary["wins"] < summary["games"] < 100_000_000


def test_a_layout_file_is_played_and_drawn(tmp_path):
    (tmp_path / "easy.mbf").write_bytes(bytes.fromhex("09 09 00 02 00 00 08 04"))
    options = ["--games", 20, "--first-click", "OPENING", "--picture", "rates.png"]
    done = sweepfarm("bench", "--layout", "easy.mbf", *options)
    assert done.returncode == 0, done.stderr
    assert "easy.mbf, first click opening: 20 games" in done.stdout
    assert "83.89% to 100.00%" in done.stdout
    assert (tmp_path / "rates.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--policy", "bets"], "'bets' is not a policy"),
        (["--board", "3x3/9"], "no room"),
        (["--layout", "gone.mbf"], "gone.mbf: No such file"),
        (["--picture", "rates.doc"], "does not end in .png"),
    ],
)
def test_bad_input_is_refused(options, cause):
    done = sweepfarm("bench", *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
