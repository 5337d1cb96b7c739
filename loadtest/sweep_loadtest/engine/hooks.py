"""The engine's Locust user, and the event hooks that start a master or generator in a process."""

import os
import sys
from functools import partial
from typing import Any, ClassVar

import msgspec
from gevent.event import Event
from locust import User, events, task
from locust.runners import MasterRunner, WorkerRunner

from sweep_core.errors import ExitCode, InputError
from sweep_core.stats.requests import Outcome
from sweep_loadtest.engine.adjustment import Adjustment
from sweep_loadtest.engine.generator import GeneratorConfig, LoadGenerator
from sweep_loadtest.engine.master import ADJUST, CONFIGURE, REPORT, RESUME, WIND_DOWN, LoadMaster
from sweep_loadtest.engine.options import DEFAULT_HOST, add_options
from sweep_loadtest.engine.stats import encode_report
from sweep_loadtest.engine.workload import GeneratorWorkload


class LoadUser(User):
    """Sends one request at a time. With `--rate` the pacer sends them, and users idle."""

    host = DEFAULT_HOST
    generator: LoadGenerator | None = None
    leave_events: ClassVar[set[Event]] = set()

    @task
    def send_requests(self) -> None:
        # Locust stops a user by killing this greenlet. The sending has one of its own, so that
        # a request in flight still ends and is counted, and the clean-up still runs.
        leave = LoadUser.generator.add_user() if LoadUser.generator else Event()
        self.leave_events.add(leave)
        try:
            leave.wait()
        finally:
            self.leave_events.discard(leave)
            leave.set()


def install(workload: GeneratorWorkload) -> None:
    """Make Locust send `workload`. Call it once, from a locustfile that imports `LoadUser`."""
    events.init_command_line_parser.add_listener(partial(add_options, workload))
    events.init.add_listener(partial(_set_up, workload))


def _set_up(workload: GeneratorWorkload, environment: Any, runner: Any, **_: object) -> None:
    if isinstance(runner, WorkerRunner):
        events.test_stopping.add_listener(_wind_down)
        if (inherited := environment.parsed_options.parent_fd) is not None:
            os.close(inherited)  # the parent must see it close when the master ends
    else:
        try:
            LoadMaster(workload, environment)
        except (InputError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(ExitCode.BAD_INPUT)
    if not isinstance(runner, MasterRunner):
        runner.register_message(CONFIGURE, partial(_configure, workload))
        runner.register_message(RESUME, _resume)
        runner.register_message(ADJUST, _adjust, concurrent=True)
        runner.register_message(WIND_DOWN, _wind_down, concurrent=True)
        # A test of an exact length spends none of it on starting its users.
        has_window = environment.parsed_options.window is not None
        (events.spawning_complete if has_window else events.test_start).add_listener(_start)


def _configure(workload: GeneratorWorkload, environment: Any, msg: Any) -> None:
    # `sweepfarm load` reads our reports, and would pay for Locust's statistics in vain.
    is_standalone = environment.parsed_options.parent_fd is None
    LoadUser.generator = LoadGenerator(
        workload,
        msgspec.convert(msg.data, GeneratorConfig),
        lambda report: environment.runner.send_message(REPORT, encode_report(report)),
        partial(_fire_request_event, workload) if is_standalone else None,
    )


def _start(**_: object) -> None:
    if LoadUser.generator:
        LoadUser.generator.start()


def _resume(**_: object) -> None:
    """Start an edited test. Each user's task ends, and joins the new generator as it runs again."""
    for leave in list(LoadUser.leave_events):
        leave.set()
    _start()


def _adjust(msg: Any, **_: object) -> None:
    if LoadUser.generator:
        LoadUser.generator.adjust(msgspec.convert(msg.data, Adjustment))


def _wind_down(**_: object) -> None:
    if LoadUser.generator:
        LoadUser.generator.stop()


def _fire_request_event(
    workload: GeneratorWorkload, name: str, outcome: Outcome, seconds: float, size: int, cause: str
) -> None:
    method, path = workload.describe(name)
    has_own_row = outcome in (Outcome.UNAVAILABLE, Outcome.REFUSED)
    events.request.fire(
        request_type=method,
        name=f"{path} ({outcome})" if has_own_row else path,
        response_time=seconds * 1000,
        response_length=size,
        exception=cause or None,
    )
