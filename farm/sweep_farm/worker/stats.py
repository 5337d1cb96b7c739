"""What happened in a stretch of play. Workers send these, and the driver adds them up."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum

from sweep_core.latency import Latency
from sweep_core.stats.requests import ANSWERED, Outcome, RequestStats
from sweep_core.wire import MOVES, Endpoint
from sweep_farm.worker.path import Part

MAX_DISTINCT_TRACEBACKS = 10
_BY_KEY = (
    "seconds",
    "path_seconds",
    "served",
    "failed",
    "solves",
    "solve_seconds",
    "proved",
    "proved_boards",
    "faults",
    "warnings",
    "expected_failures",
)


class Fault(StrEnum):
    FAILED_CONNECTS = "failed_connects"
    CONNECTION_CUTS = "connection_cuts"
    FLAGS_IN_DOUBT = "flags_in_doubt"
    DEALS_IN_DOUBT = "deals_in_doubt"
    CHECKS_IN_DOUBT = "checks_in_doubt"
    BOARDS_LOST = "boards_lost"
    BOARDS_CUT_SHORT = "boards_cut_short"
    BOARDS_SPOILT = "boards_spoilt"
    BOARDS_RECLAIMED = "boards_reclaimed"
    WORKERS_LOST = "workers_lost"
    WORKERS_STUCK = "workers_stuck"
    STRATEGY_FAILURES = "strategy_failures"


class ExpectedFailure(StrEnum):
    """A failure that the user asked for, by the server's settings or by `--timeout`."""

    INJECTED = "injected error"
    QUEUE_FULL = "the queue was full"
    TIMEOUT = "no reply within --timeout"


def _sums() -> defaultdict[str, float]:
    return defaultdict(float)


@dataclass
class PlayStats:
    """Totals of play.

    Attributes:
        points: Those that were confirmed board by board.
        seconds: Sums, by use.
        path_seconds: The critical paths of `timed_boards` boards, added up by part.
        path_requests: The requests on those paths.
        served, failed: Replies by shard, with a zero for each shard of a worker that reported.
        hedges: Copies of late questions. `hedges_won` were answered before their originals.
    """

    points: float = 0
    boards: int = 0
    perfect_boards: int = 0
    requests: RequestStats = field(default_factory=RequestStats)
    seconds: defaultdict[str, float] = field(default_factory=_sums)
    path_seconds: defaultdict[str, float] = field(default_factory=_sums)
    path_requests: int = 0
    timed_boards: int = 0
    served: Counter[str] = field(default_factory=Counter)
    failed: Counter[str] = field(default_factory=Counter)
    solves: Counter[str] = field(default_factory=Counter)
    solve_seconds: defaultdict[str, float] = field(default_factory=_sums)
    proved: Counter[str] = field(default_factory=Counter)
    proved_boards: Counter[str] = field(default_factory=Counter)
    faults: Counter[Fault] = field(default_factory=Counter)
    expected_failures: Counter[ExpectedFailure] = field(default_factory=Counter)
    hedges: int = 0
    hedges_won: int = 0
    warnings: Counter[str] = field(default_factory=Counter)
    tracebacks: Counter[str] = field(default_factory=Counter)

    @property
    def errors(self) -> int:
        return self.requests.count(Outcome.FAILED) + self.faults[Fault.FAILED_CONNECTS]

    @property
    def has_answers(self) -> bool:
        return self.requests.count(*ANSWERED) > 0

    @property
    def has_only_lost_workers(self) -> bool:
        """Whether workers were lost, and none has taken a board to its check."""
        faults = self.faults
        return faults[Fault.WORKERS_LOST] > 0 and self.boards == faults[Fault.BOARDS_RECLAIMED]

    def move_overhead(self, injected: Mapping[Endpoint, Latency]) -> float | None:
        """The share of the moves' round trips that was not the injected wait; None if no moves."""
        moves = [
            (row.latency, injected[Endpoint(name)])
            for name, outcome, row in self.requests
            if name in MOVES and outcome in ANSWERED
        ]
        observed_s = sum(times.total_s for times, _ in moves)
        injected_s = sum(times.count * wait.mean for times, wait in moves)
        return max(1 - injected_s / observed_s, 0) if observed_s else None

    def unqueued_boards(self, boards: int, span_s: float, *, is_server_busy: bool) -> float | None:
        """How many of `boards`, on average, were in no queue; None if none was timed.

        Time that a worker cannot explain is taken for a queue only if `is_server_busy`.
        """
        if not self.timed_boards:
            return None
        queues = [Part.WORKER, Part.STRATEGY, Part.CONNECTIONS]
        queues += [Part.SERVER, Part.UNKNOWN] * is_server_busy
        whole_s = sum(self.path_seconds.values())
        unqueued_s = whole_s - sum(self.path_seconds.get(part, 0) for part in queues)
        # The first is too low just after the boards were cut, and the second as the first ones end.
        return max(boards / whole_s, self.boards / span_s / self.timed_boards) * unqueued_s

    def note_traceback(self, text: str, times: int = 1) -> None:
        if text in self.tracebacks or len(self.tracebacks) < MAX_DISTINCT_TRACEBACKS:
            self.tracebacks[text] += times

    def add(self, other: "PlayStats") -> None:
        self.points += other.points
        self.boards += other.boards
        self.perfect_boards += other.perfect_boards
        self.path_requests += other.path_requests
        self.timed_boards += other.timed_boards
        self.hedges += other.hedges
        self.hedges_won += other.hedges_won
        self.requests.merge(other.requests)
        for name in _BY_KEY:
            sums = getattr(self, name)
            for key, amount in getattr(other, name).items():
                sums[key] += amount
        for text, times in other.tracebacks.items():
            self.note_traceback(text, times)

    def take(self) -> "PlayStats":
        """Return the totals so far and reset them in place, since many boards share this object."""
        taken = PlayStats()
        for each in fields(self):
            mine, empty = getattr(self, each.name), getattr(taken, each.name)
            setattr(taken, each.name, mine)
            setattr(self, each.name, empty)
        return taken
