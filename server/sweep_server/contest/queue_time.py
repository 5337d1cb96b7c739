"""Estimates how long requests have lain unread in the server's sockets, by sampling."""

from asyncio import BaseTransport
from collections.abc import Callable
from math import inf

from sweep_core import kernel_waits

MAX_STRIDE = 251  # a prime, so as not to fall in step with a client's connections
MAX_GAP_S = 0.02


def seconds_since_data(transport: BaseTransport) -> float | None:
    """How long ago the kernel last received data on a connection, or None if it cannot tell."""
    if transport.is_closing():
        return None
    return kernel_waits.seconds_since_data(transport.get_extra_info("socket").fileno())


class QueueTime:
    """Each sample stands for the requests up to the next one.

    After a gap, which a trickle and a pause of the process both leave, every request is sampled.
    The stride then grows as an eighth of the requests since, so a backlog of any length is
    measured to about that share.
    """

    def __init__(
        self, measure: Callable[[BaseTransport], float | None] = seconds_since_data
    ) -> None:
        self._measure = measure
        self._is_known = kernel_waits.ARE_REPORTED
        self._settled_s = self._sample_s = 0.0
        self._stride = self._left = self._since_gap = 0
        self._gap_at = -inf

    @property
    def total_s(self) -> float | None:
        return self._sum_s() if self._is_known else None

    def count(self, now: float, transport: BaseTransport) -> None:
        """Count a request that has just been read from `transport`."""
        if not self._left or now > self._gap_at:
            self._sample(now, transport)
        self._left -= 1

    def _sum_s(self) -> float:
        return self._settled_s + self._sample_s * (self._stride - self._left)

    def _sample(self, now: float, transport: BaseTransport) -> None:
        self._settled_s = self._sum_s()
        self._since_gap = 0 if now > self._gap_at else self._since_gap + self._stride
        self._stride = self._left = min(1 + self._since_gap // 8, MAX_STRIDE)
        self._gap_at = now + MAX_GAP_S
        if (seconds := self._measure(transport)) is not None:
            self._sample_s = seconds
        elif not transport.is_closing():
            self._is_known = False
