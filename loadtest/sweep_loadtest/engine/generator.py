"""One process's part in a load test: set up, send, await every reply, clean up."""

import gc
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from math import ceil, inf
from random import uniform
from time import monotonic, process_time
from typing import Any
from weakref import WeakSet

import gevent
from gevent.event import Event
from gevent.pool import Group

from sweep_core.file_limit import max_connections, raise_file_limit
from sweep_core.kernel_waits import seconds_awaiting_a_core
from sweep_core.stats.requests import ANSWERED, Outcome
from sweep_loadtest.engine.adjustment import Adjustment
from sweep_loadtest.engine.connection import KeepAliveConnection
from sweep_loadtest.engine.pacer import Pacer
from sweep_loadtest.engine.recorder import Listener, Recorder
from sweep_loadtest.engine.sender import RequestSender
from sweep_loadtest.engine.shapes import arrivals, even_marks, level, poisson_marks
from sweep_loadtest.engine.stats import GeneratorReport
from sweep_loadtest.engine.timeouts import Timeouts
from sweep_loadtest.engine.workload import (
    GeneratorWorkload,
    PreparedRequest,
    RequestSource,
    ServerUnderTest,
)

# A user that fails or is refused twice in a row pauses, ever longer, so as not to flood the server.
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.005, 0.5
# The clean-up is given up once the server has answered none of it for this long.
CLEAN_UP_PATIENCE_S = 5
# A server that fails it on purpose gets at least this many rounds, however long they take.
CLEAN_UP_ROUNDS = 12
# Connections for this much of the load are opened ahead: enough for replies within 50 ms.
CONNECT_AHEAD_S = 0.05
CLEAN_UP_CONNECTIONS = 256
# At Python's 700, collections take half the time of a generator with many requests in flight.
GC_AFTER_ALLOCATIONS = 100_000


@dataclass(frozen=True)
class GeneratorConfig:
    """The test that the master gives to generator number `worker` of `workers`.

    `rate` is the whole test's, or 0 for a closed model. Its arrivals are Poisson's if there is an
    `arrival_seed`, and otherwise even.
    """

    servers: list[ServerUnderTest]
    workload_options: dict[str, Any]
    shape: str
    rate: float
    duration_s: float
    arrival_seed: str | None
    timeouts: Timeouts
    worker: int
    workers: int


class LoadGenerator:
    """Sends one process's share of the load, and publishes a report every second."""

    def __init__(
        self,
        workload: GeneratorWorkload,
        config: GeneratorConfig,
        publish: Callable[[GeneratorReport], None],
        listener: Listener | None,
    ) -> None:
        raise_file_limit()
        gc.set_threshold(GC_AFTER_ALLOCATIONS)
        self._workload = workload
        self._config = config
        self._publish = publish
        self._recorder = Recorder(listener)
        self._servers = {server.url: server for server in config.servers}
        self._sources = {url: self._new_source(url) for url in self._servers}
        # The servers whose source is used. On the others, every user has a source of its own.
        self._shared_urls = [
            url for url, source in self._sources.items() if config.rate or source.is_shared
        ]
        self._connections = WeakSet[KeepAliveConnection]()
        # When each server last answered a request of any source's clean-up.
        self._cleaned_at = dict.fromkeys(self._servers, -inf)
        self._users, self._preparing = Group(), Group()
        self._user_numbers = count(config.worker, config.workers)
        self._is_open, self._is_stopped = Event(), Event()
        self._pacer = Pacer(self._sources, self._new_sender, self._recorder)
        self._rates_tried = 0
        self._running = gevent.Greenlet(self._run)

    def start(self) -> None:
        self._running.start()

    def add_user(self) -> Event:
        """Start a user of the closed model. Setting the event makes it clean up and leave."""
        leave = Event()
        if not self._config.rate:
            url = self._config.servers[next(self._user_numbers) % len(self._sources)].url
            is_shared = url in self._shared_urls
            sender = self._new_sender(url, None if is_shared else self._new_source(url))
            preparing = self._preparing.spawn(self._prepare_user, sender)
            self._users.spawn(self._run_user, url, sender, preparing, leave)
        return leave

    def adjust(self, adjustment: Adjustment) -> None:
        """Take up a new rate and timeouts, once the test has begun. Locust sees to the users."""
        self._is_open.wait()
        before, rate = self._config, adjustment.rate or 0
        self._config = replace(before, rate=rate, timeouts=adjustment.timeouts)
        for connection in self._connections:
            connection.extend_timeout(adjustment.timeouts.reply_s)
        if rate != before.rate:
            self._rates_tried, now = self._rates_tried + 1, monotonic()
            self._pacer.reschedule(now, self._due_times(now - self._recorder.opens))

    def stop(self) -> None:
        """End the test now, and return once the last report is out."""
        self._is_stopped.set()
        self._recorder.closes = min(self._recorder.closes, monotonic())
        self.start()
        self._running.join()

    def _new_source(self, url: str) -> RequestSource:
        options = self._config.workload_options
        return self._workload.new_source(self._servers[url], options, self._recorder.increment)

    def _new_sender(
        self, url: str, source: RequestSource | None = None, *, is_housekeeping: bool = False
    ) -> RequestSender:
        timeouts = self._config.timeouts
        timeout_s = timeouts.housekeeping_s if is_housekeeping else timeouts.reply_s
        connection = KeepAliveConnection(url, self._servers[url].access, timeout_s)
        self._connections.add(connection)
        source = self._sources[url] if source is None else source
        detector = self._recorder.detectors[url]
        return RequestSender(self._workload, source, connection, self._recorder, detector)

    def _run(self) -> None:
        config, recorder, pacer = self._config, self._recorder, self._pacer
        pacer.connect(ceil(config.rate * level(config.shape, 0) * CONNECT_AHEAD_S / config.workers))
        self._preparing.join()
        gc.freeze()  # or a full collection walks all of Locust while replies wait
        # This comes last, because a server's schedule counts from the first request.
        Group().map(self._set_up, self._shared_urls)

        recorder.opens = opens = monotonic()
        recorder.closes = opens if self._is_stopped.is_set() else opens + config.duration_s
        sending = gevent.spawn(self._send)
        self._is_open.set()
        sending.link_exception(lambda _: self.stop())
        if config.timeouts.patience_s:
            gevent.spawn(self._give_up_on_stragglers, sending)
        self._report_during(sending)
        gc.unfreeze()

    def _set_up(self, url: str) -> None:
        sender = self._new_sender(url, is_housekeeping=True)
        for request in sender.source.set_up():
            sender.send(request)
        sender.connection.close()

    def _due_times(self, from_s: float = 0) -> Iterator[float]:
        config = self._config
        seed, lane = config.arrival_seed, (config.worker, config.workers)
        if seed is None:
            marks = even_marks(*lane)
        else:
            marks = poisson_marks(seed + "+" * self._rates_tried, *lane)
        due = arrivals(config.shape, config.rate, config.duration_s, marks, from_s)
        return map(self._recorder.opens.__add__, due)

    def _send(self) -> None:
        recorder = self._recorder
        if self._config.rate:
            self._pacer.run(self._due_times())
        while (left_s := recorder.closes - monotonic()) > 0:
            self._is_stopped.wait(left_s)
        self._users.join()
        for detector in recorder.detectors.values():
            detector.end_failures(inf)
        Group().map(lambda url: self._clean_up(url, self._sources[url]), self._shared_urls)

    def _give_up_on_stragglers(self, sending: gevent.Greenlet) -> None:
        """Keep a dead server, or the far end of a long tail, from holding up the test's end."""
        recorder, given_up_at = self._recorder, -inf
        while not sending.ready():
            sending.join(0.25)
            patience_s = self._config.timeouts.patience_s or inf
            reason = f"no reply within {patience_s:.0f} s after the test"
            if monotonic() > max(recorder.closes, recorder.last_begun, given_up_at) + patience_s:
                given_up_at = monotonic()
                for connection in self._connections:
                    gevent.get_hub().loop.run_callback(connection.give_up, reason)

    def _clean_up(self, url: str, source: RequestSource, retry_at: float = -inf) -> None:
        """Send a source's last requests, and again those that fail, while the server answers."""
        width = max(min(CLEAN_UP_CONNECTIONS, max_connections() // len(self._servers)), 1)
        began, pause_s, rounds_owed = monotonic(), 0.0, CLEAN_UP_ROUNDS
        is_deliberate = False

        def deadline() -> float:
            return max(began, self._cleaned_at[url]) + CLEAN_UP_PATIENCE_S

        def send_all(requests: Iterable[PreparedRequest]) -> None:
            nonlocal retry_at, is_deliberate
            sender = self._new_sender(url, source, is_housekeeping=True)
            for request in requests:
                if sender.send(request) in (Outcome.FAILED, Outcome.ABANDONED):
                    break
                self._cleaned_at[url] = monotonic()
            retry_at = max(retry_at, sender.connection.retry_at)
            is_deliberate |= bool(sender.deliberate_failures)
            sender.connection.close()

        while monotonic() < deadline() or (is_deliberate and rounds_owed > 0):
            # Users that were told the same time must not all come back at it.
            asked_s = min(max(retry_at - monotonic(), 0), CLEAN_UP_PATIENCE_S) * uniform(1, 1.5)
            gevent.sleep(max(asked_s, pause_s * uniform(0.5, 1.5)))
            is_deliberate, rounds_owed = False, rounds_owed - 1
            requests, sending = iter(source.clean_up()), Group()
            for first in islice(requests, width):
                sending.spawn(send_all, chain([first], requests))
            sending.join()
            if not source.needs_clean_up:
                return
            pause_s = _next_pause_s(pause_s)

    def _prepare_user(self, sender: RequestSender) -> None:
        sender.connection.open_ahead()
        for request in () if sender.source.is_shared else sender.source.set_up():
            sender.send(request)

    def _run_user(
        self, url: str, sender: RequestSender, preparing: gevent.Greenlet, leave: Event
    ) -> None:
        preparing.join()
        self._is_open.wait()
        source, recorder, pause_s = sender.source, self._recorder, 0.0
        while (began := monotonic()) < recorder.closes and not leave.is_set():
            if (outcome := sender.send(source.next_request())) in ANSWERED:
                pause_s = 0
                continue
            until = max(monotonic() + pause_s * uniform(0.5, 1.5), sender.connection.retry_at)
            wait_s = max(min(until, recorder.closes) - monotonic(), 0)
            gevent.wait([leave, self._is_stopped], wait_s, count=1)
            # A user in trouble sends little, so a count of requests would hardly show it.
            recorder.stats.note_lost_time(outcome, min(monotonic(), recorder.closes) - began)
            pause_s = _next_pause_s(pause_s)
        sender.connection.close()
        if not source.is_shared:
            self._clean_up(url, source, sender.connection.retry_at)

    def _report_during(self, sending: gevent.Greenlet) -> None:
        config, recorder = self._config, self._recorder
        cpu_s, queued_s = process_time(), seconds_awaiting_a_core()
        for second in count():
            users, starts = len(self._users), recorder.opens + second
            lag_s = _await(sending, starts + 0.5)
            users = max(users, len(self._users))
            lag_s = max(lag_s, _await(sending, starts + 1))
            span_s = round(min(max(recorder.closes - starts, 0), 1), 6)
            cpu_before, queued_before = cpu_s, queued_s
            cpu_s, queued_s = process_time(), seconds_awaiting_a_core()
            share = level(config.shape, (second + span_s / 2) / config.duration_s) / config.workers
            report = GeneratorReport(
                worker=config.worker,
                second=second,
                span_s=span_s,
                cpu_s=cpu_s - cpu_before,
                busy_s=cpu_s - cpu_before + queued_s - queued_before,
                users=users,
                target_rate=self._config.rate * share if span_s else 0,
                is_last=sending.ready() and recorder.closes <= starts + 1,
                stats=recorder.take_stats(),
                lag_s=lag_s,
                opened_at=recorder.opens,
            )
            self._publish(report)
            if report.is_last:
                return


def _next_pause_s(pause_s: float) -> float:
    return min(max(2 * pause_s, FIRST_PAUSE_S), LONGEST_PAUSE_S)


def _await(greenlet: gevent.Greenlet, until: float) -> float:
    """Wait for a greenlet's end or a time, and return by how much that time was overrun."""
    greenlet.join(max(until - monotonic(), 0))
    return max(monotonic() - until, 0)
