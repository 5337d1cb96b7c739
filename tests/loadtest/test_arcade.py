import json
import subprocess
import sys

from tests.arcade.arcades import Arcade


def test_the_arcade_profile_plays_without_a_failure(tmp_path):
    with Arcade(tmp_path / "data") as arcade:
        arcade.client()
        options = f"--headless --json -u 10 -r 10 -t 3 --stop-timeout 60 --host {arcade.url}/"
        command = [sys.executable, "-m", "sweep_loadtest.arcade", *options.split()]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    rows = {row["name"]: row for row in json.loads(done.stdout)}
    assert rows["reveal"]["num_requests"] >= rows["new game"]["num_requests"] > 0
    assert not any(row["num_failures"] for row in rows.values())
