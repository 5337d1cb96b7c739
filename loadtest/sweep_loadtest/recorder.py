"""Takes a generator's measurements cheaply, and files them in a tally once a second."""

from collections import defaultdict
from collections.abc import Callable
from math import inf

import numpy as np

from sweep_core.messages import Breakdown
from sweep_core.wire import Endpoint
from sweep_loadtest.tally import Outcome, Tally

# Told each measured request's endpoint, outcome, seconds, reply size and cause of failure.
Listener = Callable[[Endpoint, Outcome, float, int, str], None]


class Recorder:
    """A request is measured if it was due between `opens` and `closes`, however late it ends."""

    def __init__(self, listener: Listener | None = None) -> None:
        self.opens = self.closes = inf
        self.listener = listener
        self.tally = Tally()
        self.send_delays: list[float] = []
        # Threes: latency, injected wait and the server's overhead; the last two may be NaN.
        self.timings: defaultdict[tuple[Endpoint, Outcome], list[float]] = defaultdict(list)

    def checked(self, board: Breakdown | None) -> None:
        self.tally.boards += 1
        if board:
            self.tally.boards_with_points += 1
            self.tally.score += board.points

    def take_tally(self) -> Tally:
        tally, self.tally = self.tally, Tally()
        tally.send_delay.record_many(self.send_delays)
        for (endpoint, outcome), flat in self.timings.items():
            row, timings = tally.row(endpoint, outcome), np.array(flat).reshape(-1, 3)
            row.latency.record_many(timings[:, 0])
            latency, injected, server_overhead = timings[~np.isnan(timings[:, 1])].T
            row.overhead.record_many(latency - injected)
            row.injected_s = float(injected.sum())
            row.server_overhead_s = float(server_overhead.sum())
        self.send_delays.clear()
        self.timings.clear()
        return tally
