"""Whether a worker has CPU to spare. Workers and the simulator both judge it this way."""

from collections.abc import Callable

# Above this share of a core, further work delays replies by more than it can save.
_BUSY = 0.5
_WINDOW_S = 0.25


class CpuGauge:
    """Follows the share of the last moments for which a worker was busy.

    Args:
        clock: The time, in seconds.
        busy_s: The seconds so far in which it worked, or waited for a core.
    """

    def __init__(self, clock: Callable[[], float], busy_s: Callable[[], float]) -> None:
        self._clock, self._busy_s = clock, busy_s
        self._read_at, self._read_s, self._share = clock(), busy_s(), 0.0

    def has_spare(self) -> bool:
        if (span_s := (now := self._clock()) - self._read_at) >= _WINDOW_S:
            busy_s = self._busy_s()
            self._read_at, self._read_s, self._share = now, busy_s, (busy_s - self._read_s) / span_s
        return self._share < _BUSY
