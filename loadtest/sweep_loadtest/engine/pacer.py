"""The open model: requests leave when they are due, on as many connections as that takes."""

import signal
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, cycle, takewhile
from math import inf
from time import monotonic

import gevent
from gevent.event import Event
from gevent.hub import Waiter
from gevent.pool import Group, Pool

from sweep_core.file_limit import max_connections
from sweep_loadtest.engine.recorder import Recorder
from sweep_loadtest.engine.sender import RequestSender
from sweep_loadtest.engine.stats import UnsentCause

# A request that cannot leave within this time of being due is counted as unsent.
MAX_DELAY_S = 1.0
# Linux has some 28,000 ports to connect from, and finds one slowly once half are taken.
MAX_CONNECTIONS = 14_000
MAX_CONNECTIONS_AHEAD = 2_500
# Replies are read between batches, and a wake-up costs as much as a request.
_BATCH = 64
_SHORTEST_SLEEP_S = 0.0002


class Pacer:
    """Gives each due request to an idle sender or a new one, taking the servers in turn."""

    def __init__(
        self, urls: Iterable[str], new_sender: Callable[[str], RequestSender], recorder: Recorder
    ) -> None:
        self._new_sender = new_sender
        self._recorder = recorder
        self._idle: dict[str, list[Waiter]] = {url: [] for url in urls}
        self._servers = cycle(self._idle.items())
        self._senders = Group()
        self._max_senders = min(max_connections(), MAX_CONNECTIONS)
        self._schedule: Iterator[float] = iter(())
        self._due = inf
        self._is_sent = Event()

    def connect(self, count: int) -> None:
        """Open connections ahead of the test, whose first moments would otherwise be slow."""

        def open_one(_: int) -> None:
            url, idle = next(self._servers)
            sender = self._new_sender(url)
            sender.connection.open_ahead()
            self._senders.spawn(self._serve, sender, idle, None)

        Pool(_BATCH).map(open_one, range(min(count, self._max_senders, MAX_CONNECTIONS_AHEAD)))

    def run(self, schedule: Iterator[float]) -> None:
        """Send on `schedule` until the recorder closes, then await every reply."""
        self._schedule, self._due = schedule, next(schedule, inf)
        # gevent's timers count whole milliseconds, which would be added to every latency.
        alarm = gevent.get_hub().loop.signal(signal.SIGALRM)
        alarm.start(self._send_what_is_due)
        try:
            signal.setitimer(signal.ITIMER_REAL, 1e-6)
            self._is_sent.wait()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            alarm.close()
        while sum(map(len, self._idle.values())) < len(self._senders):
            gevent.sleep(0.01)
        self._senders.kill()

    def reschedule(self, from_time: float, schedule: Iterator[float]) -> None:
        """Follow another schedule from `from_time`. What was due before that is still sent."""
        owed = takewhile(lambda due: due < from_time, chain([self._due], self._schedule))
        self._schedule = chain(list(owed), schedule)
        self._due = next(self._schedule, inf)

    def _send_what_is_due(self) -> None:
        """Send a batch and reset the alarm. Runs in the hub, to switch straight to a sender."""
        now, recorder = monotonic(), self._recorder
        while self._due < min(now - MAX_DELAY_S, recorder.closes):
            recorder.stats.note_unsent(UnsentCause.LATE)
            self._due = next(self._schedule, inf)
        for _ in range(_BATCH):
            if self._due > now or self._due >= recorder.closes:
                break
            self._send(self._due)
            self._due = next(self._schedule, inf)
        if min(self._due, now) >= recorder.closes:
            self._is_sent.set()
        else:
            sleep_s = max(min(self._due, recorder.closes), now + _SHORTEST_SLEEP_S) - monotonic()
            # It wakes at least this often to see whether the test was stopped or rescheduled.
            signal.setitimer(signal.ITIMER_REAL, min(max(sleep_s, 1e-6), 0.1))

    def _send(self, due: float) -> None:
        url, idle = next(self._servers)
        if idle:
            idle.pop().switch(due)
        elif len(self._senders) < self._max_senders:
            self._senders.spawn(self._serve, self._new_sender(url), idle, due)
        else:
            is_by_files = self._max_senders < MAX_CONNECTIONS
            cause = UnsentCause.FILES if is_by_files else UnsentCause.IN_FLIGHT
            self._recorder.stats.note_unsent(cause)

    def _serve(self, sender: RequestSender, idle: list[Waiter], due: float | None) -> None:
        waiter, source = Waiter(), sender.source
        try:
            while True:
                if due is not None:
                    sender.send(source.next_request(), due)
                idle.append(waiter)
                due = waiter.get()
        finally:
            sender.connection.close()
