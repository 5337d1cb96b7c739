"""What limited a contest, judged from where the time went."""

from dataclasses import dataclass
from typing import NamedTuple

SATURATED = 0.8  # of a core; the start and the end keep a whole run's share below 1
SLIGHT = 0.25


class Limit(NamedTuple):
    name: str
    reason: str


@dataclass(frozen=True)
class Load:
    """Shares of the run's time. A CPU's is that of the busiest such process, or machine."""

    server_cpu: float | None
    worker_cpu: float
    node_cpu: float
    connections_full: float
    # The part of a move's round trip that was not injected; None if no move was answered.
    overhead: float | None


def find_limit(load: Load) -> Limit:
    server_cpu = load.server_cpu or 0
    busier = _server(server_cpu) if server_cpu > load.worker_cpu else _worker(load.worker_cpu)
    if max(server_cpu, load.worker_cpu) >= SATURATED:
        return busier
    if load.overhead is None:
        return Limit("unknown", "No hit or flag was answered, so there is nothing to judge by.")
    if load.overhead <= SLIGHT and load.connections_full <= 2 * SLIGHT:
        return Limit(
            "injected latency",
            f"{1 - load.overhead:.0%} of a move's round trip was the injected wait. "
            "More boards at once (APP__MAX_BOARDS) or lower latencies would raise the score.",
        )
    if load.overhead <= SLIGHT:
        return Limit(
            "connections",
            f"Requests waited for a connection {load.connections_full:.0%} of the time. "
            "Raise --connections and the limits on open files, or add shards.",
        )
    if load.node_cpu >= SATURATED and max(server_cpu, load.worker_cpu) < 0.5:
        return Limit(
            "machine CPU",
            f"All the cores of a worker's machine were {load.node_cpu:.0%} busy, though no worker "
            "had half of one. Other processes, or too many workers, share them: free or add cores.",
        )
    if load.server_cpu is None and load.worker_cpu < 0.5:
        return Limit(
            "server CPU",
            f"{load.overhead:.0%} of a move's round trip was queueing while the workers had CPU "
            "to spare. This server does not tell its CPU time, so it may also be the network.",
        )
    if load.node_cpu >= SATURATED:
        crowded = f" All the cores of a worker's machine were {load.node_cpu:.0%} busy."
        return Limit(busier.name, busier.reason + crowded)
    # With few boards and no wait, the two take turns, and neither is ever saturated.
    if server_cpu + load.worker_cpu >= 0.5:
        return busier
    return Limit(
        "network",
        f"{load.overhead:.0%} of a move's round trip was not injected, and no CPU was busy. "
        "More boards at once would hide it.",
    )


def _server(share: float) -> Limit:
    return Limit(
        "server CPU",
        f"The busiest server used {share:.0%} of a core. More shards, each with a core of its "
        "own, would raise the score.",
    )


def _worker(share: float) -> Limit:
    return Limit(
        "worker CPU",
        f"The busiest worker used {share:.0%} of a core. More workers, each with a core of its "
        "own, would raise the score.",
    )
