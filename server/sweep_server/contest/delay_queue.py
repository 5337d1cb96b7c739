"""A queue of calls, each run at its `time.monotonic` deadline: never early, and barely late.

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

# Sets the moment at which a timer fires, replacing the last; `inf` for never.
SetTimer = Callable[[float], None]


def kernel_timer(callback: Callable[[], None]) -> SetTimer:
    """Make a one-shot timerfd timer that calls `callback`."""
    libc = ctypes.CDLL(None, use_errno=True)
    clock_monotonic, absolute_time = 1, 1
    if (timer := libc.timerfd_create(clock_monotonic, 0)) < 0:
        raise OSError(ctypes.get_errno(), "cannot create a timer")
    asyncio.get_running_loop().add_reader(timer, callback)
    itimerspec, set_time = (ctypes.c_long * 4)(), libc.timerfd_settime

    def set_timer(moment: float) -> None:
        # Setting the timer also clears it, so it is never read.
        itimerspec[2], itimerspec[3] = divmod(0 if moment == inf else ceil(moment * 1e9), 10**9)
        set_time(timer, absolute_time, itimerspec, None)

    return set_timer


def loop_timer(callback: Callable[[], None]) -> SetTimer:
    """Make the same timer from the event loop's own: portable, but only to the millisecond."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle | None = None

    def set_timer(moment: float) -> None:
        nonlocal timer
        if timer:
            timer.cancel()
        if moment < inf:
            timer = loop.call_later(ceil((moment - monotonic()) * 1000) / 1000, callback)

    return set_timer


BEST_TIMER = kernel_timer if sys.platform == "linux" else loop_timer


class DelayQueue:
    def __init__(self, make_timer: Callable[[Callable[[], None]], SetTimer] = BEST_TIMER) -> None:
        self._calls: list[tuple[float, int, Callable[..., None], tuple[Any, ...]]] = []
        self._order = count()
        self._timer_at = inf
        self._is_running = False
        self._make_timer = make_timer
        self._set_timer: SetTimer | None = None

    def call_at(self, due: float, call: Callable[..., None], *args: Any) -> None:
        heappush(self._calls, (due, next(self._order), call, args))
        if due < self._timer_at:
            self._wake_at(due)

    def last_due(self, call: Callable[..., None]) -> float:
        """The latest deadline at which `call` is to be run; minus infinity if there is none."""
        return max((due for due, _, each, _ in self._calls if each == call), default=-inf)

    def run_due(self) -> None:
        """Run the calls that are due without waiting for the timer, unless this is one of them."""
        if not self._is_running and self._timer_at <= monotonic():
            self._on_timer()

    def _wake_at(self, moment: float) -> None:
        if self._set_timer is None:  # it needs the running loop
            self._set_timer = self._make_timer(self._on_timer)
        self._timer_at = moment
        self._set_timer(moment)

    def _on_timer(self) -> None:
        calls, now = self._calls, monotonic()
        self._is_running = True
        try:
            while calls and calls[0][0] <= now:
                _, _, call, args = heappop(calls)
                call(*args)
        finally:
            self._is_running = False
            self._wake_at(calls[0][0] if calls else inf)
