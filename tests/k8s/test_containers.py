"""Every container but Grafana's and the autoscaler's, started as its manifest says."""

import json
import secrets
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.dashboards.queries import own_targets
from tests.k8s.manifests import dockerfile, of_kind
from tests.k8s.stand_in import DOMAIN, StandIn
from tests.support import program, wait_until

SHARDS = ("server-0", "server-1")
OTHERS = ("ray-head", "ray-worker", "submitter", "locust-master", "locust-worker", "prometheus")
HEAD = f"sweepfarm-head-svc.{DOMAIN}"


@pytest.fixture
def cluster():
    program("prometheus")
    pytest.importorskip("aiohttp_cors", reason="Ray's probes and jobs need the `cluster` extra")
    # Under /tmp because Ray keeps Unix sockets here, and their paths must be short.
    with TemporaryDirectory("", "sf", "/tmp", ignore_cleanup_errors=True) as home:
        assert any("> ray_bootstrap_config.yaml" in line for line in dockerfile("RUN"))
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        variables = {"HOME": home, "RAY_TMPDIR": home, **own_targets(Path(home))}
        apps = dict.fromkeys(SHARDS, "server") | {app: app for app in OTHERS}
        with StandIn(Path(home), apps, variables) as stand_in:
            stand_in.lay_network()
            yield stand_in


def ray_start(group, *operators_options):
    """The command that KubeRay's operator makes of a group."""
    options = [f"--{name}={value}" for name, value in group["rayStartParams"].items()]
    usual = ["--block", "--metrics-export-port=8080", "--dashboard-agent-listen-port=52365"]
    return ["ray", "start", *options, *usual, *operators_options]


def ray_variables(group, head):
    """Those that the operator sets and Sweepfarm depends on."""
    return {"RAY_NODE_TYPE_NAME": group, "RAY_ADDRESS": f"{head}:6379"}


def test_the_pods_find_each_other_play_and_are_scraped(cluster):
    ray = of_kind("RayCluster")["sweepfarm"]["spec"]
    auth = {"RAY_AUTH_MODE": ray["authOptions"]["mode"], "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    head = ray_start(ray["headGroupSpec"], "--head", "--no-monitor", "--dashboard-host=0.0.0.0")
    cluster.start("ray-head", head, auth | ray_variables("headgroup", "127.0.0.1"))
    for name in (*SHARDS, "locust-master", "locust-worker", "prometheus"):
        cluster.start(name)
    cluster.await_probes(cluster.pods["ray-head"])
    (group,) = ray["workerGroupSpecs"]
    worker = ray_start(group, f"--address={HEAD}:6379")
    cluster.start("ray-worker", worker, auth | ray_variables(group["groupName"], HEAD))
    for name in (*SHARDS, "locust-master", "prometheus"):
        cluster.await_probes(cluster.pods[name])

    def ask(expr):
        reply = cluster.request("prometheus", 9090, "/api/v1/query", query=expr)
        return [float(each["value"][1]) for each in json.loads(reply)["data"]["result"]]

    def locust():
        return json.loads(cluster.request("locust-master", 8089, "/stats/requests"))

    wait_until(lambda: locust()["worker_count"] == 1)
    cluster.request("locust-master", 8089, "/swarm", user_count=2, spawn_rate=2)
    cluster.await_probes(cluster.pods["ray-worker"])
    wait_until(lambda: sum(ask('sweepfarm_load_requests_total{outcome="ok"}')) > 0)
    assert cluster.request("locust-master", 8089, "/stop", now=1)
    assert locust()["errors"] == []

    results = cluster.folder / "results"
    contest = of_kind("RayJob")["contest"]["spec"]["entrypoint"].replace(" /results", f" {results}")
    submit = f"ray job submit --address http://{HEAD}:8265 -- {contest} --duration 1s"
    submitter = cluster.start("submitter", submit.split(), auth)
    assert submitter.process.wait(150) == 0, submitter.log.read_text()

    summary = json.loads((results / "summary.json").read_text())
    assert summary["status"] == "finished"
    assert summary["servers"] == [f"http://server:8000#{cluster.addresses[s]}" for s in SHARDS]
    assert summary["boards_outstanding"] == 40
    assert summary["score_exact"] == summary["server_score"] > 0
    assert ask("last_over_time(sweepfarm_farm_score[10m])") == [summary["score_exact"]]
    assert len(ask("last_over_time(sweepfarm_server_boards_checked_total[10m]) > 0")) == len(SHARDS)

    load = of_kind("RayJob")["load"]["spec"]["entrypoint"].replace(" /results", f" {results}/load")
    small = "--processes 1 --rate 20 --warmup 0 --duration 1s"
    submit = f"ray job submit --address http://{HEAD}:8265 -- {load} {small}"
    submitter = cluster.start("submitter", submit.split(), auth)
    submitter.process.wait(150)  # a busy machine rightly makes the test invalid
    assert (results / "load/summary.json").exists(), submitter.log.read_text()
    test = json.loads((results / "load/summary.json").read_text())
    assert (test["requests"] + test["unsent"], test["errors"]) == (20, 0)
    assert test["servers"] == summary["servers"]
