"""How long a load test waits for its servers, from what their settings allow."""

from collections.abc import Sequence

from sweep_core.schedule import stages
from sweep_core.settings import Settings
from sweep_lab.workloads.load.handlers import waits_of
from sweep_lab.workloads.load.options import LoadOptions
from sweep_loadtest.engine.config import Timeouts

# How long a reply may take beyond anything that the server's settings explain.
GRACE_S = 10
# For a service of which nothing is known.
SERVICE_TIMEOUT_S = 30


def timeouts_for(options: LoadOptions, shards: Sequence[Settings | None]) -> Timeouts:
    """Timeouts for any stage of the shards' schedules. None is a shard that reports no settings."""
    if not (options.is_the_game or any(shards)):
        reply_s = options.timeout_s or SERVICE_TIMEOUT_S
        return Timeouts(reply_s, max(reply_s, SERVICE_TIMEOUT_S))
    every_stage = [stage for each in shards for stage in stages(each or Settings())]
    # Twice, because a check may wait out a move.
    usual_s = 2 * max(_longest_s(options, stage) for stage in every_stage) + GRACE_S
    reply_s = options.timeout_s or usual_s
    if None in shards:
        return Timeouts(reply_s, max(reply_s, usual_s))
    waits = (wait for stage in every_stage for wait in waits_of(options.profile, stage))
    patience_s = max(
        2 * max(wait.quantile(0.99) for wait in waits) + GRACE_S, options.timeout_s or 0
    )
    return Timeouts(reply_s, max(reply_s, usual_s), patience_s)


def _longest_s(options: LoadOptions, settings: Settings) -> float:
    """The longest wait, after the longest queue that this load could make."""
    wait_s = max(wait.longest for wait in settings.latency.values())
    if not settings.handlers:
        return wait_s
    ahead = options.users or options.planned_requests
    if settings.queue_limit is not None:
        ahead = min(ahead, settings.queue_limit)
    mean_s = max(wait.mean for wait in waits_of(options.profile, settings))
    return wait_s + ahead * mean_s / settings.handlers
