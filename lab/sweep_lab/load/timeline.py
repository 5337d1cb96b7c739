"""Adds up the generators' reports: in all, and second by second."""

from collections import defaultdict, deque
from typing import Any

from sweep_loadtest.tally import Outcome, Report, Tally

# A generator's load is judged over this many seconds, so that a spike cannot hide in the mean.
BUSY_WINDOW_S = 3
# A last row that is shorter than this holds too few replies for a rate.
SHORTEST_RATE_S = 0.5


class Timeline:
    """A row counts the requests that ended in its second. Seconds after the test have no row."""

    def __init__(self, workers: int) -> None:
        self.total = Tally()
        self.rows: list[dict[str, Any]] = []
        self.duration_s = 0.0
        self.unfinished = workers
        self.peak_busy = 0.0
        self._workers = workers
        self._score: float | None = 0.0
        self._seconds: defaultdict[int, list[Report]] = defaultdict(list)
        self._cpu_s = [0.0] * workers
        self._recent = [deque[float](maxlen=BUSY_WINDOW_S) for _ in range(workers)]
        self._busy_s = [0.0] * workers

    @property
    def generator_cpu(self) -> float:
        """The busiest generator's share of a core."""
        return min(max(self._cpu_s) / max(self.duration_s, 1e-6), 1)

    @property
    def generator_busy(self) -> float:
        """The highest share of time that a generator spent on a core or waiting for one."""
        return max(self.peak_busy, max(self._busy_s) / max(self.duration_s, 1))

    def add(self, report: Report) -> None:
        self.total.merge(report.tally)
        self.unfinished -= report.is_last
        if not report.span_s:
            return
        self.duration_s = max(self.duration_s, report.second + report.span_s)
        self._cpu_s[report.worker] += report.cpu_s
        self._busy_s[report.worker] += report.busy_s
        recent = self._recent[report.worker]
        recent.append(report.busy_s)
        self.peak_busy = max(self.peak_busy, sum(recent) / BUSY_WINDOW_S)
        self._seconds[report.second].append(report)
        if len(self._seconds[report.second]) == self._workers:
            self._add_row(self._seconds.pop(report.second))

    def close(self) -> None:
        """Make rows of the seconds that a lost generator never reported."""
        for second in sorted(self._seconds):
            self._add_row(self._seconds.pop(second))

    def _add_row(self, reports: list[Report]) -> None:
        tally, span_s = Tally(), max(report.span_s for report in reports)
        for report in reports:
            tally.merge(report.tally)
        if self._score is not None:
            is_told = tally.boards_with_points == tally.boards
            self._score = self._score + tally.score if is_told else None
        rate = round(tally.count(*Outcome) / span_s, 3) if span_s >= SHORTEST_RATE_S else None
        latency = tally.answered().latency.summary()
        self.rows.append(
            {
                "t_s": round(reports[0].second + span_s, 3),
                "users": sum(report.users for report in reports) or None,
                "target_rate": round(sum(report.target_rate for report in reports), 3) or None,
                "requests_per_second": rate,
                "errors": tally.count(Outcome.FAILED),
                "p50_ms": latency.get("p50_ms"),
                "p99_ms": latency.get("p99_ms"),
                "score": self._score,
            }
        )
