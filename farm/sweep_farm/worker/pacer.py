"""Keeps a worker's boards out of step.

Boards that compete for a processor fall into step, and it then idles while they all wait for the
same slow answers. Deals that are spaced about as the boards can be played keep them apart.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from time import monotonic, process_time

# Of the CPU time that a board takes. Under 1, so that the spacing never limits the rate.
SPACING = 0.9
# The event loop's timers count whole milliseconds.
_TICK_S = 0.001


class StartPacer:
    def __init__(self) -> None:
        self._waiting: deque[Callable[[], bool]] = deque()
        self._next_at = self._apart_s = 0.0
        self._dealt = 0
        self._cpu_before_s = 0.0

    def schedule(self, deal: Callable[[], bool]) -> None:
        """Call `deal` in its turn. If it returns False it sent nothing, and delays no other."""
        self._waiting.append(deal)
        if len(self._waiting) == 1:
            self._next_at = max(self._next_at, monotonic())
            self._deal_what_is_due()

    def note_board(self) -> None:
        """Count a new board. Open ones count as done, which errs toward too little spacing."""
        if not self._dealt:
            self._cpu_before_s = process_time()
        self._dealt += 1
        self._apart_s = SPACING * (process_time() - self._cpu_before_s) / self._dealt

    def _deal_what_is_due(self) -> None:
        while self._waiting:
            if (wait_s := self._next_at - monotonic()) > _TICK_S:
                asyncio.get_running_loop().call_later(wait_s, self._deal_what_is_due)
                return
            if self._waiting[0]():  # still in the queue, since it may ask for another turn
                self._next_at += self._apart_s
            self._waiting.popleft()
