"""What limited a contest, judged from where the time went."""

from dataclasses import dataclass
from typing import NamedTuple

SATURATED = 0.8  # of a core; the start and the end keep a whole run's share below 1
SLIGHT = 0.25


class Limit(NamedTuple):
    name: str
    reason: str


@dataclass(frozen=True)
class Utilisation:
    """Busy shares of the run's time. Each CPU figure is the busiest process's, or machine's."""

    server_cpu: float | None
    worker_cpu: float
    node_cpu: float
    connections_full: float
    # The part of a move's round trip that was not injected; None if no move was answered.
    overhead: float | None


def find_limit(usage: Utilisation) -> Limit:
    server_cpu = usage.server_cpu or 0
    is_server, share = server_cpu > usage.worker_cpu, max(server_cpu, usage.worker_cpu)
    process, remedy = ("server", "shards") if is_server else ("worker", "workers")
    busier = Limit(
        f"{process} CPU",
        f"The busiest {process} used {share:.0%} of a core. More {remedy}, each with a core of its "
        "own, would raise the score.",
    )
    if share >= SATURATED:
        return busier
    if usage.overhead is None:
        return Limit("unknown", "No hit or flag was answered, so there is nothing to judge by.")
    if usage.overhead <= SLIGHT and usage.connections_full <= 2 * SLIGHT:
        return Limit(
            "injected latency",
            f"{1 - usage.overhead:.0%} of a move's round trip was the injected wait. "
            "More boards at once (APP__MAX_BOARDS) or lower latencies would raise the score.",
        )
    if usage.overhead <= SLIGHT:
        return Limit(
            "connections",
            f"Requests waited for a connection {usage.connections_full:.0%} of the time. "
            "Raise --connections and the limits on open files, or add shards.",
        )
    if usage.node_cpu >= SATURATED and share < 0.5:
        return Limit(
            "machine CPU",
            f"All the cores of a worker's machine were {usage.node_cpu:.0%} busy, though no worker "
            "had half of one. Other processes, or too many workers, share them: free or add cores.",
        )
    if usage.server_cpu is None and usage.worker_cpu < 0.5:
        return Limit(
            "server CPU",
            f"{usage.overhead:.0%} of a move's round trip was queueing while the workers had CPU "
            "to spare. This server does not report its CPU time, so it may also be the network.",
        )
    if usage.node_cpu >= SATURATED:
        crowded = f" All the cores of a worker's machine were {usage.node_cpu:.0%} busy."
        return Limit(busier.name, busier.reason + crowded)
    # With few boards and no wait, the two take turns, and neither is ever saturated.
    if server_cpu + usage.worker_cpu >= 0.5:
        return busier
    return Limit(
        "network",
        f"{usage.overhead:.0%} of a move's round trip was not injected, and no CPU was busy. "
        "More boards at once would hide it.",
    )
