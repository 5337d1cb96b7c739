"""One shard as a worker sees it: what it was told, and what its boards there share."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass

from sweep_core.messages import Requests
from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_farm.client.pool import Pool
from sweep_farm.worker.stats import PlayStats


@dataclass(frozen=True)
class ShardBrief:
    """`extended` servers are ours; the rest have only the original's endpoints."""

    url: str
    settings: Settings
    extended: bool
    longest_wait_s: Mapping[Endpoint, float]
    connections: int
    # Whether to hold fewer boards than there are seats, where more would only queue.
    paced: bool


@dataclass(slots=True)
class ShardContext:
    brief: ShardBrief
    pool: Pool
    requests: Requests
    tally: PlayStats
    thinkers: Executor
