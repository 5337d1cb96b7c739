"""The engine's Locust user, and the event hooks that start a master or generator in a process."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import msgspec
from gevent.event import Event
from locust import User, events, task
from locust.runners import LocalRunner, WorkerRunner

from sweep_core.errors import ExitCode, InputError
from sweep_core.file_limit import raise_file_limit, reserve_descriptors
from sweep_core.stats.requests import Outcome
from sweep_loadtest.engine.config import Adjustment, GeneratorConfig
from sweep_loadtest.engine.executor import Executor
from sweep_loadtest.engine.generator import LoadGenerator
from sweep_loadtest.engine.master import Message, encode_report
from sweep_loadtest.engine.options import DEFAULT_HOST, add_options
from sweep_loadtest.engine.recorder import Listener, Recorder
from sweep_loadtest.engine.request_executor import MAX_CONNECTIONS, RequestExecutor
from sweep_loadtest.engine.standalone import StandaloneMaster
from sweep_loadtest.engine.workload import GeneratorWorkload, RequestWorkload

# Makes a process's executor, given Locust's environment.
NewExecutor = Callable[[Any, GeneratorConfig, Recorder], Executor]


class LoadUser(User):
    """Sends one request at a time. With `--rate` the pacer sends them, and users idle."""

    host = DEFAULT_HOST
    executor: RequestExecutor | None = None
    leave_events: ClassVar[set[Event]] = set()

    @task
    def send_requests(self) -> None:
        # Locust stops a user by killing this greenlet. The sending has one of its own, so that
        # a request in flight still ends and is counted, and the clean-up still runs.
        leave = LoadUser.executor.add_user() if LoadUser.executor else Event()
        self.leave_events.add(leave)
        try:
            leave.wait()
        finally:
            self.leave_events.discard(leave)
            leave.set()


def install(workload: RequestWorkload) -> None:
    """Make Locust by itself send `workload`. Call it from a locustfile that imports `LoadUser`."""

    def set_up(environment: Any, runner: Any, **_: object) -> None:
        if not isinstance(runner, WorkerRunner):
            try:
                StandaloneMaster(workload, environment)
            except (InputError, OSError) as error:
                print(f"Error: {error}", file=sys.stderr)
                sys.exit(ExitCode.BAD_INPUT)

    def set_up_generator(runner: Any) -> None:
        listener = partial(_fire_request_event, workload)
        hooks = GeneratorHooks(workload, runner, requests_of(workload), listener)
        events.test_start.add_listener(hooks.start)

    events.init_command_line_parser.add_listener(partial(add_options, workload))
    events.init.add_listener(set_up)
    when_a_process_sends(set_up_generator)


def when_a_process_sends(set_up: Callable[[Any], None]) -> None:
    """Call `set_up` with the runner of each process that sends, before any order can reach it."""
    usual_connect: Any = WorkerRunner.connect_to_master

    # Locust's `init` comes after a worker has said that it is ready, and the master may not wait.
    def connect_to_master(runner: WorkerRunner) -> None:
        if Message.CONFIGURE not in runner.custom_messages:  # it calls itself to try again
            set_up(runner)
        usual_connect(runner)

    def on_init(runner: Any, **_: object) -> None:
        if isinstance(runner, LocalRunner):
            set_up(runner)

    WorkerRunner.connect_to_master = connect_to_master  # type: ignore[method-assign]
    events.init.add_listener(on_init)


def requests_of(workload: RequestWorkload) -> NewExecutor:
    def new_executor(_: Any, config: GeneratorConfig, recorder: Recorder) -> Executor:
        LoadUser.executor = RequestExecutor(workload, config, recorder)
        return LoadUser.executor

    return new_executor


class GeneratorHooks:
    """Makes a generator for each test of a process that sends, and gives it the master's orders."""

    def __init__(
        self,
        workload: GeneratorWorkload,
        runner: Any,
        new_executor: NewExecutor,
        listener: Listener | None = None,
    ) -> None:
        self._workload, self._new_executor, self._listener = workload, new_executor, listener
        self._send = runner.send_message
        self._generator: LoadGenerator | None = None
        raise_file_limit()
        reserve_descriptors(MAX_CONNECTIONS)
        register = runner.register_message
        register(Message.CONFIGURE, self._configure)
        register(Message.BEGIN, self._begin)
        register(Message.RESUME, self._resume)
        register(Message.ADJUST, self._adjust, concurrent=True)
        register(Message.WIND_DOWN, self._wind_down, concurrent=True)
        if isinstance(runner, WorkerRunner):
            events.test_stopping.add_listener(self._wind_down)

    def start(self, **_: object) -> None:
        if self._generator:
            self._generator.start()

    def start_if_own_shape(self, **_: object) -> None:
        """Start if the test follows a locustfile's own shape, whose first ramp is part of it."""
        if self._generator and self._generator.executor.config.test.has_own_shape:
            self.start()

    def _configure(self, environment: Any, msg: Any) -> None:
        config = msgspec.convert(msg.data, GeneratorConfig)
        recorder = Recorder(self._listener, self._workload.are_replies_alike)
        self._generator = LoadGenerator(
            self._new_executor(environment, config, recorder),
            lambda: self._send(Message.READY),
            lambda report: self._send(Message.REPORT, encode_report(report)),
        )

    def _begin(self, msg: Any, **_: object) -> None:
        if self._generator:
            self._generator.begin(msg.data)

    def _resume(self, **_: object) -> None:
        """Start an edited test. Each user's task ends, and joins the new one as it runs again."""
        for leave in list(LoadUser.leave_events):
            leave.set()
        self.start()

    def _adjust(self, msg: Any, **_: object) -> None:
        if self._generator:
            self._generator.adjust(msgspec.convert(msg.data, Adjustment))

    def _wind_down(self, **_: object) -> None:
        if self._generator:
            self._generator.stop()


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
