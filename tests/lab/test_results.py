"""Result folders, and output that nobody reads."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from sweep_core.errors import InputError
from sweep_lab.results.files import result_folder
from sweep_lab.results.result import Measurement
from tests.support import SWEEPFARM, sweepfarm


@pytest.mark.parametrize("out", [None, Path("out")])
def test_commands_that_run_together_get_a_folder_each_and_leave_only_results(out):
    with result_folder(out, "run") as first, result_folder(out, "run") as second:
        assert first != second
        (second / "summary.json").touch()
    assert [path for path in Path().rglob("*") if path.is_file()] == [second / "summary.json"]


def test_an_empty_folder_that_cannot_be_written_is_refused_before_the_work():
    Path("out").mkdir(0o555)
    Path().chmod(0o755)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may write anywhere
    try:
        with (
            pytest.raises(InputError, match="cannot write results to out: Permission denied"),
            result_folder(Path("out"), "run"),
        ):
            pass
    finally:
        os.seteuid(user)


def test_work_outlasts_the_reader_of_its_progress():
    reading, writing = os.pipe()
    os.close(reading)
    work = "from sweep_lab.display.progress import console; console.print('1%'); print('done')"
    done = subprocess.run(
        [sys.executable, "-c", work], stdout=subprocess.PIPE, stderr=writing, check=False
    )
    os.close(writing)
    assert (done.returncode, done.stdout) == (0, b"done\n")


def test_a_tilde_that_the_shell_left_alone_is_the_home_folder(tmp_path):
    home = {"HOME": str(tmp_path / "home")}
    (tmp_path / "home/empty").mkdir(parents=True)
    assert f"{tmp_path}/home/empty holds no" in sweepfarm("report", "~/empty", env=home).stderr
    assert sweepfarm("experiment", "~no-such-user/plan.toml").returncode == 2


@pytest.mark.parametrize("cause", ["No space left on device", "Broken pipe"])
def test_output_that_cannot_be_written_is_a_one_line_error(cause):
    reading, output = os.pipe()
    os.close(reading)
    if cause != "Broken pipe":
        if not Path("/dev/full").exists():
            pytest.skip("there is no /dev/full")
        os.close(output)
        output = os.open("/dev/full", os.O_WRONLY)
    done = subprocess.run(
        [*SWEEPFARM, "--help"], stdout=output, stderr=subprocess.PIPE, text=True, check=False
    )
    os.close(output)
    error = f"Error: cannot write to standard output: {cause}\n"
    assert (done.returncode, done.stderr) == (2, error)


def test_an_ascii_terminal_gets_ascii():
    Path("plan.toml").write_text("repeats = 1 # ± é", encoding="utf-8")
    done = sweepfarm("experiment", "plan.toml", "--show", env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stdout) == (0, "repeats = 1 # +/- \\u00e9")


def test_the_current_rate_shows_a_step_that_the_mean_hides():
    result = SimpleNamespace(timeline=[{"rate": rate} for rate in [100] * 50 + [10, 20, None]])
    assert Measurement.current(result, "rate") == 15
