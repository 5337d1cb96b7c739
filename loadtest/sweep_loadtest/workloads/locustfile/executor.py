"""Starts and ends a locustfile's users with the test. In an open model it also paces them.

Locust has no hook around a user's life or between its tasks, so this wraps a few methods of `User`
and `TaskSet` in its process.
"""

import logging
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from random import Random
from time import monotonic
from typing import Any

import gevent
from gevent import getcurrent
from gevent.pool import Group
from locust import FastHttpUser, HttpUser, TaskSet, User
from locust.exception import InterruptTaskSet

from sweep_core.durations import MAX_DURATION_S
from sweep_core.file_limit import max_connections
from sweep_core.stats.requests import add_cause
from sweep_loadtest.engine.config import GeneratorConfig
from sweep_loadtest.engine.executor import Executor
from sweep_loadtest.engine.recorder import Recorder
from sweep_loadtest.engine.stats import UnsentCause
from sweep_loadtest.workloads.locustfile import greenlets
from sweep_loadtest.workloads.locustfile.clients import (
    ClientDefaults,
)
from sweep_loadtest.workloads.locustfile.events import EventRecorder
from sweep_loadtest.workloads.locustfile.user_pool import START_AHEAD_S, UserPool

MAX_PACED_USERS = 10_000
# Thousands of first requests at once would queue in this process, and be timed as the service's.
START_APART_S = 0.002
_POLL_S = 0.02

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _UserState:
    """A running user.

    Attributes:
        pool: Where it gets its tasks; None if it keeps its own pace.
        due: When its task was due, until the task's first request has ended. It began `late_s`
            after that.
        turn: When the arrival was due that it has taken, and not yet begun a task with.
        is_http: Whether it is one of Locust's HTTP users, whose requests can be seen in flight.
    """

    pool: UserPool | None = None
    due: float | None = None
    late_s: float = 0
    turn: float | None = None
    is_starting: bool = False
    is_http: bool = False


def _pause_until_stopped() -> None:
    gevent.sleep(MAX_DURATION_S)


class TaskExecutor(Executor):
    """Locust starts the users of a closed model. An open model's come from a pool for each class.

    There each arrival starts one task, and no user pauses. Classes with a `fixed_count` are
    Locust's in either model, and keep their own pauses.
    """

    def __init__(self, environment: Any, config: GeneratorConfig, recorder: Recorder) -> None:
        super().__init__(config, recorder)
        self._environment, test = environment, config.test
        self._events = EventRecorder(test, recorder)
        self._client_defaults = ClientDefaults(test)
        self._states: dict[gevent.Greenlet, _UserState] = {}
        self._held_back = 0
        self._paced, self._paced_count = Group(), 0
        self._most_paced = min(max_connections(), MAX_PACED_USERS)
        # After the test, those that may yet report a measured request.
        self._awaited: set[gevent.Greenlet] = set()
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
        environment.events.user_error.add_listener(self._events.record_error)
        self._wrap_users()
        if test.rate:
            self._wrap_tasks()

    @property
    def users(self) -> int:
        return len(self._states) - self._held_back

    def adjust(self, config: GeneratorConfig) -> None:
        super().adjust(config)
        for pool, weight in zip(self._pools, self._weights, strict=True):
            pool.rate = config.test.rate / config.workers * weight / sum(self._weights)
            if self.has_begun.is_set():
                pool.top_up()

    def prepare(self) -> None:
        for pool in self._pools:
            began = monotonic()
            pool.top_up(most=1)
            self._await_started(pool)
            pool.start_s = monotonic() - began
            if not self.is_stopped.is_set():
                pool.top_up(START_AHEAD_S)
                self._await_started(pool)

    def dispatch(self, due: float) -> None:
        if due >= self.recorder.opens:
            self.recorder.send_delays.append(monotonic() - due)
        self._choose()[0].dispatch(due)

    def finish(self) -> None:
        timeouts = self.config.test.timeouts
        self._await_last_requests(timeouts.reply_s)
        for pool in self._pools:
            while pool.waiting:
                self.recorder.note_unsent(UnsentCause.USERS, pool.waiting.popleft())
        # Left to Locust, the users of a shape would be stopped twice, and lose their `on_stop`.
        self._environment.stop_timeout = 0
        leaving = [each for each in list(self._states) if not greenlets.is_ending_the_test(each)]
        for each in leaving:
            each.kill(block=False)
        gevent.joinall(leaving, timeouts.housekeeping_s)

    def _await_last_requests(self, timeout_s: float) -> None:
        deadline = monotonic() + timeout_s + 1
        gevent.sleep(_POLL_S)  # the search below pauses us, which quick replies should be spared
        self._awaited.update(greenlets.in_http_requests(), self._states)
        while monotonic() < deadline:
            for each in list(self._awaited):
                if not self._may_await_a_reply(each):
                    self._awaited.discard(each)
            if not (self._awaited or (self._paced_count and any(p.waiting for p in self._pools))):
                return
            gevent.sleep(_POLL_S)
        if self._awaited:
            cause = f"no reply within {timeout_s:g} s after the test"
            add_cause(self.recorder.stats.task_errors, cause, len(self._awaited))

    def _may_await_a_reply(self, greenlet: gevent.Greenlet) -> bool:
        if (state := self._states.get(greenlet)) and not state.is_http:
            return not greenlets.is_idle(greenlet)
        return greenlets.is_in_an_http_request(greenlet)

    def _wrap_users(self) -> None:
        usual_run: Any = User.run
        usual_wait: Any = TaskSet.wait
        states, pools, recorder = self._states, self._pools, self.recorder

        def run(user: User) -> None:
            state = states.setdefault(getcurrent(), _UserState())
            state.is_http = isinstance(user, HttpUser | FastHttpUser)
            try:
                self._client_defaults.apply_to(user)
                if not state.pool:
                    self._await_the_start()
                    if monotonic() >= recorder.closes:
                        _pause_until_stopped()
                usual_run(user)
            finally:
                self._note_started(states.pop(getcurrent()))

        def wait(tasks: TaskSet) -> None:
            if pools and (state := states.get(getcurrent())) and state.pool:
                self._await_task(state)
                return
            usual_wait(tasks)
            if monotonic() >= recorder.closes:
                _pause_until_stopped()

        User.run = run  # type: ignore[method-assign,misc]
        TaskSet.wait = wait  # type: ignore[method-assign]

    def _await_the_start(self) -> None:
        if not self.has_begun.is_set():
            place, self._held_back = self._held_back, self._held_back + 1
            try:
                self.has_begun.wait()
                gevent.sleep(place * START_APART_S)
            finally:
                self._held_back -= 1

    def _wrap_tasks(self) -> None:
        """Make a task await its turn even where Locust skips the pause, as after `interrupt`."""
        usual: Any = TaskSet.execute_next_task

        def execute_next_task(tasks: TaskSet) -> None:
            state, task = self._states.get(getcurrent()), tasks._task_queue[0]
            if not (state and state.pool) or (isinstance(task, type) and issubclass(task, TaskSet)):
                usual(tasks)
                return
            turn, state.turn = state.turn or self._await_task(state), None
            self.recorder.stats.tasks += (is_measured := turn >= self.recorder.opens)
            try:
                usual(tasks)
            except InterruptTaskSet:
                if state.due == turn:  # it only left its set of tasks, so the turn is the next's
                    state.turn = turn
                    self.recorder.stats.tasks -= is_measured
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
            self._events.record_error(None, error)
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

    def _await_started(self, pool: UserPool) -> None:
        deadline = monotonic() + self.config.test.timeouts.housekeeping_s
        while pool.starting and monotonic() < deadline and not self.is_stopped.is_set():
            gevent.sleep(0.001)

    def _await_task(self, state: _UserState) -> float:
        assert state.pool
        state.turn = state.due = due = state.pool.next_task()
        state.late_s = (now := monotonic()) - due
        if now >= self.recorder.closes:
            self._awaited.add(getcurrent())
        return due

    def _on_request(
        self,
        request_type: object,
        name: object,
        response_time: float | None,
        exception: object = None,
        response: object = None,
        **_: object,
    ) -> None:
        due, late_s = None, 0.0
        if self._pools and (state := self._states.get(getcurrent())):
            due, late_s, state.due = state.due, state.late_s, None
        if self._awaited:
            self._awaited.discard(getcurrent())
        self._events.record_request(
            request_type, name, response_time, exception, response, due, late_s
        )
