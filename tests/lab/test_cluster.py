"""The commands on a real Ray cluster of several nodes."""

import csv
import os
import signal
from pathlib import Path

import pytest

from sweep_core.settings import parse_settings
from sweep_lab.runtime.servers import local_server
from tests.farm.contests import QUICK, Run, get, workers_under
from tests.lab.hunter_host import hunter_host
from tests.ray_cluster import ray_cluster
from tests.support import sweepfarm, sweepfarm_json, wait_until


@pytest.fixture(scope="module")
def cluster():
    with ray_cluster(1, 1) as started:
        yield started


@pytest.fixture(autouse=True)
def _among_a_user_s_files(tmp_path):
    for name in ("statistics", "dotenv"):
        (tmp_path / f"{name}.py").write_text(f"raise SystemExit('imported my own {name}.py')")


def test_a_wrong_token_is_named(cluster):
    env = cluster.env | {"RAY_AUTH_TOKEN": "not-the-token"}
    done = sweepfarm("run", "--ray-address", cluster.address, env=env)
    assert done.returncode == 3
    assert "token" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_more_workers_than_the_cluster_can_place_is_one_line(cluster):
    done = sweepfarm("run", "--ray-address", cluster.address, "--workers", 50, env=cluster.env)
    assert done.returncode == 2
    assert "can place 2 workers, not 50" in done.stderr.splitlines()[-1]


def without_times(summary):
    return [{**row, "cpu_ms_per_game": None} for row in summary["policies"]], summary["differences"]


def test_bench_plays_the_same_games_on_the_cluster_as_in_one_process(cluster):
    Path("solver.py").write_text("raise SystemExit('the user has a solver of their own')")
    games = ("--board=Beginner", "--games=300", "--seed=5", "--policy=best", "--policy=rules")
    here = sweepfarm_json("bench", *games)
    assert (here["games"], here["board"], here["policy"]) == (300, "9x9/10", "best")
    assert here["interval"][0] < here["wins"] / 300 < here["interval"][1]
    assert here["cpu_ms_per_game"] > 0
    assert here["differences"][0]["interval"][0] > 0

    there = sweepfarm_json("bench", *games, "--ray-address", cluster.address, env=cluster.env)
    assert 0 < there["wins"] < there["games"] == 300
    assert without_times(there) == without_times(here)


def test_a_policy_is_trained_on_the_cluster_and_hunts_from_it(cluster):
    address = ("--ray-address", cluster.address)
    trained = sweepfarm_json("train", "--out=p", "--duration=1s", *address, env=cluster.env)
    assert trained["games"] > 0
    with hunter_host() as host:
        mission = ("--port", host.port, "--policy=p", "--episodes=20", "--agents=2")
        played = sweepfarm_json("hunter", "play", *mission, *address, env=cluster.env)
    assert played["episodes"] == host.record["episodes"] == 20


def test_a_latency_sweep_with_a_user_s_strategy_runs_on_the_cluster(cluster):
    Path("sibling.py").write_text("from sweep_farm.strategy import flag")
    Path("mine.py").write_text(
        "from sweep_farm.strategy import Strategy\nfrom sibling import flag\n"
        "class FlagAll(Strategy):\n"
        "    def play(self, replies, elapsed_s):\n"
        "        return [] if replies else map(flag, range(self.table.shape.cells))\n"
    )
    Path("plan.toml").write_text(
        'duration = "1s"\nrepeats = 1\n[set]\nstrategy = "mine.py:FlagAll"\n'
        '[vary]\nLATENCY__FLAG = ["5", "400"]\n'
    )
    address = ("--ray-address", cluster.address)
    done = sweepfarm("experiment", "plan.toml", "--out", "out", *address, env=cluster.env | QUICK)
    assert done.returncode == 0, done.stderr
    with Path("out/results.csv").open(encoding="utf-8-sig") as file:
        rows = {row["LATENCY__FLAG"]: row for row in csv.DictReader(file)}
    assert float(rows["400"]["p50_ms"]) >= 400 > float(rows["5"]["p50_ms"])
    assert rows["5"]["workers"] == "2"


def test_workers_spread_join_as_nodes_come_and_hand_over_as_nodes_go(cluster):
    cluster.add_node(cpus=0, group="autoscaled")
    # Slow moves keep the boards open, and leave the CPU to the nodes that come and go.
    unhurried = QUICK | {"APP__MAX_BOARDS": 6, "LATENCY__HIT": 400, "LATENCY__FLAG": 400}
    with local_server(parse_settings(unhurried)) as server:
        [url] = server.urls
        arguments = ("--ray-address", cluster.address, "--server", url, "--workers", 3)
        with Run(*arguments, env=cluster.env) as run:
            run.until(lambda row: row["workers"] == 2 and row["boards"] > 0)
            assert [len(workers_under(raylet)) for raylet in cluster.raylets] == [1, 1]
            assert workers_under(cluster.raylets[0])[0].nice() == os.nice(0)
            wait_until(lambda: cluster.cpus_in_demand() == 1)

            cluster.add_node(cpus=1)
            run.until(lambda row: row["workers"] == 3)
            cluster.kill_node(cluster.raylets[0])
            lost_at = run.until(lambda row: row["workers"] == 2)["t_s"]
            run.until(lambda row: row["t_s"] > lost_at + 1 and row["open_boards"] == 6, timeout=40)

            run.process.send_signal(signal.SIGTERM)
            assert run.process.wait(60) == 130, run.output
        stats = get(url, "/stats")
    assert run.summary["faults"]["workers_lost"] == 1
    assert (stats["outstanding"], stats["dropped"]) == (0, 0)
    assert run.summary["server_score"] == stats["score"]
