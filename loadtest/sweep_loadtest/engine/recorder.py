"""Collects a generator's measurements in flat arrays, and bins them once a second."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from math import inf, isnan, nan
from struct import Struct

import numpy as np
from numpy.typing import NDArray

from sweep_core.stats.requests import ANSWERED, Outcome
from sweep_loadtest.engine.config import LoadTest
from sweep_loadtest.engine.outages import OutageDetector
from sweep_loadtest.engine.stats import LoadStats, UnsentCause
from sweep_loadtest.engine.usual import UsualLatency
from sweep_loadtest.engine.yielding import yielding

# Called with each measured request's name, outcome, seconds, reply size and cause of failure.
Listener = Callable[[str, Outcome, float, int, str], None]
# What a reply told, in seconds: the injected wait, the server's overhead, the wait for a handler.
Waits = tuple[float, float, float]
UNTOLD: Waits = nan, nan, 0.0

# A reply may come this much later than usual after the test's end, and still count as served.
BACKLOG_AFTER_S = 0.1
# A queue has not yet grown in a test's first tenth, or this long if that is less.
EARLY_S = 5

# Lists of floats would cost a pause of several milliseconds each second, which is latency too.
_pack_four = Struct("4d").pack


def _new_floats() -> "array[float]":
    return array("d")


class Recorder:
    """Holds the measurements since the last report.

    The load `begins` with any warm-up. A request is measured if it was due between `opens` and
    `closes`, however late it ends.

    Args:
        are_replies_alike: As in `GeneratorWorkload`.
    """

    def __init__(self, listener: Listener | None = None, are_replies_alike: bool = True) -> None:
        self.begins = self.opens = self.closes = inf
        self.listener = listener
        self.stats = LoadStats()
        self.send_delays = _new_floats()
        # Flat fours: the latency and the `Waits`.
        self.timings: defaultdict[tuple[str, Outcome], array[float]] = defaultdict(_new_floats)
        self.detectors = defaultdict[str, OutageDetector](lambda: OutageDetector(are_replies_alike))
        # The latest moment at which the server is known to have begun on a request that it answered
        # after the end. A queue that drains moves it on, and a long wait's reply does not.
        self.last_begun = -inf
        self._usual = UsualLatency(are_replies_alike)
        self._early_s, self._early_until = 0.0, -inf
        self._warm_up: defaultdict[str, array[float]] = defaultdict(_new_floats)
        # Answers that came after the end of their part: each one's name, and by how much.
        self._after_the_warm_up: list[tuple[str, float]] = []
        self._after_the_end: list[tuple[str, float]] = []

    def open(self, now: float, test: LoadTest) -> None:
        self.begins, self.opens = now, now + test.warmup_s
        self.closes = self.opens + test.duration_s
        self._early_s = min(test.duration_s / 10, EARLY_S)
        self._early_until = self.opens + self._early_s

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
        """Record a request of the test or its warm-up. `is_up` says what it shows of the server."""
        wait_s, overhead_s, queued_s = waits
        if due >= self.opens:
            self.timings[name, outcome].frombytes(
                _pack_four(now - due, wait_s, overhead_s, queued_s)
            )
            if now > self.closes and outcome in ANSWERED:
                self._after_the_end.append((name, _begun(now, wait_s) - self.closes))
        elif outcome in ANSWERED:
            self._note_warm_up_answer(name, due, now, waits)
        if not is_up:
            detector.failed(sent, now)
            return
        if waits is UNTOLD:
            wait_s = self._usual.overdue_after_s.get(name, nan)
            if due < self._early_until and (due >= self.opens or due < self.begins + self._early_s):
                self._usual.note_early(name, now - due, is_warm_up=due < self.opens)
        detector.answered(sent, sent + queued_s + wait_s, now)

    def _note_warm_up_answer(self, name: str, due: float, now: float, waits: Waits) -> None:
        self._warm_up[name].frombytes(_pack_four(now - due, *waits))
        if self.opens < now < self.closes:
            self.stats.warm_up_answers[name] = self.stats.warm_up_answers.get(name, 0) + 1
            self._after_the_warm_up.append((name, _begun(now, waits[0]) - self.opens))

    def increment(self, counter: str, amount: float) -> None:
        self.stats.increment(counter, amount)

    def note_failure(self, name: str, cause: str) -> None:
        self.stats.requests.note_failure(f"{name}: {cause}")

    def note_timeout(self, name: str, seconds: float) -> None:
        self.stats.timed_out.record(name, Outcome.FAILED, seconds)

    def note_unsent(self, cause: UnsentCause, due: float) -> None:
        if due >= self.opens:
            self.stats.note_unsent(cause)

    def note_lost_time(self, outcome: Outcome, start: float, end: float) -> None:
        if (lost_s := min(end, self.closes) - max(start, self.opens)) > 0:
            self.stats.note_lost_time(outcome, lost_s)

    def note_late_reply(self, now: float, injected_s: float) -> None:
        self.last_begun = max(self.last_begun, _begun(now, injected_s))

    def take_counters(self) -> LoadStats:
        """Return the workload's counters since the last call, which is all a warm-up reports."""
        self._learn_from_the_warm_up()
        counters, self.stats.counters = self.stats.counters, {}
        return LoadStats(counters=counters)

    def take_stats(self) -> LoadStats:
        """Return the statistics since the last call, and start afresh."""
        stats, self.stats = self.stats, LoadStats()
        delays, self.send_delays = self.send_delays, _new_floats()
        timings, self.timings = self.timings, defaultdict(_new_floats)
        late, self._after_the_end = self._after_the_end, []
        left_over, self._after_the_warm_up = self._after_the_warm_up, []
        self._learn_from_the_warm_up()
        stats.send_delay.record_many(delays)
        for (name, outcome), flat in timings.items():
            _bin(stats, name, outcome, fours := _fours(flat))
            if outcome in ANSWERED:
                self._usual.learn(name, _beyond_waits(fours))
        stats.backlog, stats.warm_up_backlog = map(self._count_backlog, (late, left_over))
        for url, detector in self.detectors.items():
            if detector.take_has_answered():
                stats.servers_up.append(url)
            while detector.found:
                start, end = (min(each, self.closes) - self.opens for each in detector.found.pop())
                stats.outages.append((url, max(start, 0), max(end, 0)))
        return stats

    def _learn_from_the_warm_up(self) -> None:
        while self._warm_up:
            name, flat = self._warm_up.popitem()
            self._usual.learn(name, _beyond_waits(_fours(flat)))

    def _count_backlog(self, late: list[tuple[str, float]]) -> int:
        """Count the answers that only a queue explains."""
        limits_s = {name: BACKLOG_AFTER_S + self._usual.unqueued_s(name) for name in dict(late)}
        return sum(late_s > limits_s[name] for name, late_s in late)


def _begun(now: float, injected_s: float) -> float:
    """When the server began on a request that it has just answered, at the latest."""
    return now if isnan(injected_s) else now - injected_s


def _fours(flat: Sequence[float]) -> NDArray[np.float64]:
    return np.asarray(flat, float).reshape(-1, 4)


def _beyond_waits(timings: NDArray[np.float64]) -> NDArray[np.float64]:
    return timings[:, 0] - np.fmax(timings[:, 1], 0) - timings[:, 3]


@yielding
def _bin(stats: LoadStats, name: str, outcome: Outcome, timings: NDArray[np.float64]) -> None:
    row = stats.requests.row(name, outcome)
    row.latency.record_many(timings[:, 0])
    if len(told := timings[~np.isnan(timings[:, 1])]):
        latency, injected, server_overhead, queued = told.T
        row.overhead.record_many(latency - injected - queued)
        if queued.any():
            stats.queued.row(name, outcome).latency.record_many(queued[queued > 0])
        row.injected_s = float(injected.sum())
        row.server_overhead_s = float(server_overhead.sum())
