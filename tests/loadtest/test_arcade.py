import subprocess
import sys
from pathlib import Path

import sweep_loadtest
from tests.arcade.arcades import Arcade
from tests.shop import counts, loaded


def test_the_arcade_s_locustfile_plays_without_a_failure(tmp_path):
    file = Path(sweep_loadtest.__file__).with_name("arcade.py")
    with Arcade(tmp_path / "data") as arcade:
        arcade.client()
        result = loaded(locustfile=file, server=arcade.url, users=10, duration=3)
    assert counts(result)["POST reveal"] and not (result.errors or result.task_errors)


def test_it_also_runs_under_locust_by_itself():
    command = [sys.executable, "-m", "sweep_loadtest.arcade", "--list"]
    assert "ArcadePlayer" in subprocess.check_output(command, text=True)
