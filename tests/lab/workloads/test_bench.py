"""`sweepfarm bench`, in one process and on its own Ray. test_cluster.py has it join one."""

import json
import re
import signal
import subprocess

import pytest

from tests.commands import sweepfarm_with
from tests.support import sweepfarm


def test_an_interrupted_run_reports_the_games_it_played():
    bench = sweepfarm_with("sweep_lab.display.progress.PLAIN_LINE_EVERY_S", 0.5)
    bench += ["bench", "--games", "100000000", "--workers", "1", "--json"]
    with subprocess.Popen(bench, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        next(
            line for line in run.stderr if re.search(r" [1-9]\d?\.\d+% won", line)
        )  # some, not all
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
