"""What release 0.1.0 stored, in `v1/`, opens whole. Those files are never edited or rewritten.

`v1/shown/` holds the text of each result's report, and its comparison with itself, as that
release gave them.
"""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.arcade.arcades import Arcade, Client
from tests.commands import json_in_process
from tests.support import sweepfarm_json

V1 = Path(__file__).with_name("v1")
EXPERIMENTS = ["experiment", "load-experiment"]
RESULTS = ["run", "load", "capacity", *EXPERIMENTS]


def read_json(path):
    return json.loads(path.read_text())


def text_of(report):
    return " ".join(re.sub(r"(?s)<(svg|style).*?</\1>|<.*?>", " ", report.read_text()).split())


def figures_in(text):
    return set(re.findall(r"\d[\d,.]*\d|\d", text))


def assert_holds(found, stored):
    """A later release may add keys, but every stored value must be there."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(stored) if isinstance(stored, float) else stored)


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_is_reported_and_compared_with_all_its_figures(name):
    folder = shutil.copytree(V1 / name, Path(name))
    # One kind shows that the commands work in a fresh process, which has imported nothing else.
    command = sweepfarm_json if name == "run" else json_in_process
    report = Path(command("report", name)["report"])
    assert figures_in(text_of(report)) >= figures_in((V1 / f"shown/{name}.txt").read_text())
    assert "<svg" in report.read_text()
    assert_holds(read_json(folder / "summary.json"), read_json(V1 / name / "summary.json"))
    if name in EXPERIMENTS:
        tables = [
            pd.read_csv(each / "results.csv").astype(object).fillna("")
            for each in (folder, V1 / name)
        ]
        assert_holds(*(table.to_dict("records") for table in tables))
    stored = read_json(V1 / f"shown/{name}.json")["changes"]
    assert_holds(command("compare", name, name)["changes"], stored)


def test_a_replay_verifies():
    stored = read_json(V1 / "replay.json")
    found = sweepfarm_json("replay", "verify", V1 / "replay.json", "--seal", stored["seal"])
    assert_holds(found, stored["terms"] | stored["result"] | {"events": len(stored["events"])})


def test_a_policy_plays_as_it_did_and_its_training_goes_on():
    shutil.copy(V1 / "learned.policy", "learned.policy")
    games = ["--board", "4x4/2", "--games", 300, "--policy", "learned.policy"]
    assert sweepfarm_json("bench", *games)["wins"] == 290
    trained = sweepfarm_json("train", "--duration", 0.1, "--workers", 1)
    assert (trained["board"], trained["total_games"] - trained["games"]) == ("4x4/2", 48_206)
    assert trained["windows"] >= 840


def test_an_arcade_keeps_its_player_games_replays_and_leaders():
    stored = read_json(V1 / "arcade-replies.json")
    with Arcade(shutil.copytree(V1 / "arcade", Path("arcade"))) as arcade:
        client = Client(arcade.url, stored["token"])
        for path, reply in stored["replies"].items():
            if reply.get("status") == "playing":
                del reply["elapsed_ms"]  # its clock has run ever since
                unfinished = path
            assert_holds(client.get(path), reply)
        assert client.post(f"{unfinished}/undo")["flags"] == 0
