"""The simulated hardware: the cluster's size, and what each piece of work costs on it."""

from dataclasses import asdict, dataclass, replace

# How many times as much CPU a request takes without the shortcut, from `benchmarks.server`.
FASTAPI_SLOWDOWN = 15


@dataclass(frozen=True)
class Costs:
    """What each piece of work costs, in CPU seconds. A strategy is timed as it plays instead."""

    worker_request_s: float = 0
    worker_turn_s: float = 0
    """Calling a strategy, whether for one reply or for many."""
    worker_wake_s: float = 0
    """Waking from idle, which a busy process is spared."""
    worker_cold_s: float = 0
    """Extra for a request that waited so long that its state has left the processor's caches."""
    worker_failure_s: float = 0
    """Extra for a request that fails: counting it, and the timer for sending it again."""
    worker_connect_s: float = 0
    """Opening a connection, and closing it. Each timeout costs one."""
    server_request_s: float = 0
    server_wake_s: float = 0
    server_cold_s: float = 0
    server_connect_s: float = 0
    server_cell_s: float = 0
    """Dealing and scoring a board, for each of its cells."""
    transit_s: float = 0
    """Not CPU: what the network and the timers add to a round trip."""
    thinking: float = 0
    """What a second of a strategy's CPU in the simulator takes in a worker."""

    def scaled(self, worker: float, server: float) -> "Costs":
        """The costs on a worker and a server that are slower by these factors."""
        factors = {"worker": worker, "thinking": worker, "server": server, "transit": 1}
        return Costs(**{name: s * factors[name.split("_")[0]] for name, s in asdict(self).items()})

    def through_fastapi(self) -> "Costs":
        """The costs at a server whose shortcut is off."""
        return replace(self, server_request_s=FASTAPI_SLOWDOWN * self.server_request_s)


def cold_share(wait_s: float, queued_s: float, crowding: float) -> float:
    """The share of the cold cost that a request pays: half of it after 40 ms on its connection.

    Queueing counts up to a point. The rest is spent in the worker, before the request is written.
    Other processes on the same core empty the caches too.
    """
    open_s = wait_s + min(queued_s, 0.02) + 0.04 * crowding
    return open_s / (open_s + 0.04)


def wake_share(slept_s: float, wake_s: float) -> float:
    """The share of the cost of waking that is paid: little after a nap shorter than that cost."""
    return slept_s / (slept_s + wake_s)


# What Ray and the driver take from a machine that they share with workers and shards.
BACKGROUND_CORES = 0.06
# What a woken process waits for a core that is taken: one tick of Linux's scheduler.
TIME_SLICE_S = 0.004

FREE = Costs()
# Calibrated on a Cortex-A78 core, for choices that cannot wait for a calibration.
TYPICAL = Costs(
    worker_request_s=15.2e-6,
    worker_turn_s=11.5e-6,
    worker_wake_s=20e-6,
    worker_cold_s=1.3e-6,
    worker_failure_s=9.6e-6,
    worker_connect_s=83e-6,
    server_request_s=13.4e-6,
    server_wake_s=24e-6,
    server_cold_s=23e-6,
    server_connect_s=87e-6,
    server_cell_s=0.3e-6,
    transit_s=0.083e-3,
    thinking=1.47,
)


@dataclass(frozen=True)
class Cluster:
    """A contest's size. Each worker and shard has its own core, unless they all share `cores`."""

    boards: int
    workers: int = 1
    shards: int = 1
    cores: float | None = None
