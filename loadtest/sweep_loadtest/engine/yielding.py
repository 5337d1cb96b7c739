"""Lets requests and replies through during a report's work, whose pauses would count as latency."""

from collections.abc import Callable
from time import monotonic
from typing import ParamSpec, TypeVar

import gevent

P = ParamSpec("P")
T = TypeVar("T")

_SLICE_S = 0.0005
# A loop that keeps us waiting this long is saturated, and the report must not fall behind.
_CROWDED_S, _HURRY_S = 0.01, 0.5

_next_yield_at = 0.0


def yielding(step: Callable[P, T]) -> Callable[P, T]:
    """Wrap one small step of the work, so that a run of them gives way every half a millisecond."""

    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        global _next_yield_at
        if (now := monotonic()) > _next_yield_at:
            gevent.sleep(1e-6)  # a sleep of 0 would not poll the sockets
            is_crowded = monotonic() - now > _CROWDED_S
            _next_yield_at = monotonic() + (_HURRY_S if is_crowded else _SLICE_S)
        return step(*args, **kwargs)

    return run
