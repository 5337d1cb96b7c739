import hashlib
import json
from pathlib import Path

import psutil
import pytest
import requests

from sweep_arcade.replays import read_replay, verify
from tests.arcade.arcades import Arcade, Client, safe_cells, symbol
from tests.support import wait_until

FILES = "replay.json", "events.jsonl", "report.json", "actions.csv", "timeline.csv"


@pytest.fixture
def ada(arcade):
    return arcade.client()


def states(response):
    lines = response.iter_lines(chunk_size=None)
    return (json.loads(line[5:]) for line in lines if line.startswith(b"data:"))


def test_a_classic_game_from_first_click_to_leaderboard(arcade, ada):
    state = ada.post("games", rows=8, cols=13, mines=20)
    assert (state["status"], state["board"]) == ("ready", ["#" * 13] * 8)
    state, layout = ada.move(state, "reveal", 30), arcade.layout(state, 30)
    around = layout.shape.neighbours
    number, beyond = next(
        (cell, other)
        for cell in safe_cells(layout)
        for other in around[cell]
        if symbol(state, cell) != "#" and symbol(state, other) == "#" and not layout.is_mine[other]
    )
    assert ada.move(state, "chord", number)["revision"] == 1
    for mine in set(around[number]) & set(layout.mines):
        assert symbol(ada.move(state, "flag", mine), mine) == "F"
    state = ada.move(state, "chord", number)
    assert symbol(state, beyond) == str(layout.values[beyond])

    state = ada.clear(state, layout)
    assert (state["status"], state["ranked"], len(state["mine_cells"])) == ("won", True, 20)
    assert ada.get(f"games/{state['id']}") == state
    for period in "all", "week":
        (entry,) = ada.get(f"leaderboard?board=13x8/20&period={period}")["entries"]
        assert (entry["best_ms"], entry["best_seal"]) == (state["elapsed_ms"], state["seal"])
    assert ada.get("me/profile")["classic"]["streak"] == 1


def test_the_largest_board_floods_in_one_click(ada):
    state = ada.move(ada.post("games", rows=200, cols=200, mines=0), "reveal", 0)
    assert (state["status"], state["board"]) == ("won", ["0" * 200] * 200)


def test_repeats_are_harmless_and_stale_moves_refused(ada):
    game = ada.post("games", board="Beginner")
    for _ in range(2):
        assert ada.move(game, "flag", 0, request_id="a", revision=0)["flags"] == 1
    for cause, move in {
        "stale": {"col": 1, "revision": 0},
        "another move": {"col": 1, "request_id": "a"},
        "already has a flag": {"col": 0, "flagged": True},
    }.items():
        refused = ada.send("POST", f"games/{game['id']}/flag", {"row": 0, **move})
        assert refused.status_code == 409
        assert cause in refused.json()["detail"]
    assert ada.get(f"games/{game['id']}")["revision"] == 1


def test_every_route_of_a_game_is_its_owners_alone(arcade, ada):
    game, stranger = ada.post("games", board="beginner"), arcade.client("Eve")
    paths = requests.get(f"{arcade.url}/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if "{game_id}" in path for method in paths[path]]
    assert len(routes) > 10
    for method, template in routes:
        path = template.format(game_id=game["id"], name="replay.json").removeprefix("/api/")
        body = {"row": 0, "col": 0} if path.endswith(("reveal", "flag", "chord")) else None
        assert stranger.send(method, path, body).status_code == 404, path
        assert Client(arcade.url, "made-up").send(method, path, body).status_code == 401, path
    assert ada.get(f"games/{game['id']}") == game


def test_tokens_are_stored_hashed(arcade, ada):
    stored = b"".join(file.read_bytes() for file in arcade.data.iterdir())
    assert ada.token.encode() not in stored
    assert hashlib.sha256(ada.token.encode()).digest() in stored


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("players", {"name": " \u200b "}, "1 to 64 characters"),
        ("players", {"name": "a" * 65}, "1 to 64 characters"),
        ("players", {"name": "a\x00b"}, "control characters"),
        ("players", {"name": "a\u202eb"}, "control characters"),
        ("players", {"name": "\ud800"}, "name"),
        ("games", {"rows": 201, "cols": 9, "mines": 1}, "rows: "),
        ("games", {"rows": 3, "cols": 3, "mines": 9}, "at most 8 mines"),
        ("games", {"rows": 3, "cols": 3, "mines": -1}, "not -1"),
        ("games", {"rows": 3, "cols": 3}, "rows, cols and mines"),
        ("games", {"board": "201x2/1"}, "1 to 200"),
        ("games", {"board": "huge"}, "not a board"),
        ("games", {"board": "mega", "opponent": "best"}, "races are run on"),
        ("games", {"board": "expert", "oponent": "best"}, "oponent"),
        ("games/ID/reveal", {"row": 0, "col": 9}, "off the board"),
        ("games/ID/reveal", {"row": -1, "col": 10**30}, "off the board"),
        ("games/ID/reveal", {"row": True, "col": 0}, "row: "),
        ("games/ID/flag", {"row": 0, "col": 0, "request_id": "\ud800"}, "request_id"),
    ],
    ids=range(17),
)
def test_bad_input_is_refused_with_its_cause(ada, path, body, cause):
    game = ada.post("games", board="beginner")
    refused = ada.send("POST", path.replace("ID", game["id"]), body)
    assert refused.status_code == 422
    assert cause in refused.json()["detail"]


def test_a_name_is_tidied_and_stays_text_in_the_history(arcade):
    player = arcade.client("  @Zoe\u0308 \t =1 ")
    player.post(f"games/{player.post('games', board='small')['id']}/resign")
    _, row = player.send("GET", "me/history.csv").content.decode("utf-8-sig").splitlines()
    assert row.startswith("'@Zoë =1,")


def test_the_risk_overlay_tells_the_truth_and_unranks(arcade, ada):
    game = ada.post("games", board="expert")
    path = f"games/{game['id']}"
    assert ada.post(f"{path}/risk")["risk"] == [[0] * 30] * 16
    state, layout = ada.move(game, "reveal", 255), arcade.layout(game, 255)
    risks = [risk for row in ada.post(f"{path}/risk")["risk"] for risk in row]
    assert [risk is not None for risk in risks] == [each == "#" for each in "".join(state["board"])]
    assert sum(filter(None, risks)) == pytest.approx(99, abs=0.05)
    assert all(layout.is_mine[cell] == risk for cell, risk in enumerate(risks) if risk in (0, 1))
    assert not state["ranked"]


def test_a_race_keeps_its_secrets_until_the_end_and_then_verifies(ada):
    game = ada.post("games", board="expert", opponent="Best")
    path = f"games/{game['id']}"
    with ada.send("GET", f"{path}/live", stream=True) as live:
        seen = [game, ada.move(game, "reveal", 255)]
        seen.append(next(state for state in states(live) if state["events"] > 1))
    assert seen[2]["opponent"]["board"] != seen[1]["opponent"]["board"]
    for route in "risk", "undo", "show-mines", "skip":
        assert ada.send("POST", f"{path}/{route}").status_code == 409
    assert {ada.send("GET", f"{path}/files/{name}").status_code for name in FILES} == {409}

    ended = ada.post(f"{path}/resign")
    for name in FILES:
        Path(name).write_bytes(ada.send("GET", f"{path}/files/{name}").content)
    replay = read_replay(Path("replay.json"))
    assert verify(replay).player.position().rows() == ended["board"]
    assert (list(replay.terms.commitments), replay.seal) == (game["commitments"], ended["seal"])
    assert not any(seed in json.dumps(seen) for seed in replay.seeds)
    assert all(state["mine_cells"] is state["opponent"]["mine_cells"] is None for state in seen)
    assert len(Path("events.jsonl").read_text().splitlines()) == ended["events"]
    assert json.loads(Path("report.json").read_text())["opponent"]["actions"]["total"] > 0
    assert Path("timeline.csv").read_text("utf-8-sig").startswith("at_ms,player,opponent,lead\n0,")


def test_a_killed_server_loses_nothing_leaves_nothing_and_limits_rates(tmp_path):
    with Arcade(tmp_path / "data", "--burst", "3") as arcade:
        ada = arcade.client()
        game = ada.post("games", board="expert")
        for cell in range(55):
            ada.move(game, "flag", cell, request_id=str(cell))
        answered = ada.move(game, "reveal", 255)
        helpers = psutil.Process(arcade.process.pid).children()
        arcade.kill()
        arcade.start()
        repeated = ada.move(game, "flag", 54, request_id="54")
        assert repeated | {"elapsed_ms": 0} == answered
        assert helpers
        wait_until(lambda: all(map(has_ended, helpers)))

        for path, body in ("players", {"name": "Bo"}), ("games", {"board": "small"}):
            answers = [ada.send("POST", path, body) for _ in range(4)]
            assert [each.status_code for each in answers] == [200, 200, 200, 429]
            assert int(answers[-1].headers["Retry-After"]) > 0

        with ada.send("GET", f"games/{game['id']}/live", stream=True) as live:
            stream = states(live)
            next(stream)
            arcade.process.terminate()
            assert list(stream) == []
        assert arcade.process.wait() == 0
        assert "Traceback" not in arcade.process.stderr.read()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("body", "kind", "cause"),
    [
        ('{"name": "Ada"}', "application/x-www-form-urlencoded", "Content-Type: application/json"),
        ("{'name': 'Ada'}", "application/json", "not JSON at character 1: Expecting property name"),
    ],
)
def test_a_body_that_is_not_sent_as_json_is_refused_with_the_reason(arcade, body, kind, cause):
    response = requests.post(f"{arcade.url}/api/players", body, headers={"Content-Type": kind})
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_a_leaderboard_is_named_in_any_case(ada):
    clean = ada.get("leaderboard?board=expert&opponent=best&period=week")
    assert ada.get("leaderboard?board=EXPERT&opponent=Best&period=Week") == clean
