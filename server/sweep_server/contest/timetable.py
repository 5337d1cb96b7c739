"""Calls that are due at a moment of `time.monotonic`: never early, and barely late.

The event loop's own timers count whole milliseconds and may fire early, which would distort the
very latencies that this server exists to inject. Linux has a finer timer that a loop can watch.
"""

import asyncio
import ctypes
import sys
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from math import ceil, inf
from time import monotonic
from typing import Any

Alarm = Callable[[float], None]


def kernel_alarm(ring: Callable[[], None]) -> Alarm:
    """A function that sets the one moment at which `ring` is called, or `inf` for never."""
    libc = ctypes.CDLL(None, use_errno=True)
    clock_monotonic, absolute_time = 1, 1
    if (timer := libc.timerfd_create(clock_monotonic, 0)) < 0:
        raise OSError(ctypes.get_errno(), "cannot create a timer")
    asyncio.get_running_loop().add_reader(timer, ring)
    itimerspec, set_time = (ctypes.c_long * 4)(), libc.timerfd_settime

    def set_alarm(moment: float) -> None:
        # Setting the timer also silences it, so it is never read.
        itimerspec[2], itimerspec[3] = divmod(0 if moment == inf else ceil(moment * 1e9), 10**9)
        set_time(timer, absolute_time, itimerspec, None)

    return set_alarm


def loop_alarm(ring: Callable[[], None]) -> Alarm:
    """As `kernel_alarm`, on any system, to the millisecond."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle | None = None

    def set_alarm(moment: float) -> None:
        nonlocal timer
        if timer:
            timer.cancel()
        if moment < inf:
            timer = loop.call_later(ceil((moment - monotonic()) * 1000) / 1000, ring)

    return set_alarm


BEST_ALARM = kernel_alarm if sys.platform == "linux" else loop_alarm


class Timetable:
    def __init__(self, alarm: Callable[[Callable[[], None]], Alarm] = BEST_ALARM) -> None:
        self._calls: list[tuple[float, int, Callable[..., None], tuple[Any, ...]]] = []
        self._order = count()
        self._alarm_at = inf
        self._alarm = alarm
        self._set_alarm: Alarm | None = None

    def call_at(self, due: float, call: Callable[..., None], *args: Any) -> None:
        heappush(self._calls, (due, next(self._order), call, args))
        if due < self._alarm_at:
            self._ring_at(due)

    def _ring_at(self, moment: float) -> None:
        if self._set_alarm is None:  # it needs the running loop
            self._set_alarm = self._alarm(self._ring)
        self._alarm_at = moment
        self._set_alarm(moment)

    def _ring(self) -> None:
        calls, now = self._calls, monotonic()
        try:
            while calls and calls[0][0] <= now:
                _, _, call, args = heappop(calls)
                call(*args)
        finally:
            self._ring_at(calls[0][0] if calls else inf)
