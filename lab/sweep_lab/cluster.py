"""What a joined Ray cluster can hold, and a contest server that its workers can reach.

Import this inside `ray_session`.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import ray
from ray._private.state import state
from ray.exceptions import RayError

from sweep_core.errors import SweepfarmError
from sweep_core.settings import Settings
from sweep_lab.servers import local_server


class Cpus(NamedTuple):
    """`at_most` is what the autoscaler may grow the cluster to."""

    now: int
    at_most: int


def cluster_cpus() -> Cpus:
    now = int(ray.cluster_resources().get("CPU", 0))
    is_outside = ray.util.client.ray.is_connected()  # through ray://
    ask = ray.remote(num_cpus=0)(_autoscaler_cpus)
    return Cpus(now, max(now, ray.get(ask.remote()) if is_outside else _autoscaler_cpus()))


def _autoscaler_cpus() -> int:
    # Ray has no public way to ask this; Ray Data asks in the same way.
    return (state.get_max_resources_from_cluster_config() or {}).get("CPU", 0)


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
