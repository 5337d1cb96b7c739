"""Collects a generator's measurements in plain lists, and bins them once a second."""

from collections import defaultdict
from collections.abc import Callable
from math import inf

import numpy as np

from sweep_core.stats.requests import Outcome
from sweep_loadtest.engine.stats import LoadStats

# Called with each measured request's name, outcome, seconds, reply size and cause of failure.
Listener = Callable[[str, Outcome, float, int, str], None]


class Recorder:
    """Holds the measurements since the last report.

    A request is measured if it was due between `opens` and `closes`, however late it ends.
    """

    def __init__(self, listener: Listener | None = None) -> None:
        self.opens = self.closes = inf
        self.listener = listener
        self.stats = LoadStats()
        self.send_delays: list[float] = []
        # Flat triples: latency, injected wait and the server's overhead; the last two may be NaN.
        self.timings: defaultdict[tuple[str, Outcome], list[float]] = defaultdict(list)

    def increment(self, counter: str, amount: float) -> None:
        self.stats.increment(counter, amount)

    def take_stats(self) -> LoadStats:
        """Return the statistics since the last call, and start afresh."""
        stats, self.stats = self.stats, LoadStats()
        stats.send_delay.record_many(self.send_delays)
        for (name, outcome), flat in self.timings.items():
            row, timings = stats.requests.row(name, outcome), np.array(flat).reshape(-1, 3)
            row.latency.record_many(timings[:, 0])
            latency, injected, server_overhead = timings[~np.isnan(timings[:, 1])].T
            row.overhead.record_many(latency - injected)
            row.injected_s = float(injected.sum())
            row.server_overhead_s = float(server_overhead.sum())
        self.send_delays.clear()
        self.timings.clear()
        return stats
