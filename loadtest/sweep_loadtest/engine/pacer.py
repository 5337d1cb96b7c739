"""The open model's clock: work is dispatched when it is due, whatever became of earlier work."""

import signal
from collections.abc import Callable, Iterator
from itertools import chain, takewhile
from math import inf
from time import monotonic

import gevent
from gevent.event import Event

from sweep_loadtest.engine.recorder import Recorder
from sweep_loadtest.engine.stats import UnsentCause

# A request that cannot leave within this time of being due is counted as unsent.
MAX_DELAY_S = 1.0
# Replies are read between batches, and a wake-up costs as much as a request.
_BATCH = 64
# At a high rate the alarm repeats this often, which is cheaper than setting it each time.
_TICK_S = 0.0002


class Pacer:
    """Calls `dispatch` with each time on a schedule, in gevent's hub, where it must not block."""

    def __init__(self, dispatch: Callable[[float], None], recorder: Recorder) -> None:
        self._dispatch = dispatch
        self._recorder = recorder
        self._schedule: Iterator[float] = iter(())
        self._due = inf
        self._is_ticking = False
        self._is_done = Event()

    def run(self, schedule: Iterator[float]) -> None:
        """Follow `schedule` until the recorder closes."""
        self._schedule, self._due = schedule, next(schedule, inf)
        # gevent's timers count whole milliseconds, which would be added to every latency.
        alarm = gevent.get_hub().loop.signal(signal.SIGALRM)
        alarm.start(self._dispatch_what_is_due)
        try:
            signal.setitimer(signal.ITIMER_REAL, 1e-6)
            self._is_done.wait()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            alarm.close()

    def reschedule(self, from_time: float, schedule: Iterator[float]) -> None:
        """Follow another schedule from `from_time`. What was due before that is still sent."""
        owed = takewhile(lambda due: due < from_time, chain([self._due], self._schedule))
        self._schedule = chain(list(owed), schedule)
        self._due = next(self._schedule, inf)

    def _dispatch_what_is_due(self) -> None:
        """Dispatch a batch, and reset the alarm."""
        now, due, schedule, closes = monotonic(), self._due, self._schedule, self._recorder.closes
        while due < now - MAX_DELAY_S and due < closes:
            self._recorder.note_unsent(UnsentCause.LATE, due)
            due = next(schedule, inf)
        dispatch, batch = self._dispatch, _BATCH
        while due <= now and due < closes and batch:
            dispatch(due)
            due, batch = next(schedule, inf), batch - 1
        self._due = due
        if due >= closes and now >= closes:
            self._is_done.set()
        elif not batch or due > now + _TICK_S:
            self._is_ticking, sleep_s = False, min(due, closes) - monotonic()
            # It wakes at least this often to see whether the test was stopped or rescheduled.
            signal.setitimer(signal.ITIMER_REAL, min(max(sleep_s, 1e-6), 0.1))
        elif not self._is_ticking:
            self._is_ticking = True
            signal.setitimer(signal.ITIMER_REAL, _TICK_S, _TICK_S)
