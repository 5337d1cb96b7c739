"""The farm's Prometheus metrics, made from the driver's state once a second."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from time import monotonic, sleep
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from sweep_core.stats.requests import Outcome
from sweep_core.wire import MOVES, Endpoint
from sweep_farm.driver.state import RunState
from sweep_farm.strategy import ENGINES
from sweep_farm.worker.stats import Fault

PREFIX = "sweepfarm_farm_"
LONGEST_WAIT_FOR_A_SCRAPE_S = 16

_ENDPOINTS = [each for each in Endpoint if each is not Endpoint.SCORE]


class FarmMetrics(Collector):
    """Collects the latest contest's metrics. Each starts at zero, a reset to Prometheus."""

    def __init__(self) -> None:
        self._families: list[Metric] = []
        self._scraped_at: list[float] = []
        self._state: RunState | None = None

    def update(self, state: RunState, trial: str) -> None:
        if state is not self._state:
            self._state, self._started = state, datetime.now(UTC)
        self._families = list(_families(state, trial, self._started))

    def describe(self) -> Iterable[Metric]:
        return ()

    def collect(self) -> Iterable[Metric]:
        self._scraped_at = [*self._scraped_at[-1:], monotonic()]
        return self._families

    def await_last_scrape(self) -> None:
        """Wait for one more scrape, if they come regularly, so that it gets the final figures."""
        if len(self._scraped_at) == 2:
            before, last = self._scraped_at
            deadline = last + min(3 * (last - before), LONGEST_WAIT_FOR_A_SCRAPE_S)
            while self._scraped_at[-1] == last and monotonic() < deadline:
                sleep(0.02)
            sleep(0.05)  # for the reply to leave


def _families(state: RunState, trial: str, started: datetime) -> Iterator[Metric]:
    total, strategy = state.total, state.strategies[0]  # a new label would begin new series

    def family(
        kind: type[Counter] | type[Gauge],
        name: str,
        meaning: str,
        values: float | Mapping[Any, float],
        *labels: str,
    ) -> Metric:
        metric = kind(PREFIX + name, meaning, labels=["strategy", *labels])
        for key, value in (values if isinstance(values, Mapping) else {(): values}).items():
            metric.add_metric([strategy, *key], value)
        return metric

    yield family(Gauge, "start_time_seconds", "When this contest began.", started.timestamp())
    yield family(Counter, "elapsed_seconds", "What the figures cover.", state.elapsed_s)
    yield family(Gauge, "score", "Points in this contest.", state.score)
    yield family(Counter, "boards_checked", "Boards scored.", total.boards)
    yield family(Counter, "boards_perfect", "Boards scored perfect.", total.perfect_boards)
    yield family(Gauge, "boards_open", "Boards in play.", state.open_boards)
    yield family(Gauge, "workers_alive", "Workers in play.", state.workers_alive)
    yield family(Gauge, "workers_wanted", "Workers asked for.", state.config.workers)
    yield family(Counter, "worker_cpu_seconds", "CPU of all workers.", sum(state.worker_cpu_s))
    yield family(Gauge, "worker_memory_bytes", "Of all workers.", state.worker_memory_bytes)
    yield family(Counter, "faults", "Mishaps.", {(f,): total.faults[f] for f in Fault}, "fault")
    solves = {(e,): total.solves[e] for e in ENGINES}
    yield family(Counter, "solves", "Solver calls.", solves, "engine")
    solver_s = {(e,): total.solve_seconds.get(e, 0) for e in ENGINES}
    yield family(Counter, "solver_seconds", "CPU spent solving.", solver_s, "engine")
    proved = {(e,): total.proved[e] for e in ENGINES}
    yield family(Counter, "cells_proved", "By the engine that was first.", proved, "engine")
    requests = {
        (endpoint, outcome): total.requests.count(outcome, name=endpoint)
        for endpoint in _ENDPOINTS
        for outcome in Outcome
    }
    yield family(Counter, "requests", "Requests sent.", requests, "endpoint", "outcome")
    waits = {(each,): state.settings.latency[each].mean for each in _ENDPOINTS}
    yield family(Gauge, "injected_latency_seconds", "The mean injected wait.", waits, "endpoint")
    about = {
        "started": started.strftime("%Y-%m-%d %H:%M:%SZ"),
        "trial": trial,
        "solver": state.config.solver,
        "workers": str(state.config.workers),
        "boards": str(state.boards_wanted),
        "shards": str(len(state.shards)),
        "board": str(state.settings.shape),
    }
    this_trial = tuple(about.values())
    yield family(Gauge, "trial_info", "What is being played.", {this_trial: 1}, *about)
    if (moves := total.requests.answered(*MOVES).latency).count and state.elapsed_s:
        for name, meaning, value in (
            ("trial_points_per_second", "So far.", state.score / state.elapsed_s),
            ("trial_move_latency_seconds", "Mean of hits and flags.", moves.total_s / moves.count),
        ):
            yield family(Gauge, name, meaning, {this_trial: value}, *about)
    latency = HistogramMetricFamily(
        PREFIX + "latency_seconds",
        "Round trips, as workers see them.",
        labels=["strategy", "endpoint"],
    )
    for endpoint in _ENDPOINTS:
        times = total.requests.answered(endpoint).latency
        latency.add_metric([strategy, endpoint], times.buckets(endpoint), times.total_s)
    yield latency
