"""A real Ray cluster of several nodes, on loopback and with token auth.

It lives in a process of its own, this file run as a script, which takes orders on standard input.
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sweep_lab.runtime.ray_session import loopback_environment

STORE_BYTES = 100 * 2**20


class RayCluster:
    """`env` holds the variables that a driver needs to join `address` or `client_address`."""

    def __init__(self, process, env, client_port):
        self._process = process
        self.env = env
        self.address = self._answer()
        self.client_address = f"ray://127.0.0.1:{client_port}"

    def add_node(self, cpus, group=""):
        """The pid of its raylet, whose children are its workers. Autoscalers give a `group`."""
        return self._order("add", [cpus, group])

    def kill_node(self, raylet_pid):
        self._order("kill", raylet_pid)

    def cpus_in_demand(self):
        """The CPUs that an autoscaler would see waiting for a node."""
        return self._order("demand", None)

    def _order(self, verb, argument):
        print(json.dumps([verb, argument]), file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self):
        while not (line := self._process.stdout.readline()).startswith("answer "):
            assert line, "the cluster's process ended"
        return json.loads(line.removeprefix("answer "))


@contextmanager
def ray_cluster(*cpus_by_node, client_port=0, variables=None):
    """A head with no CPUs to give, and a node for each argument. A port serves ray://."""
    with TemporaryDirectory(prefix="sf", dir="/tmp", ignore_cleanup_errors=True) as home:
        env = loopback_environment(Path(home))
        del env["RAY_worker_niceness"]  # as on a cluster that someone else set up
        with subprocess.Popen(
            [sys.executable, __file__, str(client_port)],
            env={**os.environ, **env, **(variables or {})},
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            cluster = RayCluster(process, env, client_port)
            cluster.raylets = [cluster.add_node(cpus) for cpus in cpus_by_node]
            yield cluster


def _keep_cluster(client_port):
    from ray.autoscaler.v2.sdk import get_cluster_status
    from ray.cluster_utils import Cluster

    small = {"object_store_memory": STORE_BYTES, "include_dashboard": False}
    head = {"num_cpus": 0, "ray_client_server_port": client_port or None, **small}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    nodes = {}

    def add(order):
        cpus, os.environ["RAY_NODE_TYPE_NAME"] = order
        node = cluster.add_node(num_cpus=cpus, **small)
        pid = node.all_processes["raylet"][0].process.pid
        nodes[pid] = node
        return pid

    def demand(_):
        waiting = get_cluster_status(cluster.address).resource_demands.ray_task_actor_demand
        bundles = [bundle for each in waiting for bundle in each.bundles_by_count]
        return sum(bundle.count * bundle.bundle.get("CPU", 0) for bundle in bundles)

    verbs = {
        "add": add,
        "kill": lambda pid: cluster.remove_node(nodes.pop(pid), allow_graceful=False),
        "demand": demand,
    }
    try:
        print("answer", json.dumps(cluster.address), flush=True)
        for line in sys.stdin:
            verb, argument = json.loads(line)
            print("answer", json.dumps(verbs[verb](argument)), flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    _keep_cluster(int(sys.argv[1]))
