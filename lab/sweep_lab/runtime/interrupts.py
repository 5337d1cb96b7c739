"""Ctrl-C, SIGTERM and SIGHUP as requests to stop, which long work answers when it can."""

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
def stop_requests(counter: StopRequests | None = None) -> Iterator[StopRequests]:
    """Count Ctrl-C, SIGTERM and SIGHUP during this block, in place of their usual effect."""
    requests = StopRequests() if counter is None else counter

    def note(*_: object) -> None:
        requests.count += 1
        if requests.count > 2:
            raise KeyboardInterrupt

    def note_hangup(*_: object) -> None:
        # A closing terminal sends several, so any more are ignored, after this block too.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        before.pop(signal.SIGHUP, None)
        requests.count = max(requests.count, 1)

    before = {each: signal.signal(each, note) for each in (signal.SIGINT, signal.SIGTERM)}
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        before[signal.SIGHUP] = signal.signal(signal.SIGHUP, note_hangup)
    try:
        yield requests
    finally:
        for each, handler in list(before.items()):
            signal.signal(each, handler)
