"""Thresholds over a sliding window, which a long good stretch cannot dilute."""

import pickle
from collections import deque
from copy import deepcopy

from sweep_lab.results.thresholds import Threshold, ThresholdCheck
from sweep_lab.workloads.load.figures import Selection
from sweep_loadtest.engine.stats import LoadStats

_COUNTS = "requests", "errors", "refused"


class SlidingWindow:
    """Moves a second at a time over the requests that ended in it, and keeps the worst figure."""

    def __init__(self, threshold: Threshold) -> None:
        assert threshold.window_s
        self._threshold, self._length = threshold, threshold.window_s
        # Each second's span and requests. A pickled histogram holds only the bins in use.
        self._seconds = deque[tuple[float, bytes]]()
        self._sum, self._span_s, self._end_s = Selection(), 0.0, 0.0
        self._worst: ThresholdCheck | None = None

    def add(self, end_s: float, span_s: float, stats: LoadStats) -> None:
        second = Selection.of(stats, self._threshold.request)
        self._seconds.append((span_s, pickle.dumps(second)))
        self._sum.add(second)
        self._span_s, self._end_s = self._span_s + span_s, end_s
        # A test's last second may be a sliver. It joins the window, whose counts are then scaled.
        while self._span_s - self._seconds[0][0] >= self._length:
            oldest_s, oldest = self._seconds.popleft()
            self._sum.add(pickle.loads(oldest), -1)
            self._span_s -= oldest_s
        if self._span_s >= self._length:
            self._worst = self._worse_with(self._sum)

    def check(self, late: LoadStats | None = None) -> ThresholdCheck:
        """The verdict so far. At the end, `late` has the replies that came after the last second.

        Those count in the last window, but not as served in it. A test that ended before its first
        window was full is judged on what it has.
        """
        worst = self._worst
        if late is not None:
            last = deepcopy(self._sum)
            if self._threshold.key not in ("served_per_second", "requests"):
                last.add(Selection.of(late, self._threshold.request))
            worst = self._worse_with(last)
        return worst or self._threshold.check({self._threshold.key: None})

    def _worse_with(self, window: Selection) -> ThresholdCheck | None:
        threshold, worst = self._threshold, self._worst
        if (value := window.figure(threshold, self._span_s)) is None:
            return worst
        if threshold.key in _COUNTS and self._span_s > self._length:
            value *= self._length / self._span_s
        sign = 1 if threshold.is_an_upper_limit else -1
        if worst and sign * value <= sign * (worst["value"] or 0):
            return worst
        check = threshold.check({threshold.key: value})
        check["window_s"] = round(self._end_s - self._span_s, 3), self._end_s
        return check
