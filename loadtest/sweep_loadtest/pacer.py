"""The open model: requests leave when they are due, on as many connections as that takes."""

import signal
from collections.abc import Callable, Iterator
from itertools import cycle
from math import inf
from time import monotonic

import gevent
from gevent.event import Event
from gevent.hub import Waiter
from gevent.pool import Group, Pool

from sweep_core.file_limit import max_connections
from sweep_loadtest.caller import Caller
from sweep_loadtest.recorder import Recorder
from sweep_loadtest.table import Table

# A request that cannot leave within this time of being due is counted as unsent.
MAX_DELAY_S = 1.0
# Linux has some 28,000 ports to connect from, and finds one slowly once half are taken.
MAX_CONNECTIONS = 14_000
MAX_CONNECTIONS_AHEAD = 2_500
# Replies are read between batches, and a wake-up costs as much as a request.
_BATCH = 64
_SHORTEST_SLEEP_S = 0.0002


class Pacer:
    def __init__(
        self, tables: list[Table], new_caller: Callable[[Table], Caller], recorder: Recorder
    ) -> None:
        self._new_caller = new_caller
        self._recorder = recorder
        self._idle: dict[Table, list[Waiter]] = {table: [] for table in tables}
        self._turns = cycle(self._idle.items())
        self._callers = Group()
        self._room = min(max_connections(), MAX_CONNECTIONS)
        self._schedule: Iterator[float] = iter(())
        self._due = inf
        self._is_sent = Event()

    def connect(self, count: int) -> None:
        """Open connections ahead of the test, whose first moments would otherwise be slow."""

        def open_one(_: int) -> None:
            table, idle = next(self._turns)
            caller = self._new_caller(table)
            caller.connection.open_ahead()
            self._callers.spawn(self._serve, caller, idle, None)

        Pool(_BATCH).map(open_one, range(min(count, self._room, MAX_CONNECTIONS_AHEAD)))

    def run(self, schedule: Iterator[float]) -> None:
        """Send on `schedule` until it ends or the recorder closes, then await every reply."""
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
        while sum(map(len, self._idle.values())) < len(self._callers):
            gevent.sleep(0.01)
        self._callers.kill()

    def _send_what_is_due(self) -> None:
        """Runs in gevent's hub, which can switch straight to an idle caller."""
        now, recorder = monotonic(), self._recorder
        while self._due < min(now - MAX_DELAY_S, recorder.closes):
            recorder.tally.unsent += 1
            self._due = next(self._schedule, inf)
        for _ in range(_BATCH):
            if self._due > now or self._due >= recorder.closes:
                break
            self._send(self._due)
            self._due = next(self._schedule, inf)
        if self._due >= recorder.closes:
            self._is_sent.set()
        else:
            sleep_s = max(self._due, now + _SHORTEST_SLEEP_S) - monotonic()
            # It wakes at least this often to see whether the test was stopped.
            signal.setitimer(signal.ITIMER_REAL, min(max(sleep_s, 1e-6), 0.1))

    def _send(self, due: float) -> None:
        table, idle = next(self._turns)
        if idle:
            idle.pop().switch(due)
        elif len(self._callers) < self._room:
            self._callers.spawn(self._serve, self._new_caller(table), idle, due)
        else:
            self._recorder.tally.unsent += 1

    def _serve(self, caller: Caller, idle: list[Waiter], due: float | None) -> None:
        waiter = Waiter()
        try:
            if due is not None:
                caller.take_turn(due)
            while True:
                idle.append(waiter)
                caller.take_turn(waiter.get())
        finally:
            caller.connection.close()
