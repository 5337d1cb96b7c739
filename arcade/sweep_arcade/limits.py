"""A rate limit for each of many clients."""

from collections.abc import Callable, Hashable
from math import ceil

from sweep_arcade.refusals import RateLimited

REFILL_S = 120  # an empty allowance is full again after this long


class RateLimit:
    """A token bucket for each key, kept as the time at which it will be full again."""

    def __init__(self, what: str, burst: int, clock: Callable[[], float]) -> None:
        self._what = what
        self._cost_s = REFILL_S / burst
        self._clock = clock
        self._full_at: dict[Hashable, float] = {}
        self._swept_at = clock()

    def spend(self, key: Hashable) -> None:
        now = self._clock()
        if now - self._swept_at > REFILL_S:
            self._full_at = {key: at for key, at in self._full_at.items() if at > now}
            self._swept_at = now
        full_at = max(self._full_at.get(key, now), now) + self._cost_s
        wait_s = full_at - now - REFILL_S
        if wait_s > self._cost_s / 2:  # not zero, or rounding could cut a burst short by one
            retry_after = str(ceil(wait_s))
            message = f"too many {self._what}; try again in {retry_after} s"
            raise RateLimited(message, {"Retry-After": retry_after})
        self._full_at[key] = full_at
