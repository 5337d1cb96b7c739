"""`sweepfarm bench`, in one process and on its own Ray. test_cluster.py has it join one."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from sweep_farm.classic.batches import BenchState
from sweep_lab.comparison import compare
from sweep_lab.results.metrics import GAME_RATE, WIN_RATE
from sweep_lab.workloads.bench.limits import bench_limit
from sweep_lab.workloads.bench.result import BenchResult
from tests.commands import json_in_process, sweepfarm_with
from tests.farm.contests import workers_under
from tests.lab.experiments.made_up import node_use
from tests.support import sweepfarm, wait_until


def test_a_run_outlasts_its_worker_and_reports_the_games_it_played_when_interrupted():
    bench = sweepfarm_with("sweep_lab.display.progress.PLAIN_LINE_EVERY_S", 0.5)
    bench += ["bench", "--games", "100000000", "--workers", "1", "--json"]
    with subprocess.Popen(bench, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        some_won = (line for line in run.stderr if re.search(r" [1-9]\d?\.\d+% won", line))
        next(some_won)
        [worker] = workers_under(run.pid, "BenchActor")
        worker.kill()
        wait_until(lambda: set(workers_under(run.pid, "BenchActor.play")) - {worker})
        run.send_signal(signal.SIGINT)
        summary = json.loads(run.communicate()[0])
    assert run.returncode == 130
    assert summary["interrupted"]
    assert 0 < summary["wins"] < summary["games"] < 100_000_000
    assert (summary["workers"], summary["workers_lost"]) == (1, 1)
    assert summary["limited_by"] == "failures"
    result = BenchResult.read(summary | {"interrupted": False})
    assert result.figure("games_per_second") is None
    assert (result.problems_for(GAME_RATE), result.problems_for(WIN_RATE)) == (
        ["a worker was lost"],
        [],
    )


def test_a_rate_is_compared_on_request_and_a_result_without_one_still_opens():
    new = json_in_process("bench", "--board=beginner", "--games=20", "--solver=cpsat", "--out=new")
    assert new["games_per_second"] == pytest.approx(20 / new["duration_s"], rel=0.02)
    assert (new["solver"], new["workers"], len(new["nodes"])) == ("cpsat", 1, 1)
    keys = list(stored := json.loads(Path("new/summary.json").read_text()))
    slower = stored | {"games_per_second": new["games_per_second"] / 2}
    old = {key: stored[key] for key in keys[: keys.index("games_per_second")]}
    for name, summary in {"slower": slower, "old": old}.items():
        Path(name).mkdir()
        Path(name, "summary.json").write_text(json.dumps(summary))
    assert compare(Path("old"), Path("new"), 0.05).exit_code == 0
    assert "a second" not in BenchResult.read(old).describe()
    assert compare(Path("new"), Path("slower"), 0.05).exit_code == 0
    assert compare(Path("new"), Path("slower"), 0.05, gates=["games_per_second"]).exit_code == 4


@pytest.mark.parametrize(
    ("use", "driver_s", "policy", "limit"),
    [
        ({}, 0.9, "Best", "solver"),
        ({}, 0, "random", "worker CPU"),
        ({"busy": 0.85, "awaiting_a_core": 0.15}, 0, "best", "machine CPU"),
        ({"busy": 0.6, "busiest_worker": 1}, 0, "best", "uneven work"),
        ({"busy": 0.5}, 0.9, "best", "driver"),
        ({"busy": 0.5}, 0.1, "best", "unknown"),
    ],
)
def test_the_limit_follows_from_what_was_busy(use, driver_s, policy, limit):
    state = BenchState(1, 1)
    state.elapsed_s, state.driver_cpu_s = 1, driver_s
    assert bench_limit(state, [node_use(2, **use)], [policy])[0] == limit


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
        (["--workers", "10000", "--games", "10000"], "has the memory for"),
        (["--board", "3x3/9"], "no room"),
        (["--layout", "gone.mbf"], "gone.mbf: No such file"),
        (["--picture", "rates.doc"], "does not end in .png"),
    ],
)
def test_bad_input_is_refused(options, cause):
    done = sweepfarm("bench", *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
