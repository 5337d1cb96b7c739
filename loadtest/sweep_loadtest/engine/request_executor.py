"""Sends a `RequestWorkload` over our own connections, in a closed model or an open one."""

import gc
from collections.abc import Iterable
from itertools import chain, count, cycle, islice
from math import ceil, inf
from random import uniform
from time import monotonic

import gevent
from gevent.event import Event
from gevent.pool import Group, Pool

from sweep_core.file_limit import max_connections
from sweep_core.stats.requests import ANSWERED, Outcome
from sweep_loadtest.engine.config import GeneratorConfig
from sweep_loadtest.engine.executor import Executor
from sweep_loadtest.engine.recorder import Recorder
from sweep_loadtest.engine.sender import TIMED_OUT, RequestSender
from sweep_loadtest.engine.shapes import level
from sweep_loadtest.engine.stats import UnsentCause
from sweep_loadtest.engine.workload import PreparedRequest, RequestSource, RequestWorkload

# Linux has some 28,000 ports to connect from, and finds one slowly once half are taken.
MAX_CONNECTIONS = 14_000
# Connections for this much of the load are opened ahead: enough for replies within 50 ms.
CONNECT_AHEAD_S = 0.05
MAX_CONNECTIONS_AHEAD = 2_500
_OPENED_AT_ONCE, _OPEN_AHEAD_FOR_S = 64, 10
# A user that fails or is refused twice in a row pauses, ever longer, so as not to flood the server.
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.005, 0.5
# The clean-up is given up once the server has answered none of it for this long.
CLEAN_UP_PATIENCE_S = 5
# A server that fails it on purpose gets at least this many rounds, however long they take.
CLEAN_UP_ROUNDS = 12
CLEAN_UP_CONNECTIONS = 256
# At Python's 700, collections take half the time of a generator with many requests in flight.
GC_AFTER_ALLOCATIONS = 100_000
# Overdue requests are looked for ten times a timeout, within these bounds. A timer for each request
# would cost a tenth of all that we spend on it.
_SOONEST_LOOK_S, _LATEST_LOOK_S = 0.02, 0.25


class RequestExecutor(Executor):
    """A user has one connection. A rate takes an idle one, or opens another."""

    def __init__(
        self, workload: RequestWorkload, config: GeneratorConfig, recorder: Recorder
    ) -> None:
        super().__init__(config, recorder)
        gc.set_threshold(GC_AFTER_ALLOCATIONS)
        self._workload = workload
        self._servers = {server.url: server for server in config.test.servers}
        self._sources = {url: self._new_source(url) for url in self._servers}
        # The servers whose source is used. On the others, every user has a source of its own.
        self._shared_urls = [
            url for url, source in self._sources.items() if config.test.rate or source.is_shared
        ]
        self._senders: set[RequestSender] = set()
        self._given_up_at = -inf
        every_s = min(max(config.test.timeouts.reply_s / 10, _SOONEST_LOOK_S), _LATEST_LOOK_S)
        self._watching = gevent.get_hub().loop.timer(every_s, every_s)
        self._watching.start(self._give_up_on_the_overdue)
        # When each server last answered a request of any source's clean-up.
        self._cleaned_at = dict.fromkeys(self._servers, -inf)
        self._users, self._preparing = Group(), Group()
        self._user_numbers = count(config.worker, config.workers)
        self._paced: list[RequestSender] = []
        self._most_paced = min(max_connections(), MAX_CONNECTIONS)
        idle: dict[str, list[RequestSender]] = {url: [] for url in self._servers}
        self._turns = cycle([(each.url, idle[each.url]) for each in config.test.servers])

    @property
    def users(self) -> int:
        return len(self._users)

    def add_user(self) -> Event:
        """Start a user of the closed model. Setting the event makes it clean up and leave."""
        leave, test = Event(), self.config.test
        if not test.rate:
            url = test.servers[next(self._user_numbers) % len(test.servers)].url
            is_shared = url in self._shared_urls
            sender = self._new_sender(url, None if is_shared else self._new_source(url))
            preparing = self._preparing.spawn(self._prepare_user, sender)
            self._users.spawn(self._run_user, url, sender, preparing, leave)
        return leave

    def prepare(self) -> None:
        test = self.config.test
        ahead = ceil(test.rate * level(test.curve, 0) * CONNECT_AHEAD_S / self.config.workers)
        for url, idle in islice(self._turns, min(ahead, self._most_paced, MAX_CONNECTIONS_AHEAD)):
            idle.append(self._new_paced_sender(url, idle))
        opening = Pool(_OPENED_AT_ONCE)
        with gevent.Timeout(_OPEN_AHEAD_FOR_S, False):
            for sender in reversed(self._paced):  # in the order in which they will be used
                opening.spawn(_open_ahead, sender)
            opening.join()
        opening.kill()
        self._preparing.join()
        # This comes last, because a server's schedule counts from the first request.
        Group().map(self._set_up, self._shared_urls)

    def dispatch(self, due: float) -> None:
        url, idle = next(self._turns)
        if idle:
            sender = idle.pop()
        elif len(self._paced) < self._most_paced:
            sender = self._new_paced_sender(url, idle)
        else:
            is_by_files = self._most_paced < MAX_CONNECTIONS
            cause = UnsentCause.FILES if is_by_files else UnsentCause.IN_FLIGHT
            self.recorder.note_unsent(cause, due)
            return
        sender.start(sender.source.next_request(), due)

    def adjust(self, config: GeneratorConfig) -> None:
        super().adjust(config)
        for sender in self._senders:
            sender.timeout_s = max(sender.timeout_s, config.test.timeouts.reply_s)

    def finish(self) -> None:
        for sender in self._paced:
            while sender.connection.request:
                gevent.sleep(0.01)
        for sender in self._paced:  # only now, as closing thousands would delay the last replies
            self._close(sender)
        self._users.join()
        Group().map(lambda url: self._clean_up(url, self._sources[url]), self._shared_urls)
        self._watching.close()

    def _new_source(self, url: str) -> RequestSource:
        return self._workload.new_source(self._servers[url], self.config, self.recorder.increment)

    def _new_sender(
        self, url: str, source: RequestSource | None = None, *, is_housekeeping: bool = False
    ) -> RequestSender:
        test = self.config.test
        timeout_s = test.timeouts.housekeeping_s if is_housekeeping else test.timeouts.reply_s
        source = self._sources[url] if source is None else source
        sender = RequestSender(self._workload, source, self.recorder, url, test.access, timeout_s)
        self._senders.add(sender)
        return sender

    def _close(self, sender: RequestSender) -> None:
        sender.connection.close()
        self._senders.discard(sender)

    def _new_paced_sender(self, url: str, idle: list[RequestSender]) -> RequestSender:
        self._paced.append(sender := self._new_sender(url))
        sender.then = idle.append
        return sender

    def _set_up(self, url: str) -> None:
        sender = self._new_sender(url, is_housekeeping=True)
        for request in sender.source.set_up():
            sender.send(request)
        self._close(sender)

    def _prepare_user(self, sender: RequestSender) -> None:
        _open_ahead(sender)
        for request in () if sender.source.is_shared else sender.source.set_up():
            sender.send(request)

    def _run_user(
        self, url: str, sender: RequestSender, preparing: gevent.Greenlet, leave: Event
    ) -> None:
        preparing.join()
        self.has_begun.wait()
        recorder, pause_s = self.recorder, 0.0
        while monotonic() < recorder.closes and not leave.is_set():
            answers = sender.answers
            if (outcome := sender.send_while_answered(leave.is_set)) in ANSWERED:
                break
            if sender.answers > answers:
                pause_s = 0
            until = max(monotonic() + pause_s * uniform(0.5, 1.5), sender.retry_at)
            wait_s = max(min(until, recorder.closes) - monotonic(), 0)
            gevent.wait([leave, self.is_stopped], wait_s, count=1)
            # A user in trouble sends little, so a count of requests would hardly show it.
            recorder.note_lost_time(outcome, sender.due, monotonic())
            pause_s = _next_pause_s(pause_s)
        self._close(sender)
        if not sender.source.is_shared:
            self._clean_up(url, sender.source, sender.retry_at)

    def _give_up_on_the_overdue(self) -> None:
        now, recorder = monotonic(), self.recorder
        for sender in list(self._senders):  # giving up on one may let another begin
            if now - sender.sent > sender.timeout_s:
                sender.connection.give_up(TIMED_OUT)
            if now - sender.sent > 1:
                sender.connection.note_if_still_open(now)
        # A dead server, or the far end of a long tail, must not hold up the test's end.
        patience_s = self.config.test.timeouts.patience_s or inf
        if now > max(recorder.closes, recorder.last_begun, self._given_up_at) + patience_s:
            self._given_up_at = now
            for sender in list(self._senders):
                sender.connection.give_up(f"no reply within {patience_s:.0f} s after the test")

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
            retry_at = max(retry_at, sender.retry_at)
            is_deliberate |= bool(sender.deliberate_failures)
            self._close(sender)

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


def _open_ahead(sender: RequestSender) -> None:
    sender.connection.open_ahead(sender.timeout_s)


def _next_pause_s(pause_s: float) -> float:
    return min(max(2 * pause_s, FIRST_PAUSE_S), LONGEST_PAUSE_S)
