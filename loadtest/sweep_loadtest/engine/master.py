"""The master's side of a test: configures the generators, gathers their reports, and ends it.

Without workers, the one Locust process is both the master and its only generator.
"""

import logging
import socket
from contextlib import suppress
from dataclasses import asdict, replace
from math import ceil
from time import monotonic, perf_counter
from typing import Any

import gevent
from locust import LoadTestShape
from locust.runners import STATE_MISSING, MasterRunner

from sweep_core.errors import ExitCode, SweepfarmError
from sweep_loadtest.engine.generator import GeneratorConfig
from sweep_loadtest.engine.metrics import LoadMetrics
from sweep_loadtest.engine.options import duration_of, rate_of, shards_of, workload_options_of
from sweep_loadtest.engine.shapes import level
from sweep_loadtest.engine.stats import decode_report
from sweep_loadtest.engine.workload import GeneratorWorkload

CONFIGURE, WIND_DOWN, REPORT = "sweepfarm_configure", "sweepfarm_wind_down", "sweepfarm_report"

# Locust must have begun the test that it is asked to stop.
_BEGUN_AFTER_S = 0.1

logger = logging.getLogger(__name__)


class UserShape(LoadTestShape):
    """The closed model's number of users. The master ends the test."""

    use_common_options = True

    def __init__(self, environment: Any) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.runner = environment.runner
        self._options = environment.parsed_options

    def tick(self) -> tuple[int, float]:
        peak = self._options.num_users or 1
        # The count holds for a second, so it is the one for that second's middle.
        progress = (perf_counter() - self.start_time + 0.5) / duration_of(self._options)
        return max(ceil(peak * level(self._options.shape, progress) - 1e-9), 1), peak


class LoadMaster:
    """Runs each test from Locust's events, and forwards reports to Prometheus and `--parent-fd`."""

    def __init__(self, workload: GeneratorWorkload, environment: Any) -> None:
        self._workload = workload
        self._environment = environment
        self._runner = environment.runner
        self._options = options = environment.parsed_options
        self._metrics = LoadMetrics(workload)
        self._unfinished: set[str] = set()
        self._configs: list[GeneratorConfig] = []
        self._began = 0.0
        self._is_stopping = False
        self._parent = None

        duration_of(options)  # a shape without a duration stops Locust at the start
        if options.shape != "steady" and not options.rate:
            environment.shape_class = UserShape(environment)
        port = options.metrics_port
        if port is not None:
            port = self._metrics.serve(options.metrics_host, port)
        if options.parent_fd is not None:
            self._parent = socket.socket(fileno=options.parent_fd)
            self._send_to_parent(b"%d" % port)
        self._runner.register_message(REPORT, self._on_report)
        environment.events.test_start.add_listener(self._begin)
        environment.events.worker_connect.add_listener(self._configure_late_worker)
        environment.events.test_stopping.add_listener(self._wind_down)

    def _live_workers(self) -> list[str]:
        if not isinstance(self._runner, MasterRunner):
            return ["local"]
        return [each.id for each in self._runner.clients.all if each.state != STATE_MISSING]

    def _configure(self, worker: str, config: GeneratorConfig) -> None:
        self._configs.append(config)
        self._unfinished.add(worker)
        self._runner.send_message(CONFIGURE, asdict(config), worker)

    def _configure_late_worker(self, client_id: str) -> None:
        """Let a new worker take over users. A rate stays divided among the first workers."""
        if self._unfinished and not self._is_stopping and not (first := self._configs[0]).rate:
            left_s = max(first.duration_s - (monotonic() - self._began), 0.001)
            self._configure(client_id, replace(first, worker=len(self._configs), duration_s=left_s))

    def _begin(self, **_: object) -> None:
        options, workers = self._options, self._live_workers()
        self._configs, self._unfinished = [], set()
        self._began, self._is_stopping = monotonic(), False
        if self._parent:  # no sooner: Locust would begin the test even after `quit`
            gevent.spawn_later(_BEGUN_AFTER_S, self._quit_with_parent, self._parent)
        try:
            urls, rate = shards_of(self._environment.host), rate_of(options)
            workload_options = workload_options_of(self._workload, options)
            test = urls, workload_options, options.shape, rate, duration_of(options)
        except SweepfarmError as error:
            logger.error("%s", error)
            self._environment.process_exit_code = int(error.exit_code)
            gevent.spawn(self._end_when_finished)
            return
        for index, worker in enumerate(workers):
            self._configure(
                worker, GeneratorConfig(*test, options.reply_timeout, index, len(workers))
            )
        self._metrics.test_labels = {
            **self._workload.labels(workload_options),
            "shape": options.shape,
            "model": "open" if rate else "closed",
            "users": "" if rate else str(options.num_users or 1),
            "rate": f"{rate:g}" if rate else "",
        }
        gevent.spawn(self._end_when_finished)

    def _on_report(self, msg: Any, **_: object) -> None:
        report = decode_report(msg.data)
        self._metrics.add(report)
        self._send_to_parent(msg.data)
        if report.stats.unsent:  # Locust's own statistics have no place for them
            logger.warning("%d requests could not be sent; add workers", report.stats.unsent)
            self._environment.process_exit_code = int(ExitCode.INVALID_RUN)
        if report.is_last:
            self._unfinished.discard(msg.node_id)

    def _await_last_reports(self) -> None:
        while self._unfinished.intersection(self._live_workers()):
            gevent.sleep(0.1)
        self._metrics.end_test()

    def _wind_down(self, **_: object) -> None:
        """Stop the generators and await them, or Locust would cut off the requests in flight."""
        self._is_stopping = True
        self._runner.send_message(WIND_DOWN)
        self._await_last_reports()  # Locust itself gives its workers only half a second

    def _end_when_finished(self) -> None:
        gevent.sleep(_BEGUN_AFTER_S)
        self._await_last_reports()
        if not self._is_stopping:
            (self._runner.quit if self._options.headless else self._runner.stop)()

    def _send_to_parent(self, line: bytes) -> None:
        if self._parent:
            with suppress(OSError):
                self._parent.sendall(line + b"\n")

    def _quit_with_parent(self, parent: socket.socket) -> None:
        with suppress(OSError):
            parent.recv(1)
        self._runner.quit()
