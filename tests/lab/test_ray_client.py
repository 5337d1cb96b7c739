"""The commands over a real ray:// link, which needs the `cluster` extra."""

import json
from importlib.util import find_spec

import pytest

from tests.farm.contests import QUICK
from tests.ray_cluster import ray_cluster
from tests.support import free_port, sweepfarm, sweepfarm_json

pytestmark = pytest.mark.skipif(not find_spec("opencensus"), reason="needs the cluster extra")


# Kills the head's next fork for each file in the folder, as gRPC now and then does by itself.
KILL_FORKS = """
import os, pathlib, sys

def die_if_told():
    for order in pathlib.Path(__file__).parent.glob("kill-*"):
        order.unlink()
        os._exit(1)

if "--mode=proxy" in sys.orig_argv:
    os.register_at_fork(after_in_child=die_if_told)
"""


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orders")
    (folder / "sitecustomize.py").write_text(KILL_FORKS)
    return folder


@pytest.fixture(scope="module")
def cluster(orders):
    with ray_cluster(1, client_port=free_port(), variables={"PYTHONPATH": str(orders)}) as started:
        yield started


def test_boards_with_slow_questions_are_finished_and_an_unplaced_worker_is_let_go(cluster):
    slow = {name: "6000" for name in QUICK if "SPACE" in name}
    options = ("--duration=1s", "--ray-address", cluster.client_address, "--out=out")
    cluster.add_node(cpus=0, group="autoscaled")
    done = sweepfarm("run", *options, "--workers=2", env=cluster.env | QUICK | slow)
    assert done.returncode == 0, done.stderr
    assert "Boards    4, 100% perfect" in done.stdout
    assert "Traceback" not in done.stderr


def test_a_load_test_s_generator_reports_over_the_link(cluster):
    options = ("--rate=20", "--duration=1", "--ray-address", cluster.client_address, "--json")
    summary = json.loads(sweepfarm("load", *options, env=cluster.env).stdout)
    assert summary["requests"] + summary["unsent"] == 20 and summary["generators"][0]["finished"]


def test_bench_plays_over_the_link_though_the_head_fails_to_fork_for_it(cluster, orders):
    (orders / "kill-one").touch()
    games = ("--board=beginner", "--games=50", "--policy=rules")
    address = ("--ray-address", cluster.client_address)
    assert sweepfarm_json("bench", *games, *address, env=cluster.env)["games"] == 50
    assert not list(orders.glob("kill-*"))
