"""The master of Locust by itself, whose tests come from its command line and its web form."""

import logging
from dataclasses import replace
from time import monotonic, time
from typing import Any

from flask import request
from locust.stats import StatsError

from sweep_core.errors import ExitCode, SweepfarmError
from sweep_loadtest.engine.config import LoadTest
from sweep_loadtest.engine.master import LoadMaster, Message, UserShape
from sweep_loadtest.engine.options import (
    access_of,
    check_form,
    duration_of,
    load_test_of,
    workload_options_of,
)
from sweep_loadtest.engine.shapes import SHAPES
from sweep_loadtest.engine.stats import GeneratorReport
from sweep_loadtest.engine.workload import GeneratorWorkload

logger = logging.getLogger(__name__)


class StandaloneMaster(LoadMaster):
    def __init__(self, workload: GeneratorWorkload, environment: Any) -> None:
        super().__init__(workload, environment)
        options = self._options
        self._access = access_of(options)
        self._form_in_force: object = None
        duration_s = duration_of(options)  # a shape without one stops Locust at the start
        if options.shape != "steady" and not options.rate:
            environment.shape_class = UserShape(environment, SHAPES[options.shape], duration_s)
        if options.metrics_port is not None:
            self._metrics.serve(options.metrics_host, options.metrics_port)
        environment.events.worker_connect.add_listener(self._configure_late_worker)
        if environment.web_ui:
            environment.web_ui.app.before_request(self._refuse_a_bad_form)

    def _test(self) -> LoadTest | None:
        self._form_in_force = self._form()
        try:
            return load_test_of(self._workload, self._options, self._environment.host, self._access)
        except SweepfarmError as error:
            logger.error("%s", error)
            self._environment.process_exit_code = int(error.exit_code)
            return None

    def _forward(self, report: GeneratorReport, encoded: bytes) -> None:
        for cause, count in report.stats.unsent_causes.items():
            logger.warning("%d requests could not be sent: %s", count, cause)
            _log_unsent(self._runner.stats, str(cause), count)
            self._environment.process_exit_code = int(ExitCode.INVALID_RUN)

    def _follow_edits(self) -> None:
        if self._form() != self._form_in_force:
            self._stop_generators()
            if not self._is_stopping:
                self._configure_workers()
                self._runner.send_message(Message.RESUME)

    def _form(self) -> object:
        """The values that the web form can change in mid-test, besides the number of users."""
        options = self._options
        return self._environment.host, options.rate, workload_options_of(self._workload, options)

    def _refuse_a_bad_form(self) -> dict[str, object] | None:
        try:
            if request.endpoint == "locust.swarm":
                check_form(self._workload, request.form)
        except SweepfarmError as error:
            return {"success": False, "message": str(error), "host": self._environment.host}
        return None

    def _configure_late_worker(self, client_id: str) -> None:
        """Let a new worker take over users. A rate stays divided among the first workers."""
        if self._unfinished and not (self._is_stopping or (first := self._configs[0]).test.rate):
            left_s = first.test.duration_s - (monotonic() - (self._began or monotonic()))
            test = replace(first.test, duration_s=max(left_s, 0.001))
            self._configure(client_id, replace(first, test=test, worker=len(self._configs)))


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
