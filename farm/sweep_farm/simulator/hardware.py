"""What a contest runs on, and what its work costs there."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Costs:
    """CPU seconds. A strategy's own are not here: it is timed as it plays."""

    worker_request_s: float = 0
    worker_wake_s: float = 0
    """Waking from idle, which a busy process is spared."""
    server_request_s: float = 0
    server_wake_s: float = 0
    server_cell_s: float = 0
    """Dealing and scoring a board, for each of its cells."""
    transit_s: float = 0
    """Not CPU: what the network and the timers add to a round trip."""
    thinking: float = 0
    """What a second of a strategy's CPU in the simulator takes in a worker."""


FREE = Costs()
# Calibrated on a Cortex-A78 core, for choices that cannot wait for a calibration.
TYPICAL = Costs(18e-6, 25e-6, 19e-6, 25e-6, 0.6e-6, 0.1e-3, 1.4)


@dataclass(frozen=True)
class Cluster:
    """Every worker and shard has a core to itself, unless they all share `cores`."""

    boards: int
    workers: int = 1
    shards: int = 1
    cores: float | None = None
