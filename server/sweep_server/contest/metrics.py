"""The server's Prometheus metrics. Requests only bump counters; a scrape formats them."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import accumulate
from time import monotonic
from typing import Any

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from sweep_core.handlers import HandlerPool
from sweep_core.schedule import ScheduleRunner
from sweep_core.stats.buckets import LATENCY_BOUNDS_S, MOVE_BOUNDS_S, bounds_for
from sweep_core.wire import Endpoint
from sweep_server.contest.referee import Referee

PREFIX = "sweepfarm_server_"
OTHER = "other"

DELAY_BOUNDS_S = (0.00001, 0.000025, 0.00005, *LATENCY_BOUNDS_S)
# The first bucket holds the requests that did not queue.
QUEUE_BOUNDS_S = (0.0, *MOVE_BOUNDS_S)

_SAMPLES_PER_CHUNK = 32
_YIELD_AFTER_S = 0.0004


class _Chunk(Collector):
    def __init__(self, family: Metric, start: int) -> None:
        self._family = copy(family)
        self._family.samples = family.samples[start : start + _SAMPLES_PER_CHUNK]

    def collect(self) -> Iterable[Metric]:
        return [self._family]


class Buckets:
    """A histogram that formats itself, since prometheus_client is slow over so many lines."""

    __slots__ = ("_template", "bounds", "counts", "total")

    def __init__(self, name: str, bounds: tuple[float, ...], endpoint: str = "") -> None:
        self.bounds = bounds
        self.counts = [0] * (len(bounds) + 1)
        self.total = 0.0
        first, only = (
            (f'endpoint="{endpoint}",', f'{{endpoint="{endpoint}"}}') if endpoint else ("", "")
        )
        lines = [f'bucket{{{first}le="{le}"}} %d' for le in (*bounds, "+Inf")]
        lines += [f"count{only} %d", f"sum{only} %r"]
        self._template = "".join(f"{PREFIX}{name}_{line}\n" for line in lines).encode()

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(self.bounds, seconds)] += 1
        self.total += seconds

    def lines(self) -> bytes:
        running = list(accumulate(self.counts))
        return self._template % (*running, running[-1], self.total)


class _EndpointMetrics:
    __slots__ = ("latency", "overhead", "statuses")

    def __init__(self, name: str) -> None:
        # A series that appears only with its first event would hide that event from rate().
        usual = [200, 400, 422]
        if name != OTHER:
            usual += [429, 500, 503] if name == Endpoint.IS_SPACE_A_MINE else [429, 500]
        self.statuses = defaultdict(int, dict.fromkeys(usual, 0))  # a Counter is slower
        self.latency = Buckets("latency_seconds", bounds_for(name), name)
        self.overhead = Buckets("overhead_seconds", DELAY_BOUNDS_S, name)


class ServerMetrics(Collector):
    def __init__(self, referee: Referee, pool: HandlerPool[Any], schedule: ScheduleRunner) -> None:
        self._referee, self._pool, self._schedule = referee, pool, schedule
        self._endpoints = {name: _EndpointMetrics(name) for name in (*map(str, Endpoint), OTHER)}
        self.loop_lag = Buckets("event_loop_lag_seconds", DELAY_BOUNDS_S)
        self.unexpected_errors = self.through_fastapi = 0
        self.queueing = Buckets("queue_seconds", QUEUE_BOUNDS_S)
        self.served_at_once = 0  # since the last scrape, which adds them to `queueing`
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(namespace=PREFIX.rstrip("_"), registry=self._registry)

    @property
    def game_requests(self) -> int:
        return sum(sum(self._endpoints[endpoint].statuses.values()) for endpoint in Endpoint)

    def answered(
        self, endpoint: str, status: int, arrived: float, started: float, due: float
    ) -> bytes:
        """Count a reply that is leaving now, and return its `Server-Timing` header."""
        now, metrics = monotonic(), self._endpoints[endpoint]
        metrics.statuses[status] += 1
        metrics.overhead.observe(now - due)
        if status == 200 or status >= 500:  # refusals skip the wait, and would mask it
            metrics.latency.observe(now - arrived)
        wait_ms, overhead_ms = (due - started) * 1000, (now - due) * 1000
        if started > arrived:
            parts = wait_ms, overhead_ms, (started - arrived) * 1000
            return b"wait;dur=%.3f, overhead;dur=%.3f, queue;dur=%.3f" % parts
        return b"wait;dur=%.3f, overhead;dur=%.3f" % (wait_ms, overhead_ms)

    async def exposition(self) -> bytes:
        """Format one snapshot of the metrics, in chunks so as not to delay replies."""
        chunks, busy_since = [], monotonic()
        families, histograms = list(self._registry.collect()), list(self._histograms())
        for family in families:
            for start in range(0, len(family.samples), _SAMPLES_PER_CHUNK):
                if monotonic() - busy_since > _YIELD_AFTER_S:
                    await asyncio.sleep(0)
                    busy_since = monotonic()
                text = generate_latest(_Chunk(family, start))
                chunks.append(text.split(b"\n", 2)[2] if start else text)  # HELP and TYPE once
        return b"".join(chunks + histograms)

    def _histograms(self) -> Iterator[bytes]:
        self.queueing.counts[0] += self.served_at_once
        self.served_at_once = 0
        game = [self._endpoints[endpoint] for endpoint in Endpoint]
        for name, meaning, members in (
            (
                "latency_seconds",
                "From a request's arrival to its reply, refusals left out.",
                [each.latency for each in game],
            ),
            (
                "overhead_seconds",
                "How long after its injected wait a reply left.",
                [each.overhead for each in game],
            ),
            ("queue_seconds", "How long a request waited for a handler.", [self.queueing]),
            ("event_loop_lag_seconds", "How late a regular timer fired.", [self.loop_lag]),
        ):
            yield f"# HELP {PREFIX}{name} {meaning}\n# TYPE {PREFIX}{name} histogram\n".encode()
            yield from (member.lines() for member in members)

    def collect(self) -> Iterable[Metric]:
        return [
            *self._request_metrics(),
            *self._settings_metrics(),
            *self._pool_metrics(),
            *self._game_metrics(),
        ]

    def _request_metrics(self) -> Iterator[Metric]:
        requests = CounterMetricFamily(
            f"{PREFIX}requests", "Requests answered.", labels=["endpoint", "status"]
        )
        for name, metrics in self._endpoints.items():
            for status, count in metrics.statuses.items():
                requests.add_metric([name, str(status)], count)
        yield requests
        meaning = "Requests that got a 500 for a fault in the server, and not by its settings."
        yield CounterMetricFamily(f"{PREFIX}unexpected_errors", meaning, self.unexpected_errors)

    def _settings_metrics(self) -> Iterator[Metric]:
        settings = self._referee.settings
        ends = GaugeMetricFamily(
            f"{PREFIX}configured_latency_seconds",
            "The ends of the range that an endpoint's wait is drawn from.",
            labels=["endpoint", "bound"],
        )
        means = GaugeMetricFamily(
            f"{PREFIX}configured_mean_latency_seconds",
            "The mean of the distribution that an endpoint's wait is drawn from.",
            labels=["endpoint"],
        )
        errors = GaugeMetricFamily(
            f"{PREFIX}configured_error_ratio",
            "The share of an endpoint's requests that are to get an injected error.",
            labels=["endpoint"],
        )
        for endpoint, latency in settings.latency.items():
            ends.add_metric([str(endpoint), "low"], latency.quantile(0))
            ends.add_metric([str(endpoint), "high"], latency.longest)
            means.add_metric([str(endpoint)], latency.mean)
            errors.add_metric([str(endpoint)], settings.error_share[endpoint])
        yield from (ends, means, errors)
        meaning = "Changes of settings begun, scheduled or not. A ramp is one."
        yield CounterMetricFamily(f"{PREFIX}settings_changes", meaning, self._schedule.begun_count)

    def _pool_metrics(self) -> Iterator[Metric]:
        pool = self._pool
        for name, meaning, value in (
            ("requests_in_flight", "Requests serving their injected wait.", pool.busy),
            ("requests_queued", "Requests waiting for a handler.", len(pool.queue)),
            ("max_handlers", "The limit on requests in flight, if one is set.", pool.size),
            ("max_queued", "The limit on queued requests, if one is set.", pool.queue_limit),
        ):
            if value is not None:
                yield GaugeMetricFamily(PREFIX + name, meaning, value)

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
        ):
            yield GaugeMetricFamily(PREFIX + name, meaning, value)
