"""The load test's Prometheus metrics, merged over its generators."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
)
from prometheus_client.registry import Collector

from sweep_core.wire import Endpoint
from sweep_loadtest.tally import Outcome, Report, Tally

PREFIX = "sweepfarm_load_"


class Metrics(Collector):
    def __init__(self) -> None:
        self.test_labels: dict[str, str] = {}
        self._total = Tally()
        self._latest: dict[int, Report] = {}

    def serve(self, host: str, port: int) -> int:
        """The port, which is a free one if 0 was asked for."""
        registry = CollectorRegistry()
        registry.register(self)
        server, _ = start_http_server(port, host, registry)
        return server.server_port

    def add(self, report: Report) -> None:
        self._total.merge(report.tally)
        self._latest[report.worker] = report

    def end_test(self) -> None:
        self.test_labels = {}
        self._latest.clear()

    def collect(self) -> Iterator[Metric]:
        total, latest = self._total, self._latest.values()
        requests = CounterMetricFamily(
            f"{PREFIX}requests", "Requests that ended.", labels=["endpoint", "outcome"]
        )
        latency = HistogramMetricFamily(
            f"{PREFIX}latency_seconds",
            "From when a request was due to its reply; refusals and failures left out.",
            labels=["endpoint"],
        )
        counts = {(endpoint, outcome): row.latency.count for endpoint, outcome, row in total}
        for endpoint in Endpoint:
            for outcome in Outcome:  # a series that starts late hides its first events from rate()
                requests.add_metric([endpoint, outcome], counts.get((endpoint, outcome), 0))
            answered = total.answered(endpoint).latency
            latency.add_metric([endpoint], answered.buckets(), answered.total_s)
        yield from (requests, latency)
        yield CounterMetricFamily(f"{PREFIX}boards_checked", "Boards checked.", total.boards)
        yield CounterMetricFamily(f"{PREFIX}unsent", "Requests due but not sent.", total.unsent)
        for name, meaning, value in (
            ("score", "Points of the checked boards.", total.score),
            ("users", "Users of the closed model.", sum(each.users for each in latest)),
            ("target_rate", "Requests due a second.", sum(each.target_rate for each in latest)),
        ):
            yield GaugeMetricFamily(PREFIX + name, meaning, value)
        if self.test_labels:
            yield InfoMetricFamily(f"{PREFIX}test", "The running test.", self.test_labels)
