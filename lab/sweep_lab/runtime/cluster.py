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
from sweep_lab.cli.options import MAX_WORKERS
from sweep_lab.runtime.servers import local_server

# KubeRay and Ray's own launcher put it on the nodes that they manage.
_NODE_GROUP_LABEL = "ray.io/node-group"


class Cpus(NamedTuple):
    """An autoscaler does not tell its limit, so where there may be one, `at_most` is ours."""

    now: int
    at_most: int


def cluster_cpus() -> Cpus:
    nodes = [node for node in ray.nodes() if node["Alive"]]
    now = sum(int(node["Resources"].get("CPU", 0)) for node in nodes)
    is_managed = any(_NODE_GROUP_LABEL in node["Labels"] for node in nodes)
    return Cpus(now, max(now, MAX_WORKERS) if is_managed else now)


class _Host:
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
        host = ray.remote(num_cpus=0, resources={"node:__internal_head__": 0.001})(_Host)
        self._host = host.remote()

    @contextmanager
    def serving(self, settings: Settings, shards: int) -> Iterator[list[str]]:
        try:
            urls = ray.get(self._host.start.remote(settings, shards))  # type: ignore[attr-defined]
        except RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise SweepfarmError(f"cannot start a server on the head node: {cause}") from None
        try:
            yield urls
        finally:
            with suppress(RayError):
                ray.get(self._host.stop.remote())  # type: ignore[attr-defined]
