"""The server's Prometheus metrics. Requests only bump counters; a scrape formats them."""

import asyncio
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import accumulate
from time import monotonic

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from sweep_core.stats.buckets import LATENCY_BOUNDS_S
from sweep_core.wire import Endpoint
from sweep_server.contest.referee import Referee

PREFIX = "sweepfarm_server_"
OTHER = "other"

DELAY_BOUNDS_S = tuple(
    round(step * 10.0**power, 6) for power in range(-5, 1) for step in (1, 2.5, 5)
)

_SAMPLES_PER_CHUNK = 32
_YIELD_AFTER_S = 0.0004


class _Chunk(Collector):
    def __init__(self, family: Metric, start: int) -> None:
        self._family = copy(family)
        self._family.samples = family.samples[start : start + _SAMPLES_PER_CHUNK]

    def collect(self) -> Iterable[Metric]:
        return [self._family]


class Buckets:
    __slots__ = ("bounds", "counts", "total")

    def __init__(self, bounds: tuple[float, ...]) -> None:
        self.bounds = bounds
        self.counts = [0] * (len(bounds) + 1)
        self.total = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(self.bounds, seconds)] += 1
        self.total += seconds

    def cumulative(self) -> list[tuple[str, float]]:
        return list(zip([*map(str, self.bounds), "+Inf"], accumulate(self.counts), strict=True))


class _EndpointMetrics:
    __slots__ = ("latency", "overhead", "statuses")

    def __init__(self, name: str) -> None:
        # A series that appears only with its first event would hide that event from rate().
        usual = [200, 400, 422, 503] if name == Endpoint.IS_SPACE_A_MINE else [200, 400, 422]
        self.statuses = Counter(dict.fromkeys(usual, 0))
        self.latency = Buckets(LATENCY_BOUNDS_S)
        self.overhead = Buckets(DELAY_BOUNDS_S)


class ServerMetrics(Collector):
    def __init__(self, referee: Referee) -> None:
        self._referee = referee
        self._endpoints = {name: _EndpointMetrics(name) for name in (*map(str, Endpoint), OTHER)}
        self.loop_lag = Buckets(DELAY_BOUNDS_S)
        self.in_flight = 0
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(namespace=PREFIX.rstrip("_"), registry=self._registry)

    @property
    def game_requests(self) -> int:
        return sum(self._endpoints[endpoint].statuses.total() for endpoint in Endpoint)

    def answered(self, endpoint: str, status: int, arrived: float, due: float) -> bytes:
        """Count a reply that is leaving now, and return its `Server-Timing` header."""
        now, metrics = monotonic(), self._endpoints[endpoint]
        metrics.statuses[status] += 1
        metrics.overhead.observe(now - due)
        if status == 200 or status == 503:  # refusals skip the wait, and would mask it
            metrics.latency.observe(now - arrived)
        return b"wait;dur=%.3f, overhead;dur=%.3f" % ((due - arrived) * 1000, (now - due) * 1000)

    async def exposition(self) -> bytes:
        """Format one snapshot of the metrics, in chunks so as not to delay replies by 5 ms."""
        chunks, busy_since = [], monotonic()
        for family in list(self._registry.collect()):
            for start in range(0, len(family.samples), _SAMPLES_PER_CHUNK):
                if monotonic() - busy_since > _YIELD_AFTER_S:
                    await asyncio.sleep(0)
                    busy_since = monotonic()
                text = generate_latest(_Chunk(family, start))
                chunks.append(text.split(b"\n", 2)[2] if start else text)  # HELP and TYPE once
        return b"".join(chunks)

    def collect(self) -> Iterable[Metric]:
        return [*self._request_metrics(), *self._game_metrics()]

    def _request_metrics(self) -> Iterator[Metric]:
        requests = CounterMetricFamily(
            f"{PREFIX}requests", "Requests answered.", labels=["endpoint", "status"]
        )
        latency = HistogramMetricFamily(
            f"{PREFIX}latency_seconds",
            "From a request's arrival to its reply, refusals left out.",
            labels=["endpoint"],
        )
        overhead = HistogramMetricFamily(
            f"{PREFIX}overhead_seconds",
            "How long after its injected wait a reply left.",
            labels=["endpoint"],
        )
        for name, metrics in self._endpoints.items():
            for status, count in metrics.statuses.items():
                requests.add_metric([name, str(status)], count)
            if name != OTHER:
                latency.add_metric([name], metrics.latency.cumulative(), metrics.latency.total)
                overhead.add_metric([name], metrics.overhead.cumulative(), metrics.overhead.total)
        configured = GaugeMetricFamily(
            f"{PREFIX}configured_latency_seconds",
            "The ends of the range that an endpoint's wait is drawn from.",
            labels=["endpoint", "bound"],
        )
        for endpoint, (low_ms, high_ms) in self._referee.settings.latency.items():
            configured.add_metric([str(endpoint), "low"], low_ms / 1000)
            configured.add_metric([str(endpoint), "high"], high_ms / 1000)
        yield from (requests, latency, overhead, configured)
        yield HistogramMetricFamily(
            f"{PREFIX}event_loop_lag_seconds",
            "How late a regular timer fired.",
            self.loop_lag.cumulative(),
            self.loop_lag.total,
        )

    def _game_metrics(self) -> Iterator[Metric]:
        totals, boards = self._referee.totals, self._referee.boards
        for name, meaning, value in (
            ("points_won", "Points won on checked boards.", totals.won),
            ("points_lost", "Points lost on checked boards.", totals.lost),
            ("boards_checked", "Boards checked and scored.", totals.checked),
            ("boards_perfect", "Boards checked without a mistake or a gap.", totals.perfect),
            ("boards_dropped", "Idle boards dropped unscored to make room.", boards.dropped),
        ):
            yield CounterMetricFamily(PREFIX + name, meaning, value)
        for name, meaning, value in (
            ("score", "Points won less points lost.", totals.score),
            ("boards_outstanding", "Boards dealt and not yet scored.", boards.outstanding),
            ("max_boards", "The cap on outstanding boards.", boards.cap),
            ("requests_in_flight", "Requests serving their injected wait.", self.in_flight),
        ):
            yield GaugeMetricFamily(PREFIX + name, meaning, value)
