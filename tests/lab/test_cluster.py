"""The commands on a real Ray cluster of several nodes."""

import csv
import json
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from sweep_core.cores import usable_cores
from sweep_core.settings import parse_settings
from sweep_lab.runtime.servers import local_server
from tests.farm.contests import QUICK, Run, get, workers_under
from tests.lab.hunter_host import hunter_host
from tests.ray_cluster import ray_cluster
from tests.shop import shop
from tests.support import SWEEPFARM, has_ended, sweepfarm, sweepfarm_json, wait_until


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

    more_than_it_has = "--workers=3"
    there = sweepfarm_json(
        "bench", *games, more_than_it_has, "--ray-address", cluster.address, env=cluster.env
    )
    assert 0 < there["wins"] < there["games"] == 300
    assert without_times(there) == without_times(here)
    assert (there["workers"], [node["workers"] for node in there["nodes"]]) == (2, [1, 1])
    assert len({(node["machine"], node["core_group"]) for node in there["nodes"]}) == 1
    # Starting a worker takes a second or more of CPU, none of which may be on the clock.
    assert sum(node["cores_used"] for node in there["nodes"]) * there["duration_s"] < (
        there["worker_cpu_s"] + 0.3
    )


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
    trial = json.loads(Path("out/trials/0000-0.json").read_text())["summary"]
    assert [(node["workers"], node["cores"]) for node in trial["nodes"]] == [
        (1, usable_cores())
    ] * 2
    used_s = sum(node["cores_used"] for node in trial["nodes"]) * trial["duration_s"]
    assert used_s == pytest.approx(trial["worker_cpu_s"], abs=0.01)


VISIT = """
from pathlib import Path
from locust import FastHttpUser, task
from pages import FOLDER

class Visitor(FastHttpUser):
    @task
    def look(self):
        page = Path("load/page.txt").read_text()
        self.client.get(f"{FOLDER}/{page}", headers={"x-folder": str(Path.cwd())})
"""


def locust_workers(cluster):
    """Those on each node."""
    families = (psutil.Process(raylet).children(recursive=True) for raylet in cluster.raylets)
    return [[each for each in family if "--worker" in each.cmdline()] for family in families]


def test_a_locustfile_is_shipped_to_each_node_and_a_lost_one_s_figures_are_kept(cluster):
    Path("load").mkdir()
    for name, text in {"visit.py": VISIT, "pages.py": "FOLDER = '/a'", "page.txt": "b"}.items():
        Path("load", name).write_text(text)
    options = ["--locustfile=load/visit.py", "--rate=40", "--duration=6", "--processes=2", "--json"]
    with shop() as server:
        command = [*SWEEPFARM, "load", "--ray-address", cluster.address, "--server", server.url]
        env = os.environ | cluster.env
        with subprocess.Popen([*command, *options], env=env, stdout=subprocess.PIPE) as driver:
            wait_until(lambda: any(Path().glob("results/*/timeline.csv")))
            [[lost], [kept]] = locust_workers(cluster)
            lost.parents()[2].kill()  # its actor
            summary = json.loads(driver.communicate()[0])
    firsts = {visit.headers["x-folder"]: visit.at for visit in reversed(server.visits)}
    assert len(firsts) == 2 and max(firsts.values()) - min(firsts.values()) < 0.9
    assert driver.returncode == 5 and "was lost after" in summary["invalid_reasons"][0]
    shares = {each["finished"]: each["requests"] for each in summary["generators"]}
    assert shares[True] + summary["unsent"] >= 120 > shares[False] > 0
    assert [(row["endpoint"], row["count"]) for row in summary["endpoints"]] == [
        ("GET /a/b", sum(shares.values()))
    ]
    wait_until(lambda: has_ended(lost) and has_ended(kept))
    wait_until(lambda: not any(map(os.path.exists, firsts)))


def test_a_load_test_opens_no_port_beyond_loopback_and_nothing_outlives_its_driver(cluster):
    command = [*SWEEPFARM, "load", "--ray-address", cluster.address, "--processes=2", "--out=out"]
    with subprocess.Popen([*command, "--duration=1h"], env=os.environ | cluster.env) as driver:
        try:
            wait_until(Path("out/timeline.csv").exists)
            started = psutil.Process(driver.pid).children(recursive=True)
            started += (worker for [worker] in locust_workers(cluster))
            sockets = [each for process in started for each in process.net_connections()]
        finally:
            driver.kill()
    assert {each.laddr.ip.removeprefix("::ffff:") for each in sockets} == {"127.0.0.1"}
    wait_until(lambda: all(map(has_ended, started)))
    assert json.loads(Path("out/summary.json").read_text())["requests"]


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
