"""A cluster made with `ray start`, whose nodes share no loopback: two network namespaces."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from sweep_lab.runtime.ray_session import loopback_environment
from tests.farm.contests import QUICK, Run, workers_under
from tests.support import wait_until

HEAD, NODE = "10.77.0.1", "10.77.0.2"


def inside(namespace, command):
    subprocess.run([*namespace, *command.split()], check=True)


@contextmanager
def network_namespace():
    """A command prefix that enters a new namespace, and the pid that holds it open."""
    hold = ["unshare", "--net", "sh", "-c", "ip link set lo up && echo up && cat"]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not make network namespaces")
        yield ["nsenter", "--net", "--target", str(holder.pid)], holder.pid


@contextmanager
def ray_node(namespace, address, options, env):
    common = f"--block --node-ip-address={address} --num-cpus=1 --object-store-memory={10**8}"
    ray = [Path(sys.executable).with_name("ray"), "start", *common.split(), *options.split()]
    with Path(f"{address}.log").open("w") as log:
        node = subprocess.Popen([*namespace, *ray], env=os.environ | env, stdout=log, stderr=log)
    try:
        wait_until(lambda: node.poll() or "--block" in Path(log.name).read_text(), timeout=120)
        assert node.poll() is None, Path(log.name).read_text()
        yield node
    finally:
        for process in psutil.Process(node.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        node.kill()
        node.wait()


@pytest.mark.skipif(not shutil.which("nsenter"), reason="needs Linux")
def test_workers_reach_a_server_placed_across_the_network_and_outlive_a_cut_cable():
    with ExitStack() as stack:
        head, _ = stack.enter_context(network_namespace())
        node, node_pid = stack.enter_context(network_namespace())
        inside(head, f"ip link add cable type veth peer name cable netns {node_pid}")
        for namespace, address in ((head, HEAD), (node, NODE)):
            inside(namespace, f"ip address add {address}/24 dev cable")
            inside(namespace, "ip link set cable up")
        home = stack.enter_context(TemporaryDirectory("", "sf", "/tmp", ignore_cleanup_errors=True))
        env = loopback_environment(Path(home)) | QUICK | {"PYTHONUNBUFFERED": "1"}
        env |= {"LATENCY__HIT": "400", "LATENCY__FLAG": "400"}  # boards stay open, at little CPU
        del env["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"]  # the namespaces lead nowhere else
        stack.enter_context(ray_node(head, HEAD, "--head --include-dashboard=false", env))
        remote = stack.enter_context(ray_node(node, NODE, f"--address={HEAD}:6379", env))

        run = stack.enter_context(Run("--ray-address", HEAD, env=env, prefix=head))
        before = run.until(lambda row: row["workers"] == 2 and row["boards"] > 0)
        assert len(workers_under(remote.pid)) == 1

        inside(node, "ip link set cable down")
        lost = run.until(lambda row: row["workers"] == 1)
        run.until(lambda row: row["open_boards"] == 4 and row["t_s"] > lost["t_s"])
        run.process.send_signal(signal.SIGINT)
        assert run.process.wait(60) == 130, run.output
    assert lost["t_s"] - before["t_s"] < 15
    assert run.summary["servers"][0].startswith(f"http://{HEAD}:")
    assert run.summary["faults"]["workers_lost"] == 1
    assert run.summary["server_boards_outstanding"] == 0
