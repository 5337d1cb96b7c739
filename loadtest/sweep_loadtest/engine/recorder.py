"""Collects a generator's measurements in plain lists, and bins them once a second."""

from collections import defaultdict
from collections.abc import Callable
from math import inf, isnan, nan

import numpy as np

from sweep_core.stats.requests import ANSWERED, Outcome
from sweep_loadtest.engine.outages import OutageDetector
from sweep_loadtest.engine.stats import LoadStats

# Called with each measured request's name, outcome, seconds, reply size and cause of failure.
Listener = Callable[[str, Outcome, float, int, str], None]

# A reply may come this much later than usual after the test's end, and still count as served.
BACKLOG_AFTER_S = 0.1


class Recorder:
    """Holds the measurements since the last report.

    A request is measured if it was due between `opens` and `closes`, however late it ends.
    """

    def __init__(self, listener: Listener | None = None) -> None:
        self.opens = self.closes = inf
        self.listener = listener
        self.stats = LoadStats()
        self.send_delays: list[float] = []
        # Flat fours: latency, injected wait, the server's overhead and the wait for a handler. The
        # middle two may be NaN.
        self.timings: defaultdict[tuple[str, Outcome], list[float]] = defaultdict(list)
        self.detectors: defaultdict[str, OutageDetector] = defaultdict(OutageDetector)
        # By name, twice the least time so far that a reply took beyond any wait that it reported.
        self.usual_s: dict[str, float] = {}
        # The latest moment at which the server is known to have begun on a request that it answered
        # after the end. A queue that drains moves it on, and a long wait's reply does not.
        self.last_begun = -inf
        self._after_the_end: list[tuple[str, float]] = []

    def increment(self, counter: str, amount: float) -> None:
        self.stats.increment(counter, amount)

    def note_late_reply(self, now: float, injected_s: float, served_name: str = "") -> None:
        """Note a reply after the end. That of a measured request that was served has its name."""
        begun = now if isnan(injected_s) else now - injected_s
        self.last_begun = max(self.last_begun, begun)
        if served_name:
            self._after_the_end.append((served_name, begun - self.closes))

    def take_stats(self) -> LoadStats:
        """Return the statistics since the last call, and start afresh."""
        stats, self.stats = self.stats, LoadStats()
        stats.send_delay.record_many(self.send_delays)
        for (name, outcome), flat in self.timings.items():
            row, timings = stats.requests.row(name, outcome), np.array(flat).reshape(-1, 4)
            row.latency.record_many(timings[:, 0])
            latency, injected, server_overhead, queued = timings[~np.isnan(timings[:, 1])].T
            row.overhead.record_many(latency - injected - queued)
            if queued.any():
                stats.queued.row(name, outcome).latency.record_many(queued[queued > 0])
            row.injected_s = float(injected.sum())
            row.server_overhead_s = float(server_overhead.sum())
            if outcome in ANSWERED:
                waits = np.nan_to_num(timings[:, 1]) + timings[:, 3]
                least_s = float((timings[:, 0] - waits).min())
                self.usual_s[name] = min(self.usual_s.get(name, inf), 2 * least_s)
        stats.backlog = sum(
            late_s > BACKLOG_AFTER_S + self.usual_s.get(name, nan)
            for name, late_s in self._after_the_end
        )
        for url, detector in self.detectors.items():
            while detector.found:
                start, end = (min(each, self.closes) - self.opens for each in detector.found.pop())
                stats.outages.append((url, start, end))
        self.send_delays.clear()
        self.timings.clear()
        self._after_the_end.clear()
        return stats
