"""Adds up the generators' reports: in all, and second by second."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, inf
from typing import Any

from sweep_core.settings import Change
from sweep_core.stats.outages import Outage
from sweep_core.stats.phases import PhaseRecorder
from sweep_core.stats.requests import SHORTEST_RATE_S, Outcome
from sweep_lab.results.thresholds import Threshold
from sweep_lab.workloads.load.figures import mean_ms, served_in
from sweep_lab.workloads.load.windows import SlidingWindow
from sweep_loadtest.engine.outages import SHORTEST_OUTAGE_S
from sweep_loadtest.engine.stats import GeneratorReport, LoadStats

# A generator's load is judged over this many seconds, so that a spike cannot hide in the mean.
BUSY_WINDOW_S = 3
# A generator that woke this late was stopped or starved. It is due to wake twice a second.
STALLED_S = 0.5
# A second becomes a row without a generator whose report is this far behind the others'.
LOST_AFTER_S = 5


def score_of(stats: LoadStats) -> float | None:
    """The points of the checked boards; None if the server did not report them all."""
    counters = Counter(stats.counters)
    return (
        float(counters["score"]) if counters["boards_with_points"] == counters["boards"] else None
    )


@dataclass
class GeneratorTotals:
    """One generator's part. It has sent for `ran_s`, and been answered in `seconds_up`, by URL."""

    node: str = ""
    requests: int = 0
    ran_s: float = 0
    cpu_s: float = 0
    busy_s: float = 0
    has_finished: bool = False
    recent_busy_s: deque[float] = field(default_factory=lambda: deque(maxlen=BUSY_WINDOW_S))
    outages: list[tuple[str, float, float]] = field(default_factory=list)
    seconds_up: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))

    def refutes(self, url: str, start: float, end: float) -> bool:
        """Whether it was served throughout a stretch that another generator took for an outage."""
        seconds = range(ceil(start), round(end))
        saw_it_too = any(url == its and a < end and start < b for its, a, b in self.outages)
        return bool(seconds) and not saw_it_too and self.seconds_up[url].issuperset(seconds)


class Timeline:
    """A test's `total`, and `rows` of the requests that left or ended in each second.

    Attributes:
        late: The part of `total` that is in no row, as it came after the last.
        warm_up: The workload's counters from before the test.
        windows: One for each of the `thresholds` that has a window.
        opened_at: When the test began, by `time.monotonic`.
        changes: Those of the server's settings and of the options that are known so far.
        latest: The last row's statistics, and each generator's report of it.
    """

    def __init__(
        self, workers: int, thresholds: Sequence[Threshold] = (), *, has_a_score: bool = True
    ) -> None:
        self.total, self.late, self.warm_up = LoadStats(), LoadStats(), LoadStats()
        self.rows: list[dict[str, Any]] = []
        self.windows = {each: SlidingWindow(each) for each in thresholds if each.window_s}
        self.generators = [GeneratorTotals() for _ in range(workers)]
        self.duration_s = 0.0
        self.opened_at = inf
        self.changes: list[Change] = []
        self.latest: tuple[LoadStats, list[GeneratorReport]] = LoadStats(), []
        self.phase_recorder = PhaseRecorder()
        self.is_closed = False
        self.peak_busy = 0.0
        self.user_s = 0.0
        self.stalled_seconds: set[int] = set()
        self._score: float | None = 0.0 if has_a_score else None
        self._seconds: defaultdict[int, list[GeneratorReport]] = defaultdict(list)

    @property
    def unfinished(self) -> int:
        return sum(not each.has_finished for each in self.generators)

    @property
    def generator_cpu(self) -> float:
        """The busiest generator's share of a core."""
        return min(max(each.cpu_s for each in self.generators) / max(self.duration_s, 1e-6), 1)

    @property
    def generator_busy(self) -> float:
        """The highest share of time that a generator spent on a core or waiting for one."""
        busy_s = max(each.busy_s for each in self.generators)
        return max(self.peak_busy, busy_s / max(self.duration_s, 1))

    def outages(self) -> list[Outage]:
        """The generators' findings, joined. A stalled one cannot tell the server's silence."""
        joined: list[Outage] = []
        for url, start, end in sorted(self.total.outages):
            stalled = self.stalled_seconds.intersection(range(int(start), int(end) + 1))
            if stalled and end - start < len(stalled) + 2:
                continue
            if end - start >= 1 and any(each.refutes(url, start, end) for each in self.generators):
                continue
            if joined and joined[-1]["server"] == url and start <= joined[-1]["to_s"]:
                joined[-1]["to_s"] = max(joined[-1]["to_s"], round(end, 2))
            elif end - start >= SHORTEST_OUTAGE_S:
                joined.append({"server": url, "from_s": round(start, 2), "to_s": round(end, 2)})
        return sorted(joined, key=lambda outage: outage["from_s"])

    def add(self, report: GeneratorReport) -> None:
        generator = self.generators[report.worker]
        generator.node, generator.has_finished = report.node, report.is_last
        self.opened_at = min(self.opened_at, report.opened_at)
        if report.second < 0:
            self.warm_up.merge(report.stats)
            return
        self.total.merge(report.stats)
        if len(self.generators) > 1:
            generator.outages += report.stats.outages
            for url in report.stats.servers_up:
                generator.seconds_up[url].add(report.second)
        generator.requests += report.stats.requests.count()
        if not report.span_s:
            self.late.merge(report.stats)
            late = report.stats.requests
            self.phase_recorder.add(self.duration_s, 0, late, late.answered().latency, self.changes)
            return
        generator.ran_s = report.second + report.span_s
        self.duration_s = max(self.duration_s, generator.ran_s)
        self.user_s += report.users * report.span_s
        if report.lag_s >= STALLED_S:
            self.stalled_seconds.add(report.second)
        generator.cpu_s += report.cpu_s
        generator.busy_s += report.busy_s
        generator.recent_busy_s.append(report.busy_s)
        self.peak_busy = max(self.peak_busy, sum(generator.recent_busy_s) / BUSY_WINDOW_S)
        if report.second < len(self.rows):  # it was taken for lost
            self.stalled_seconds.add(report.second)
            return
        self._seconds[report.second].append(report)
        for second in sorted(self._seconds):
            is_whole = len(self._seconds[second]) == len(self.generators)
            if is_whole or second <= report.second - LOST_AFTER_S:
                self._add_row(self._seconds.pop(second))

    def close(self) -> None:
        """Make rows of the seconds that a lost generator never reported."""
        self.is_closed = True
        for second in sorted(self._seconds):
            self._add_row(self._seconds.pop(second))

    def _add_row(self, reports: list[GeneratorReport]) -> None:
        second, span_s = LoadStats(), max(report.span_s for report in reports)
        for report in reports:
            second.merge(report.stats)
        self.latest = second, sorted(reports, key=lambda report: report.worker)
        if self._score is not None:
            self._score = None if (won := score_of(second)) is None else self._score + won

        def rate(count: int) -> float | None:
            return round(count / span_s, 3) if span_s >= SHORTEST_RATE_S else None

        end_s, answered = round(reports[0].second + span_s, 3), second.requests.answered()
        self.phase_recorder.add(end_s, span_s, second.requests, answered.latency, self.changes)
        for window in self.windows.values():
            window.add(end_s, span_s, second)
        latency = answered.latency.summary()
        self.rows.append(
            {
                "t_s": end_s,
                "users": sum(report.users for report in reports) or None,
                "target_rate": round(sum(report.target_rate for report in reports), 3) or None,
                "requests_per_second": rate(second.sent),
                "errors": second.requests.count(Outcome.FAILED),
                "p50_ms": latency.get("p50_ms"),
                "p99_ms": latency.get("p99_ms"),
                "score": self._score,
                "served_per_second": rate(served_in(second)),
                "injected_ms": mean_ms(answered.injected_s, answered),
                "queue_ms": mean_ms(second.queued.answered().latency.total_s, answered),
            }
        )
