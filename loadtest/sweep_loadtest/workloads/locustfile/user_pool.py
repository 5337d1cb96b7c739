"""The users of one class that take an open model's tasks as these fall due."""

from collections import deque
from collections.abc import Callable
from math import ceil
from sys import maxsize

from gevent.hub import Waiter

# Users for this much of the load are started ahead: enough for tasks that take 50 ms.
START_AHEAD_S = 0.05
# A new user may be this many times slower to start than the first was.
_START_MARGIN = 2


class UserPool:
    """Gives each task to an idle user, or else to the next one that is free.

    It keeps spare users, so that a task need not wait for a new one's `on_start`.

    Args:
        start_user: Begins to start one, if there is room, and says whether there was.

    Attributes:
        rate: Tasks a second, at the peak.
        starting: The users that have not yet asked for a task. Their owner counts it down.
        start_s: How long the first user took to get that far.
        waiting: When each task that has no user yet was due.
    """

    def __init__(self, rate: float, start_user: Callable[["UserPool"], bool]) -> None:
        self.rate, self.starting, self.start_s = rate, 0, 0.0
        self.waiting = deque[float]()
        self._start_user = start_user
        self._idle: list[Waiter] = []

    def dispatch(self, due: float) -> None:
        """Call it in gevent's hub, from which it switches straight to a user."""
        if self._idle:
            self._idle.pop().switch(due)
        else:
            self.waiting.append(due)
        self.top_up(most=1)  # or users that end in `on_start` would log in ever faster

    def top_up(self, ahead_s: float = 0, most: int = maxsize) -> None:
        """Start users until there are enough spare ones, and `ahead_s` of the load's worth more."""
        spare = ceil(self.rate * (_START_MARGIN * self.start_s + ahead_s)) + 1
        for _ in range(min(spare + len(self.waiting) - len(self._idle) - self.starting, most)):
            if not self._start_user(self):
                return
            self.starting += 1

    def next_task(self) -> float:
        """Block the calling user until it has a task, and return when that was due."""
        if self.waiting:
            return self.waiting.popleft()
        self._idle.append(waiter := Waiter())
        try:
            due: float = waiter.get()
        except BaseException:
            self._idle.remove(waiter)
            raise
        return due
