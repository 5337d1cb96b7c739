"""Ctrl-C and SIGTERM as requests to stop, which long work answers when it can do so cleanly."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class StopRequests:
    """Counts requests to stop. One makes it true, a second `urgent`, and a third interrupts."""

    count: int = 0

    def __bool__(self) -> bool:
        return self.count > 0

    @property
    def urgent(self) -> bool:
        return self.count > 1


@contextmanager
def stop_requests() -> Iterator[StopRequests]:
    """Count Ctrl-C and SIGTERM during this block, in place of their usual effect."""
    requests = StopRequests()

    def note(*_: object) -> None:
        requests.count += 1
        if requests.count > 2:
            raise KeyboardInterrupt

    before = {each: signal.signal(each, note) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield requests
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
