"""What a load test shows of the server's pool of handlers."""

from collections.abc import Collection, Mapping, Sequence
from math import ceil

from sweep_core.latency import Latency
from sweep_core.settings import Settings
from sweep_core.stats.histogram import Histogram
from sweep_core.stats.requests import ANSWERED, RequestStats
from sweep_core.wire import Endpoint, FailureReason
from sweep_lab.display.wording import percent
from sweep_loadtest.engine.stats import LoadStats
from sweep_loadtest.workloads.players import PROFILES

# The handlers limit a test if this share of its time is spent queued, or this share is turned away.
MUCH_QUEUEING, MANY_TURNED_AWAY = 0.25, 0.01


def endpoints_of(profile: str) -> Collection[Endpoint]:
    """Those that a profile plays with. A URL or a locustfile may be about any."""
    return PROFILES[profile].endpoints if profile in PROFILES else list(Endpoint)


def waits_of(profile: str, settings: Settings) -> list[Latency]:
    """The latencies of the endpoints that a profile sends to."""
    endpoints = *endpoints_of(profile), Endpoint.BOARD, Endpoint.CHECK
    return [settings.latency[each] for each in endpoints]


def queue_percentile_ms(queued: Histogram, requests: int, percentile: float) -> float:
    """A percentile of the time queued, over `requests` of which the rest found a handler free."""
    rank = ceil(round(percentile * requests / 100, 6)) - (requests - queued.count)
    return queued.percentile_ms(100 * rank / queued.count) if rank > 0 else 0.0


def handler_load(
    requests: RequestStats, rate: float, shards: Sequence[Settings | None]
) -> float | None:
    """The share of the busiest pool's time that `rate` asks for, with this mix of requests.

    It takes the waits from the settings, so that a short test's luck plays no part.
    """
    counts = {Endpoint(name): requests.count(*ANSWERED, name=name) for name in requests.rows}
    if not (answered := sum(counts.values())):
        return None
    loads = [
        sum(count * shard.latency[each].mean for each, count in counts.items()) / shard.handlers
        for shard in shards
        if shard and shard.handlers
    ]
    return round(max(loads) / answered * rate / len(shards), 4) if loads else None


def turned_away(failures: Mapping[str, int]) -> int:
    """The requests that found the queue full."""
    return sum(count for cause, count in failures.items() if FailureReason.QUEUE_FULL in cause)


def handlers_as_limit(total: LoadStats) -> str:
    """A sentence on how the handlers limited a test; empty if they did not."""
    requests = total.requests
    queued = total.queued.answered().latency.total_s / (requests.answered().latency.total_s or 1)
    refused = turned_away(requests.failures) / (requests.count() or 1)
    findings = []
    if queued >= MUCH_QUEUEING:
        findings.append(f"queueing for one was {percent(queued)} of the latency")
    if refused >= MANY_TURNED_AWAY:
        findings.append(f"{percent(refused)} of the requests found the queue full")
    if not findings:
        return ""
    return f"The server's handlers were the limit: {', and '.join(findings)}. Raise APP__HANDLERS."
