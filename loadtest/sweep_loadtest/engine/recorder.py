"""Collects a generator's measurements in plain lists, and bins them once a second."""

from collections import defaultdict, deque
from collections.abc import Callable
from math import inf, isnan, nan

import numpy as np

from sweep_core.stats.requests import ANSWERED, Outcome
from sweep_loadtest.engine.config import LoadTest
from sweep_loadtest.engine.outages import OutageDetector
from sweep_loadtest.engine.stats import LoadStats, UnsentCause

# Called with each measured request's name, outcome, seconds, reply size and cause of failure.
Listener = Callable[[str, Outcome, float, int, str], None]
# What a reply told, in seconds: the injected wait, the server's overhead, the wait for a handler.
Waits = tuple[float, float, float]
UNTOLD: Waits = nan, nan, 0.0

# A reply may come this much later than usual after the test's end, and still count as served.
BACKLOG_AFTER_S = 0.1
# What is usual for a reply that tells no wait is learnt in a test's first tenth, up to this long.
EARLY_S = 5


class Recorder:
    """Holds the measurements since the last report.

    The load `begins` with any warm-up. A request is measured if it was due between `opens` and
    `closes`, however late it ends.

    Args:
        busy_rate: Silence is an outage only after a second with this many answers.
    """

    def __init__(self, listener: Listener | None = None, busy_rate: int = 0) -> None:
        self.begins = self.opens = self.closes = inf
        self.listener = listener
        self.stats = LoadStats()
        self.send_delays: list[float] = []
        # Flat fours: the latency and the `Waits`.
        self.timings: defaultdict[tuple[str, Outcome], list[float]] = defaultdict(list)
        self.detectors: defaultdict[str, OutageDetector] = defaultdict(OutageDetector)
        # The latest moment at which the server is known to have begun on a request that it answered
        # after the end. A queue that drains moves it on, and a long wait's reply does not.
        self.last_begun = -inf
        self._busy_rate, self._answers = busy_rate, deque[int](maxlen=2)
        # By name, twice the least time so far that a reply took beyond any wait that it reported.
        self._usual_s: dict[str, float] = {}
        self._overdue_after_s: dict[str, float] = {}
        self._early_until = -inf
        self._slowest_early_s: dict[str, float] = {}
        self._after_the_end: list[tuple[str, float]] = []

    def open(self, now: float, test: LoadTest) -> None:
        self.begins, self.opens = now, now + test.warmup_s
        self.closes = self.opens + test.duration_s
        self._early_until = self.opens + min(test.duration_s / 10, EARLY_S)

    def record(
        self,
        name: str,
        outcome: Outcome,
        due: float,
        sent: float,
        now: float,
        waits: Waits,
        detector: OutageDetector,
        is_up: bool,
    ) -> None:
        """Record a measured request. `is_up` says whether its end shows the server to be so."""
        wait_s, overhead_s, queued_s = waits
        self.timings[name, outcome].extend((now - due, wait_s, overhead_s, queued_s))
        if not is_up:
            detector.failed(sent, now)
            return
        if now > self.closes and outcome in ANSWERED:
            self._after_the_end.append((name, now - self.closes - (waits is not UNTOLD and wait_s)))
        if waits is UNTOLD:
            wait_s = self._overdue_after_s.get(name, nan)
            if due < self._early_until and now - due > self._slowest_early_s.get(name, 0):
                self._slowest_early_s[name] = now - due
        detector.answered(sent, sent + queued_s + wait_s, now)

    def increment(self, counter: str, amount: float) -> None:
        self.stats.increment(counter, amount)

    def note_failure(self, name: str, cause: str) -> None:
        self.stats.requests.note_failure(f"{name}: {cause}")

    def note_unsent(self, cause: UnsentCause, due: float) -> None:
        if due >= self.opens:
            self.stats.note_unsent(cause)

    def note_lost_time(self, outcome: Outcome, start: float, end: float) -> None:
        if (lost_s := min(end, self.closes) - max(start, self.opens)) > 0:
            self.stats.note_lost_time(outcome, lost_s)

    def note_late_reply(self, now: float, injected_s: float) -> None:
        self.last_begun = max(self.last_begun, now if isnan(injected_s) else now - injected_s)

    def take_counters(self) -> LoadStats:
        """Return the workload's counters since the last call, which is all a warm-up reports."""
        counters, self.stats.counters = self.stats.counters, {}
        return LoadStats(counters=counters)

    def take_stats(self) -> LoadStats:
        """Return the statistics since the last call, and start afresh."""
        stats, self.stats = self.stats, LoadStats()
        stats.send_delay.record_many(self.send_delays)
        for (name, outcome), flat in self.timings.items():
            self._bin(stats, name, outcome, np.fromiter(flat, float, len(flat)).reshape(-1, 4))
        if answers := stats.requests.count(*ANSWERED):
            self._answers.append(answers)
            self._overdue_after_s = self._usual_s if max(self._answers) >= self._busy_rate else {}
        stats.backlog = sum(
            late_s > BACKLOG_AFTER_S + max(self._usual_s[name], self._slowest_early_s.get(name, 0))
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

    def _bin(self, stats: LoadStats, name: str, outcome: Outcome, timings: np.ndarray) -> None:
        row = stats.requests.row(name, outcome)
        row.latency.record_many(timings[:, 0])
        if len(told := timings[~np.isnan(timings[:, 1])]):
            latency, injected, server_overhead, queued = told.T
            row.overhead.record_many(latency - injected - queued)
            if queued.any():
                stats.queued.row(name, outcome).latency.record_many(queued[queued > 0])
            row.injected_s = float(injected.sum())
            row.server_overhead_s = float(server_overhead.sum())
        if outcome in ANSWERED:
            waits = np.nan_to_num(timings[:, 1]) + timings[:, 3]
            least_s = float((timings[:, 0] - waits).min())
            self._usual_s[name] = min(self._usual_s.get(name, inf), 2 * least_s)
