"""The master's side of a test: configures the generators, starts them together, and ends it.

Without workers, the one Locust process is both the master and its only generator.
"""

from abc import ABC, abstractmethod
from contextlib import closing
from dataclasses import replace
from enum import StrEnum
from functools import partial
from http import HTTPStatus
from math import ceil
from time import monotonic, time
from typing import Any

import gevent
import msgspec
from gevent.pool import Group
from gevent.queue import SimpleQueue
from locust import LoadTestShape
from locust.runners import STATE_MISSING, MasterRunner

from sweep_core.http import pause_asked_in
from sweep_core.stats.histogram import Histogram
from sweep_loadtest.engine.config import GeneratorConfig, LoadTest, ServerUnderTest
from sweep_loadtest.engine.connection import KeepAliveConnection
from sweep_loadtest.engine.metrics import LoadMetrics
from sweep_loadtest.engine.sender import TIMED_OUT
from sweep_loadtest.engine.shapes import Curve, level
from sweep_loadtest.engine.stats import GeneratorReport, decode_histogram
from sweep_loadtest.engine.workload import GeneratorWorkload, may_pass
from sweep_loadtest.engine.yielding import yielding

# Locust must have begun the test that it is asked to stop.
BEGUN_AFTER_S = 0.1
_PROBE_TIMEOUT_S = 5
_PROBE_PAUSES_S = 0, 0.02, 0.1, 0.2, 0.5

# Without workers, both run in the process that sends.
encode_report = msgspec.json.Encoder(enc_hook=yielding(Histogram.encode)).encode
decode_report = msgspec.json.Decoder(GeneratorReport, dec_hook=yielding(decode_histogram)).decode


class Message(StrEnum):
    """What a master and its generators send each other. Only the last two come from a generator."""

    CONFIGURE = "sweepfarm_configure"
    BEGIN = "sweepfarm_begin"
    ADJUST = "sweepfarm_adjust"
    RESUME = "sweepfarm_resume"
    WIND_DOWN = "sweepfarm_wind_down"
    READY = "sweepfarm_ready"
    REPORT = "sweepfarm_report"


class UserShape(LoadTestShape):
    """The closed model's number of users, which peaks at Locust's own. The master ends the test."""

    use_common_options = True

    def __init__(self, environment: Any, curve: Curve, length_s: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.runner = environment.runner
        self._options, self._curve, self._length_s = environment.parsed_options, curve, length_s

    def tick(self) -> tuple[int, float]:
        peak = self._options.num_users or 1
        # The count holds for a second, so it is the one for that second's middle.
        progress = (self.get_run_time() + 0.5) / self._length_s  # type: ignore[no-untyped-call]
        users = ceil(peak * level(self._curve, progress) - 1e-9)
        return users, max(peak, self.runner.user_count if self.runner else 0)


class LoadMaster(ABC):
    """Runs each test from Locust's events, and adds its reports up for Prometheus."""

    def __init__(self, workload: GeneratorWorkload, environment: Any) -> None:
        self._workload = workload
        self._environment = environment
        self._runner = environment.runner
        self._options = environment.parsed_options
        self._metrics = LoadMetrics(workload)
        self._unready: set[str] = set()
        self._unfinished: set[str] = set()
        self._configs: list[GeneratorConfig] = []
        self._began: float | None = None
        self._is_stopping = False
        self._runner.register_message(Message.READY, self._on_ready)
        self._runner.register_message(Message.REPORT, self._on_report)
        environment.events.test_start.add_listener(self._start)
        environment.events.test_stopping.add_listener(self._wind_down)

    @abstractmethod
    def _test(self) -> LoadTest | None:
        """The test to run now; None if there is none."""

    @abstractmethod
    def _forward(self, report: GeneratorReport, encoded: bytes) -> None:
        """Pass a report on to whoever shows the results."""

    def _follow_edits(self) -> None:  # noqa: B027 (only a web form has any)
        """Take up any change that was made to the test in force."""

    def _live_workers(self) -> list[str]:
        if not isinstance(self._runner, MasterRunner):
            return ["local"]
        return [each.id for each in self._runner.clients.all if each.state != STATE_MISSING]

    def _start(self, **_: object) -> None:
        self._is_stopping = False
        self._configure_workers()
        gevent.spawn(self._supervise)

    def _configure_workers(self) -> None:
        self._configs, self._unready, self._unfinished, self._began = [], set(), set(), None
        if not (test := self._test()):
            return
        test = replace(test, servers=Group().map(partial(self._probe, test), test.servers))
        workers = [] if self._is_stopping else self._live_workers()
        for index, worker in enumerate(workers):
            self._configure(worker, GeneratorConfig(test, index, len(workers)))
        self._metrics.names = self._workload.names(test.workload_options)
        self._metrics.test_labels = {
            **self._workload.labels(test.workload_options),
            "shape": test.shape,
            "model": "open" if test.rate else "closed",
            "users": "" if test.rate or test.has_own_shape else str(self._options.num_users or 1),
            "rate": f"{test.rate:g}" if test.rate else "",
        }

    def _probe(self, test: LoadTest, server: ServerUnderTest) -> ServerUnderTest:
        fetch = partial(_fetch, server.url, test)
        return replace(server, facts=self._workload.probe(server.url, test.access, fetch))

    def _configure(self, worker: str, config: GeneratorConfig) -> None:
        self._configs.append(config)
        self._unready.add(worker)
        self._unfinished.add(worker)
        self._runner.send_message(Message.CONFIGURE, msgspec.to_builtins(config), worker)

    def _on_ready(self, msg: Any, **_: object) -> None:
        self._unready.discard(msg.node_id)
        if self._began is None:
            self._begin_if_all_are_ready()
        else:  # a worker that joined late
            self._runner.send_message(Message.BEGIN, monotonic(), msg.node_id)

    def _begin_if_all_are_ready(self) -> None:
        if self._began is None and self._unready.isdisjoint(self._live_workers()):
            self._began = monotonic()
            self._runner.send_message(Message.BEGIN, self._began)
            if isinstance(self._environment.shape_class, UserShape):
                self._environment.shape_class.reset_time()  # type: ignore[no-untyped-call]

    def _on_report(self, msg: Any, **_: object) -> None:
        report = decode_report(msg.data)
        self._metrics.add(report)
        self._forward(report, msg.data)
        if report.is_last:
            self._unfinished.discard(msg.node_id)

    def _is_sending(self) -> bool:
        return not self._unfinished.isdisjoint(self._live_workers())

    def _stop_generators(self) -> None:
        self._runner.send_message(Message.WIND_DOWN)
        self._await_last_reports()

    def _await_last_reports(self) -> None:
        while self._is_sending():
            gevent.sleep(0.1)
        self._metrics.end_test()

    def _wind_down(self, **_: object) -> None:
        """Stop the generators and await them: Locust gives requests in flight half a second."""
        self._is_stopping = True
        self._stop_generators()

    def _supervise(self) -> None:
        """Follow the test while it lasts, and then end it."""
        gevent.sleep(BEGUN_AFTER_S)
        while self._is_sending() and not self._is_stopping:
            self._begin_if_all_are_ready()  # the one that was awaited may have died
            self._follow_edits()
            gevent.sleep(0.1)
        self._await_last_reports()
        if not self._is_stopping:
            (self._runner.quit if self._options.headless else self._runner.stop)()


def _fetch(url: str, test: LoadTest, data: bytes) -> bytes | None:
    """The body of a 200. A failure that may pass is tried again, a few times."""
    replies, asked_s = SimpleQueue(), 0.0
    connection = KeepAliveConnection(url, test.access, lambda _, *reply: replies.put(reply), True)
    with closing(connection):
        for pause_s in _PROBE_PAUSES_S:
            gevent.sleep(min(max(pause_s, asked_s), _PROBE_TIMEOUT_S))
            with gevent.get_hub().loop.timer(_PROBE_TIMEOUT_S) as deadline:
                deadline.start(connection.give_up, TIMED_OUT, update=True)
                connection.send(data, monotonic())
                status, head, body, _ = replies.get()
            if status == HTTPStatus.OK:
                return bytes(body)
            if not may_pass(status):
                break
            asked_s = pause_asked_in(head, time()) or 0
    return None
