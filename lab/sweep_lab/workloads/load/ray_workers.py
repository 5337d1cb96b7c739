"""Locust's workers on the nodes of a Ray cluster. Import this inside `ray_session`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError

from sweep_core.errors import InputError, SweepfarmError
from sweep_lab.contest import AUTOSCALING_TIMEOUT_S, PLACEMENT_TIMEOUT_S
from sweep_lab.display.progress import console
from sweep_lab.runtime.cluster import cluster_cpus
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.tunnel import Node, Tunnel
from sweep_lab.workloads.load.options import LoadOptions

START_TIMEOUT_S = 180
_STOP_TIMEOUT_S = 5
_NOTICE_EVERY_S = 10


def check_room(processes: int) -> None:
    if processes > (room := cluster_cpus().at_most):
        raise InputError(
            f"a generator takes a CPU, and the cluster has {room}, not {processes}; "
            "lower --processes"
        )


@contextmanager
def placed_workers(
    options: LoadOptions, arguments: Sequence[str], grace_s: float, stop: StopRequests
) -> Iterator[list[Tunnel]]:
    """Run a worker for each process during this block, which begins once all await their master."""
    files: dict[str, bytes] = {}
    if options.locustfile:
        place, files = options.locustfile.packed()
        arguments = [*arguments, f"--locustfile={place}"]
    cpus = cluster_cpus()
    timeout_s = AUTOSCALING_TIMEOUT_S if cpus.at_most > cpus.now else PLACEMENT_TIMEOUT_S
    tunnels = [Tunnel() for _ in range(options.processes)]
    try:
        placing = [each.node() for each in tunnels]
        nodes = [Node(*each) for each in _await(placing, "placed", timeout_s, stop)]
        check_that_they_reach(options.hosts, nodes)
        command, shipped = [*arguments, "--worker", "--master-port="], ray.put(files)
        starting = [each.start(command, shipped, grace_s) for each in tunnels]  # type: ignore[arg-type]
        started = _await(starting, "started", START_TIMEOUT_S, stop)
        for tunnel, node, has_started in zip(tunnels, nodes, started, strict=True):
            if not has_started:
                [why] = _await([tunnel.last_output()], "heard", START_TIMEOUT_S, stop)
                raise SweepfarmError(f"Locust did not start on {node.name}: {why}")
        yield tunnels
    finally:
        with suppress(Exception):  # the cluster may be gone
            stopping = [each.stop() for each in tunnels if each.is_started]
            ray.wait(stopping, num_returns=len(stopping), timeout=_STOP_TIMEOUT_S)
        for each in tunnels:
            with suppress(Exception):
                each.kill()


def _await(pending: list[Any], verb: str, timeout_s: float, stop: StopRequests) -> list[Any]:
    began = noticed = monotonic()
    while late := ray.wait(pending, num_returns=len(pending), timeout=0.2)[1]:
        so_far = f"{len(pending) - len(late)} of {len(pending)} generators"
        if stop:
            raise KeyboardInterrupt
        if monotonic() - began > timeout_s:
            raise SweepfarmError(
                f"only {so_far} were {verb} in {timeout_s} s; is the cluster busy?"
            )
        if monotonic() - noticed > _NOTICE_EVERY_S:
            noticed = monotonic()
            console.print(f"{so_far} are {verb}")
    try:
        return list(ray.get(pending))
    except RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise SweepfarmError(f"a generator could not be {verb}: {cause}") from None


def check_that_they_reach(urls: Sequence[str], nodes: Sequence[Node]) -> None:
    """Refuse a loopback address on another machine, where it would be some other service's."""
    others = [node for node in nodes if not node.is_this_machine]
    if others and (local := [url for url in urls if _is_loopback(url)]):
        raise InputError(
            f"{local[0]} is this machine only, and a generator is on {others[0].name}; "
            "give an address that the cluster's nodes reach"
        )


def _is_loopback(url: str) -> bool:
    host = urlsplit(url if "//" in url else f"//{url}").hostname or ""
    with suppress(ValueError):
        return (address := ip_address(host)).is_loopback or address.is_unspecified
    return host.rstrip(".").rpartition(".")[2] == "localhost"
