"""One shard as a worker sees it: its configuration, and what its boards there share."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field

from sweep_core.http import OPEN_ACCESS, HttpAccess
from sweep_core.messages import Requests
from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_farm.client.pool import Pool
from sweep_farm.tracing.keeper import TraceKeeper
from sweep_farm.worker.stats import PlayStats

# Board ids by shard URL.
BoardsByShard = dict[str, list[str]]


@dataclass(frozen=True)
class ShardConfig:
    """How to play at one server. The original contest server has no operations API."""

    url: str
    settings: Settings
    has_ops_api: bool
    longest_wait_s: Mapping[Endpoint, float]
    connections: int
    # Whether to hold fewer boards than the quota, where more would only queue.
    paced: bool
    access: HttpAccess = OPEN_ACCESS
    # How many to open before play, where each costs a TLS handshake.
    connections_ahead: int = 0
    # From the `RequestPolicy`, for the endpoints that have them.
    timeouts_s: Mapping[Endpoint, float] = field(default_factory=dict)
    hedges_s: Mapping[Endpoint, float] = field(default_factory=dict)


@dataclass(slots=True)
class ShardContext:
    config: ShardConfig
    pool: Pool
    requests: Requests
    stats: PlayStats
    executor: Executor
    traces: TraceKeeper | None = None
    # The quickest round trip before play.
    network_s: float = 0
