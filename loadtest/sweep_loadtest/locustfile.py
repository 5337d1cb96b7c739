"""Locust's view of the load test: its user, and the hooks that tie a generator to each process."""

import os
import sys
from typing import Any

from gevent.event import Event
from locust import User, events, task
from locust.runners import MasterRunner, WorkerRunner

from sweep_core.errors import ExitCode, InputError
from sweep_core.wire import Endpoint
from sweep_loadtest.arguments import DEFAULT_HOST, add_arguments
from sweep_loadtest.conductor import BRIEF, REPORT, WIND_DOWN, Conductor
from sweep_loadtest.generator import Brief, Generator
from sweep_loadtest.tally import Outcome, encode_report


class Player(User):
    """Plays boards one request at a time. With `--rate` the schedule plays, and users idle."""

    host = DEFAULT_HOST
    generator: Generator | None = None

    @task
    def play(self) -> None:
        # Locust stops a user by killing this greenlet. The playing has one of its own, so that
        # a request in flight still ends and is counted, and the board is checked in.
        leave = Player.generator.add_user() if Player.generator else Event()
        try:
            leave.wait()
        finally:
            leave.set()


def _take_brief(environment: Any, msg: Any) -> None:
    # `sweepfarm load` reads our reports, and would pay for Locust's statistics in vain.
    is_on_its_own = environment.parsed_options.parent_fd is None
    Player.generator = Generator(
        Brief(**msg.data),
        lambda report: environment.runner.send_message(REPORT, encode_report(report)),
        _tell_locust if is_on_its_own else None,
    )


def _start(**_: object) -> None:
    if Player.generator:
        Player.generator.start()


def _wind_down(**_: object) -> None:
    if Player.generator:
        Player.generator.stop()


def _tell_locust(
    endpoint: Endpoint, outcome: Outcome, seconds: float, size: int, cause: str
) -> None:
    is_row_of_its_own = outcome in (Outcome.UNAVAILABLE, Outcome.REFUSED)
    events.request.fire(
        request_type=endpoint.method,
        name=f"{endpoint.path} ({outcome})" if is_row_of_its_own else endpoint.path,
        response_time=seconds * 1000,
        response_length=size,
        exception=cause or None,
    )


def _set_up(environment: Any, runner: Any, **_: object) -> None:
    if isinstance(runner, WorkerRunner):
        events.test_stopping.add_listener(_wind_down)
        if (inherited := environment.parsed_options.parent_fd) is not None:
            os.close(inherited)  # the parent must see it close when the master ends
    else:
        try:
            Conductor(environment)
        except (InputError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(ExitCode.BAD_INPUT)
    if not isinstance(runner, MasterRunner):
        runner.register_message(BRIEF, _take_brief)
        runner.register_message(WIND_DOWN, _wind_down, concurrent=True)
        # A test of an exact length spends none of it on starting its users.
        has_window = environment.parsed_options.window is not None
        (events.spawning_complete if has_window else events.test_start).add_listener(_start)


events.init_command_line_parser.add_listener(add_arguments)
events.init.add_listener(_set_up)
