"""The master's side of a test: configures the generators, gathers their reports, and ends it.

Without workers, the one Locust process is both the master and its only generator.
"""

import logging
import socket
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from math import ceil
from time import monotonic, perf_counter, time
from typing import Any

import gevent
import msgspec
from flask import request
from gevent.pool import Group
from locust import LoadTestShape
from locust.runners import STATE_MISSING, MasterRunner
from locust.stats import StatsError

from sweep_core.errors import ExitCode, SweepfarmError
from sweep_core.http import HttpAccess
from sweep_loadtest.engine.adjustment import Adjustment
from sweep_loadtest.engine.connection import KeepAliveConnection
from sweep_loadtest.engine.generator import GeneratorConfig
from sweep_loadtest.engine.metrics import LoadMetrics
from sweep_loadtest.engine.options import (
    access_of,
    arrival_seed_of,
    check_form,
    duration_of,
    parse_rate,
    shards_of,
    timeouts_of,
    workload_options_of,
)
from sweep_loadtest.engine.shapes import level
from sweep_loadtest.engine.stats import decode_report
from sweep_loadtest.engine.workload import GeneratorWorkload, ServerUnderTest, may_pass

CONFIGURE, WIND_DOWN, REPORT = "sweepfarm_configure", "sweepfarm_wind_down", "sweepfarm_report"
RESUME, ADJUST = "sweepfarm_resume", "sweepfarm_adjust"

# Locust must have begun the test that it is asked to stop.
_BEGUN_AFTER_S = 0.1
_PROBE_TIMEOUT_S = 5
_PROBE_PAUSES_S = 0, 0.02, 0.1, 0.2, 0.5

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
        users = max(ceil(peak * level(self._options.shape, progress) - 1e-9), 1)
        return users, max(peak, self.runner.user_count if self.runner else 0)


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
        self._parent_urls: list[str] = []
        self._access = access_of(options)
        self._form_in_force: object = None

        duration_of(options)  # a shape without a duration stops Locust at the start
        if options.shape != "steady" and not options.rate:
            environment.shape_class = UserShape(environment)
        port = options.metrics_port
        if port is not None:
            port = self._metrics.serve(options.metrics_host, port)
        if options.parent_fd is not None:
            self._parent = socket.socket(fileno=options.parent_fd)
            # Header values are secrets, so they come this way and not on the command line.
            with self._parent.makefile("rb") as lines:
                self._parent_urls, self._access = msgspec.json.decode(
                    lines.readline(), type=tuple[list[str], HttpAccess]
                )
            self._send_to_parent(b"%d" % port)
        else:
            environment.events.worker_connect.add_listener(self._configure_late_worker)
        if environment.web_ui:
            environment.web_ui.app.before_request(self._refuse_a_bad_form)
        self._runner.register_message(REPORT, self._on_report)
        environment.events.test_start.add_listener(self._begin)
        environment.events.test_stopping.add_listener(self._wind_down)

    def _refuse_a_bad_form(self) -> dict[str, object] | None:
        try:
            if request.endpoint == "locust.swarm":
                check_form(self._workload, request.form)
        except SweepfarmError as error:
            return {"success": False, "message": str(error), "host": self._environment.host}
        return None

    def _form(self) -> object:
        """The values that the web form can change in mid-test, besides the number of users."""
        options = self._options
        return self._environment.host, options.rate, workload_options_of(self._workload, options)

    def _live_workers(self) -> list[str]:
        if not isinstance(self._runner, MasterRunner):
            return ["local"]
        return [each.id for each in self._runner.clients.all if each.state != STATE_MISSING]

    def _configure(self, worker: str, config: GeneratorConfig) -> None:
        self._configs.append(config)
        self._unfinished.add(worker)
        self._runner.send_message(CONFIGURE, msgspec.to_builtins(config), worker)

    def _configure_late_worker(self, client_id: str) -> None:
        """Let a new worker take over users. A rate stays divided among the first workers."""
        if self._unfinished and not self._is_stopping and not (first := self._configs[0]).rate:
            left_s = max(first.duration_s - (monotonic() - self._began), 0.001)
            self._configure(client_id, replace(first, worker=len(self._configs), duration_s=left_s))

    def _begin(self, **_: object) -> None:
        self._is_stopping = False
        self._configure_workers()
        if self._parent:  # no sooner: Locust would begin the test even after `quit`
            gevent.spawn_later(_BEGUN_AFTER_S, self._follow_parent, self._parent)
        gevent.spawn(self._supervise)

    def _probe(self, url: str) -> ServerUnderTest:
        server = ServerUnderTest(url, self._access)
        return replace(server, facts=self._workload.probe(server, partial(_fetch, server)))

    def _configure_workers(self) -> None:
        options, self._form_in_force = self._options, self._form()
        self._configs, self._unfinished = [], set()
        try:
            rate = parse_rate(options.rate or 0)
            workload_options = workload_options_of(self._workload, options)
            urls = self._parent_urls or shards_of(self._environment.host)
            servers = Group().map(self._probe, urls)
            test = servers, workload_options, options.shape, rate, duration_of(options)
        except SweepfarmError as error:
            logger.error("%s", error)
            self._environment.process_exit_code = int(error.exit_code)
            return
        self._began, workers = monotonic(), [] if self._is_stopping else self._live_workers()
        timing = arrival_seed_of(options), timeouts_of(options)
        for index, worker in enumerate(workers):
            self._configure(worker, GeneratorConfig(*test, *timing, index, len(workers)))
        self._metrics.test_labels = {
            **self._workload.labels(workload_options),
            "shape": options.shape,
            "model": "open" if rate else "closed",
            "users": "" if rate else str(options.num_users or 1),
            "rate": f"{rate:g}" if rate else "",
        }

    def _on_report(self, msg: Any, **_: object) -> None:
        report = decode_report(msg.data)
        self._metrics.add(report)
        self._send_to_parent(msg.data)
        for cause, count in report.stats.unsent_causes.items():
            logger.warning("%d requests could not be sent: %s", count, cause)
            _log_unsent(self._runner.stats, str(cause), count)
            self._environment.process_exit_code = int(ExitCode.INVALID_RUN)
        if report.is_last:
            self._unfinished.discard(msg.node_id)

    def _is_sending(self) -> bool:
        return not self._unfinished.isdisjoint(self._live_workers())

    def _await_last_reports(self) -> None:
        while self._is_sending():
            gevent.sleep(0.1)
        self._metrics.end_test()

    def _wind_down(self, **_: object) -> None:
        """Stop the generators and await them, or Locust would cut off the requests in flight."""
        self._is_stopping = True
        self._runner.send_message(WIND_DOWN)
        self._await_last_reports()  # Locust itself gives its workers only half a second

    def _supervise(self) -> None:
        """Apply edits from the web form while the test lasts, and then end it."""
        gevent.sleep(_BEGUN_AFTER_S)
        while self._is_sending() and not self._is_stopping:
            if self._form() != self._form_in_force:
                self._runner.send_message(WIND_DOWN)
                self._await_last_reports()
                if not self._is_stopping:
                    self._configure_workers()
                    self._runner.send_message(RESUME)
            gevent.sleep(0.1)
        self._await_last_reports()
        if not self._is_stopping:
            (self._runner.quit if self._options.headless else self._runner.stop)()

    def _send_to_parent(self, line: bytes) -> None:
        if self._parent:
            with suppress(OSError):
                self._parent.sendall(line + b"\n")

    def _follow_parent(self, parent: socket.socket) -> None:
        """Make each adjustment that the parent sends, and quit when it closes its end."""
        with suppress(OSError), parent.makefile("rb") as lines:
            for line in lines:
                if not self._is_stopping:
                    self._adjust(msgspec.json.decode(line, type=Adjustment))
        self._runner.quit()

    def _adjust(self, adjustment: Adjustment) -> None:
        self._runner.send_message(ADJUST, msgspec.to_builtins(adjustment))
        users, options = adjustment.users, self._options
        if users and users != options.num_users:
            at_once, options.num_users = max(users, options.num_users), users
            if options.shape == "steady":  # any other reads the options every second
                self._runner.start(users, at_once)


def _fetch(server: ServerUnderTest, data: bytes) -> bytes | None:
    """The body of a 200. A failure that may pass is tried again, a few times."""
    with closing(KeepAliveConnection(server.url, server.access, _PROBE_TIMEOUT_S)) as connection:
        for pause_s in _PROBE_PAUSES_S:
            gevent.sleep(min(max(pause_s, connection.retry_at - monotonic()), _PROBE_TIMEOUT_S))
            with suppress(OSError):
                if (status := connection.exchange(data)) == HTTPStatus.OK:
                    return connection.body
                if not may_pass(status):
                    break
    return None


def _log_unsent(stats: Any, cause: str, count: int) -> None:
    """Show unsent requests as failures in Locust's statistics. One at a time would take seconds."""
    row = "", "(unsent)"
    stats.log_request(*row, None, 0)
    stats.log_error(*row, cause)
    stats.errors[StatsError.create_key(*row, cause)].occurrences += count - 1
    for entry in (stats.total, stats.get(*reversed(row))):
        entry.num_requests += count - 1
        entry.num_none_requests += count - 1
        entry.num_failures += count - 1
        entry.num_fail_per_sec[int(time())] += count - 1
