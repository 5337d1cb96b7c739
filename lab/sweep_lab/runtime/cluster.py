"""What a joined Ray cluster can hold, and a contest server that its workers can reach.

Import this inside `ray_session`.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import ray
from ray.exceptions import RayError

from sweep_core.errors import SweepfarmError
from sweep_core.settings import Settings
from sweep_lab.inputs.options import MAX_WORKERS
from sweep_lab.runtime.ray_internals import HEAD_NODE_RESOURCE
from sweep_lab.runtime.servers import local_server

# KubeRay and Ray's own launcher put it on the nodes that they manage.
_NODE_GROUP_LABEL = "ray.io/node-group"


class Cpus(NamedTuple):
    """A cluster's CPUs. An autoscaler reports no limit, so with one `at_most` is our own."""

    now: int
    at_most: int


def cluster_cpus() -> Cpus:
    nodes = [node for node in ray.nodes() if node["Alive"]]
    now = sum(int(node["Resources"].get("CPU", 0)) for node in nodes)
    is_managed = any(_NODE_GROUP_LABEL in node["Labels"] for node in nodes)
    return Cpus(now, max(now, MAX_WORKERS) if is_managed else now)


class _ServerActor:
    def __init__(self) -> None:
        self._running = ExitStack()

    def start(self, settings: Settings, shards: int) -> list[str]:
        here = ray.util.get_node_ip_address()
        return self._running.enter_context(local_server(settings, shards, here)).urls

    def stop(self) -> None:
        self._running.close()


class HeadNode:
    """Runs servers on the head, which no autoscaler takes away. They die with this process."""

    def __init__(self) -> None:
        actor = ray.remote(num_cpus=0, resources={HEAD_NODE_RESOURCE: 0.001})(_ServerActor)
        self._actor = actor.remote()

    @contextmanager
    def serving(self, settings: Settings, shards: int) -> Iterator[list[str]]:
        try:
            urls = ray.get(self._actor.start.remote(settings, shards))  # type: ignore[attr-defined]
        except RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise SweepfarmError(f"cannot start a server on the head node: {cause}") from None
        try:
            yield urls
        finally:
            with suppress(RayError):
                ray.get(self._actor.stop.remote())  # type: ignore[attr-defined]
