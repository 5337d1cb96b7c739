"""Measures a locustfile's users from Locust's events. In an open model it also paces them.

Locust has no hook around a user's life or between its tasks, so this wraps a few methods of `User`
and `TaskSet` in its process.
"""

import logging
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from random import Random
from time import monotonic
from traceback import walk_stack
from typing import Any

import gevent
from gevent import getcurrent
from gevent.pool import Group
from locust import TaskSet, User
from locust.exception import InterruptTaskSet

from sweep_core.durations import MAX_DURATION_S
from sweep_core.file_limit import max_connections
from sweep_core.stats.requests import Outcome, add_cause
from sweep_loadtest.engine.config import GeneratorConfig
from sweep_loadtest.engine.executor import Executor
from sweep_loadtest.engine.names import RequestNames
from sweep_loadtest.engine.recorder import UNTOLD, Recorder
from sweep_loadtest.engine.stats import OWN_LIMITS, UnsentCause
from sweep_loadtest.workloads.locustfile.clients import (
    ClientDefaults,
    cause_of,
    described,
    root_cause,
)
from sweep_loadtest.workloads.locustfile.user_pool import START_AHEAD_S, UserPool

MAX_PACED_USERS = 10_000
_POLL_S = 0.02
_OK, _FAILED = Outcome.OK, Outcome.FAILED

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _UserState:
    """A running user.

    Attributes:
        pool: Where it gets its tasks; None if it keeps its own pace.
        due: When its task was due, until the task's first request has ended. It began `late_s`
            after that.
        has_a_turn: Whether it has taken an arrival, and not yet begun a task with it.
        is_settled: Whether it is known to have no measured request in flight, nor any to come.
    """

    pool: UserPool | None = None
    due: float | None = None
    late_s: float = 0
    is_starting: bool = False
    has_a_turn: bool = False
    is_settled: bool = False


class TaskExecutor(Executor):
    """Locust starts the users of a closed model. An open model's come from a pool for each class.

    There each arrival starts one task, and no user pauses. Classes with a `fixed_count` are
    Locust's in either model, and keep their own pauses.
    """

    def __init__(self, environment: Any, config: GeneratorConfig, recorder: Recorder) -> None:
        super().__init__(config, recorder)
        self._environment, test = environment, config.test
        self._names = RequestNames(test.workload_options["watched"])
        self._client_defaults = ClientDefaults(test)
        self._detector = recorder.detectors[test.workload_options["host"]]
        self._states: dict[gevent.Greenlet, _UserState] = {}
        self._paced, self._paced_count = Group(), 0
        self._most_paced = min(max_connections(), MAX_PACED_USERS)
        self._stopped_by: gevent.Greenlet | None = None
        self._pools: list[UserPool] = []
        self._weights: list[float] = []
        for each in environment.user_classes if test.rate else ():
            if each.weight > 0 and not each.fixed_count:
                self._pools.append(UserPool(0, partial(self._start_user, each)))
                self._weights.append(each.weight)
        choices = Random(f"{test.arrival_seed}/{config.worker}").choices
        self._choose = partial(choices, self._pools, cum_weights=list(accumulate(self._weights)))
        self.adjust(config)
        environment.events.request.add_listener(self._on_request)
        environment.events.user_error.add_listener(self._on_user_error)
        self._wrap_users()
        if test.rate:
            self._wrap_tasks()

    @property
    def users(self) -> int:
        return len(self._states)

    def adjust(self, config: GeneratorConfig) -> None:
        super().adjust(config)
        for pool, weight in zip(self._pools, self._weights, strict=True):
            pool.rate = config.test.rate / config.workers * weight / sum(self._weights)

    def prepare(self) -> None:
        began = monotonic()
        for pool in self._pools:
            pool.rate, rate = 0, pool.rate  # so that it starts one user, to time it
            pool.top_up()
            self._await_started(pool, began)
            pool.rate, pool.start_s = rate, monotonic() - began
            pool.top_up(START_AHEAD_S)
            self._await_started(pool, monotonic())
            began = monotonic()

    def dispatch(self, due: float) -> None:
        if due >= self.recorder.opens:
            self.recorder.send_delays.append(monotonic() - due)
        self._choose()[0].dispatch(due)

    def stop(self) -> None:
        super().stop()
        self._stopped_by = getcurrent()  # a task may end the test, and then waits for us

    def finish(self) -> None:
        timeouts = self.config.test.timeouts
        deadline = monotonic() + timeouts.reply_s + 1
        while (unsettled := self._unsettled()) or any(pool.waiting for pool in self._pools):
            if monotonic() > deadline or not self._states:
                break
            gevent.sleep(_POLL_S)
        if unsettled:
            cause = f"no end within {timeouts.reply_s:g} s after the test"
            add_cause(self.recorder.stats.task_errors, cause, unsettled)
        for pool in self._pools:
            while pool.waiting:
                self.recorder.note_unsent(UnsentCause.USERS, pool.waiting.popleft())
        self._environment.stop_timeout = 0  # no task that is still running matters now
        leaving = [each for each in self._paced if each is not self._stopped_by]
        for each in leaving:
            each.kill(block=False)
        gevent.joinall(leaving, timeouts.housekeeping_s)

    def _wrap_users(self) -> None:
        usual_run: Any = User.run
        usual_wait: Any = TaskSet.wait
        states = self._states

        def run(user: User) -> None:
            state = states.setdefault(getcurrent(), _UserState())
            try:
                self._client_defaults.apply_to(user)
                if not state.pool:
                    self.has_begun.wait()
                usual_run(user)
            finally:
                self._note_started(states.pop(getcurrent()))

        def wait(tasks: TaskSet) -> None:
            if (state := states.get(getcurrent())) and state.pool:
                self._await_task(state)
                return
            usual_wait(tasks)
            if monotonic() >= self.recorder.closes:
                gevent.sleep(MAX_DURATION_S)  # until Locust stops it

        User.run = run  # type: ignore[method-assign,misc]
        TaskSet.wait = wait  # type: ignore[method-assign]

    def _wrap_tasks(self) -> None:
        """Make a task await its turn even where Locust skips the pause, as after `interrupt`."""
        usual: Any = TaskSet.execute_next_task

        def execute_next_task(tasks: TaskSet) -> None:
            state, task = self._states.get(getcurrent()), tasks._task_queue[0]
            if not (state and state.pool) or (isinstance(task, type) and issubclass(task, TaskSet)):
                usual(tasks)
                return
            if not state.has_a_turn:
                self._await_task(state)
            state.has_a_turn = False
            try:
                usual(tasks)
            except InterruptTaskSet:
                state.has_a_turn = state.due is not None  # if it only left its set of tasks
                raise

        TaskSet.execute_next_task = execute_next_task  # type: ignore[method-assign]

    def _start_user(self, user_class: type[User], pool: UserPool) -> bool:
        if has_room := self._paced_count < self._most_paced:
            self._paced_count += 1
            gevent.spawn(self._make_user, user_class, _UserState(pool, is_starting=True))
        return has_room

    def _make_user(self, user_class: type[User], state: _UserState) -> None:
        try:
            user = user_class(self._environment)
        except Exception as error:
            logger.exception("cannot make a user of %s", user_class.__name__)
            self._on_user_error(None, error)
            self._note_started(state)
            self._on_paced_end(None)
            return
        own_start = user.on_start

        def on_start() -> None:
            own_start()
            self._note_started(state)
            self._await_task(state)

        user.on_start = on_start  # type: ignore[method-assign]
        running = user.start(self._paced)
        running.rawlink(self._on_paced_end)
        self._states[running] = state

    def _on_paced_end(self, _: object) -> None:
        self._paced_count -= 1

    def _note_started(self, state: _UserState) -> None:
        if state.pool and state.is_starting:
            state.pool.starting, state.is_starting = state.pool.starting - 1, False

    def _await_started(self, pool: UserPool, since: float) -> None:
        deadline = since + self.config.test.timeouts.housekeeping_s
        while pool.starting and monotonic() < deadline and not self.is_stopped.is_set():
            gevent.sleep(0.001)

    def _await_task(self, state: _UserState) -> None:
        assert state.pool
        state.is_settled = True
        state.due = due = state.pool.next_task()
        state.late_s, state.has_a_turn, state.is_settled = monotonic() - due, True, False
        self.recorder.stats.tasks += due >= self.recorder.opens

    def _unsettled(self) -> int:
        """Count the users that may yet report a measured request."""
        for running, state in self._states.items():
            if not state.is_settled and (running is self._stopped_by or _is_asleep(running)):
                state.is_settled = True
        return sum(not state.is_settled for state in self._states.values())

    def _on_request(
        self,
        request_type: object,
        name: object,
        response_time: float | None,
        exception: object = None,
        response: object = None,
        **_: object,
    ) -> None:
        now, recorder, state = monotonic(), self.recorder, self._states.get(getcurrent())
        due = began = sent = now - (response_time or 0) / 1000
        if state:
            state.is_settled |= now >= recorder.closes
            if state.due is not None:
                due, began, state.due = state.due, sent - state.late_s, None
        if not recorder.opens <= due < recorder.closes or (response_time is None and not exception):
            recorder.stats.housekeeping += 1
            return
        name = self._names.of(request_type, name)
        if exception:
            if own_limit := OWN_LIMITS.get(getattr(root_cause(exception), "errno", None)):
                recorder.note_unsent(own_limit, due)
                return
            recorder.note_failure(name, cause_of(exception, response))
            recorder.note_lost_time(_FAILED, sent, now)
        recorder.stats.sent += 1
        outcome = _FAILED if exception else _OK
        recorder.record(name, outcome, began, sent, now, UNTOLD, self._detector, not exception)

    def _on_user_error(self, user_instance: object, exception: Exception, **_: object) -> None:
        recorder, is_in_a_task = self.recorder, isinstance(user_instance, TaskSet)
        # An error anywhere else ends its user, so it matters even in the warm-up.
        if not is_in_a_task or recorder.opens <= monotonic() < recorder.closes:
            add_cause(recorder.stats.task_errors, described(exception))


def _is_asleep(user: gevent.Greenlet) -> bool:
    """Whether a user is in a pause, Locust's or its own, and so awaits no reply."""
    frames = walk_stack(user.gr_frame) if user.gr_frame else ()
    return any(frame.f_code is gevent.sleep.__code__ for frame, _ in frames)
