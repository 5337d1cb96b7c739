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
_SHORTEST_SLEEP_S = 0.0002


class Pacer:
    """Calls `dispatch` with each time on a schedule, in gevent's hub, where it must not block."""

    def __init__(self, dispatch: Callable[[float], None], recorder: Recorder) -> None:
        self._dispatch = dispatch
        self._recorder = recorder
        self._schedule: Iterator[float] = iter(())
        self._due = inf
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
        now, recorder = monotonic(), self._recorder
        while self._due < min(now - MAX_DELAY_S, recorder.closes):
            recorder.note_unsent(UnsentCause.LATE, self._due)
            self._due = next(self._schedule, inf)
        for _ in range(_BATCH):
            if self._due > now or self._due >= recorder.closes:
                break
            self._dispatch(self._due)
            self._due = next(self._schedule, inf)
        if min(self._due, now) >= recorder.closes:
            self._is_done.set()
        else:
            sleep_s = max(min(self._due, recorder.closes), now + _SHORTEST_SLEEP_S) - monotonic()
            # It wakes at least this often to see whether the test was stopped or rescheduled.
            signal.setitimer(signal.ITIMER_REAL, min(max(sleep_s, 1e-6), 0.1))
