"""Waiting for Ray workers, which may have no CPU to run on. Import this inside `ray_session`."""

from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any

import ray

REMIND_EVERY_S = 15


def poll_until_done(refs: list[Any], poll_s: float, remind: Callable[[int], None]) -> Iterator[int]:
    """Yield how many of `refs` are pending, every `poll_s`; now and then, pass that to `remind`."""
    reminded = monotonic()
    while pending := ray.wait(refs, num_returns=len(refs), timeout=poll_s)[1]:
        yield len(pending)
        if monotonic() - reminded > REMIND_EVERY_S:
            reminded = monotonic()
            remind(len(pending))
