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

from sweep_core.stats.requests import Outcome
from sweep_loadtest.engine.stats import GeneratorReport, LoadStats
from sweep_loadtest.engine.workload import GeneratorWorkload

PREFIX = "sweepfarm_load_"
# The engine awaits every reply, so it abandons no request.
_OUTCOMES = [each for each in Outcome if each is not Outcome.ABANDONED]


class LoadMetrics(Collector):
    def __init__(self, workload: GeneratorWorkload) -> None:
        self.test_labels: dict[str, str] = {}
        # Those known in advance, whose series exist from the start.
        self.names = workload.names({})
        self._workload = workload
        self._total = LoadStats()
        self._latest: dict[int, GeneratorReport] = {}

    def serve(self, host: str, port: int) -> int:
        """Start the metrics server and return its port, which is a free one if `port` is 0."""
        registry = CollectorRegistry()
        registry.register(self)
        server, _ = start_http_server(port, host, registry)
        return server.server_port

    def add(self, report: GeneratorReport) -> None:
        if report.second >= 0:  # a warm-up is left out
            self._total.merge(report.stats)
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
        counts = {(name, outcome): row.latency.count for name, outcome, row in total.requests}
        for name in dict.fromkeys([*self.names, *total.requests.rows]):
            for outcome in _OUTCOMES:  # rate() misses the first events of a series that starts late
                requests.add_metric([name, outcome], counts.get((name, outcome), 0))
            answered = total.requests.answered(name).latency
            latency.add_metric([name], answered.buckets(name), answered.total_s)
        yield from (requests, latency)
        for counter, name, meaning, is_gauge in self._workload.exports:
            family = GaugeMetricFamily if is_gauge else CounterMetricFamily
            yield family(PREFIX + name, meaning, total.counters.get(counter, 0))
        yield CounterMetricFamily(f"{PREFIX}sent", "Requests that left.", total.sent)
        yield CounterMetricFamily(f"{PREFIX}unsent", "Requests due but not sent.", total.unsent)
        for name, meaning, value in (
            ("users", "Users of the closed model.", sum(each.users for each in latest)),
            ("target_rate", "Requests due a second.", sum(each.target_rate for each in latest)),
        ):
            yield GaugeMetricFamily(PREFIX + name, meaning, value)
        if self.test_labels:
            yield InfoMetricFamily(f"{PREFIX}test", "The running test.", self.test_labels)
