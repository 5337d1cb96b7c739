"""A load test's statistics, in a form that travels between processes and adds up."""

import errno
from enum import StrEnum
from typing import Any

from msgspec import Struct, field

from sweep_core.stats.histogram import Histogram
from sweep_core.stats.requests import Outcome, RequestStats, add_cause


class UnsentCause(StrEnum):
    """Why a request that was due never left."""

    LATE = "the generator fell a second behind; add processes, or lower the load"
    FILES = "the generator reached its limit on open files; raise it with ulimit -n"
    PORTS = "this machine ran out of ports or socket buffers"
    IN_FLIGHT = "a generator had as many requests awaiting replies as it can hold"
    USERS = "no user was free for the task; too many were busy, or ended in on_start"


# These errors are the generator's own, and say nothing of the server.
OWN_LIMITS: dict[int | None, UnsentCause] = {
    **dict.fromkeys((errno.EMFILE, errno.ENFILE), UnsentCause.FILES),
    **dict.fromkeys((errno.EADDRNOTAVAIL, errno.ENOBUFS), UnsentCause.PORTS),
}


class LoadStats(Struct):
    """The measured requests, how late they were sent, and the workload's own `counters`.

    Attributes:
        queued: Those that waited for one of the server's handlers, with that time as `latency`.
        sent: The measured requests that left. `requests` has those that ended.
        backlog: Those answered too long after the test's end to count as served in it.
        housekeeping: The requests outside the measured window, which are not in `requests`.
        counters: A counter is absent until its first increment.
        lost_s: The time that users spent on failed or refused requests, and pausing after them.
        outages: Each one's URL, start and end, in seconds of the test. They may overlap.
        connections_at_drop: The most that a generator had held when one was first dropped.
        timed_out: Those of the failed that were given up on, with the time until then.
        warm_up_answers: By name, the warm-up's requests that were answered during the test.
        warm_up_backlog: Those of them that came as late as `backlog` does after the test.
        servers_up: The URLs that answered. It is a single report's, and does not add up.
        tasks: Those of a locustfile that an open model started.
        task_errors: The exceptions that a locustfile's users raised, by cause.
    """

    requests: RequestStats = field(default_factory=RequestStats)
    send_delay: Histogram = field(default_factory=Histogram)
    unsent: int = 0
    housekeeping: int = 0
    counters: dict[str, float] = {}
    sent: int = 0
    backlog: int = 0
    unsent_causes: dict[UnsentCause, int] = {}
    lost_s: dict[Outcome, float] = {}
    outages: list[tuple[str, float, float]] = []
    connections_at_drop: int | None = None
    queued: RequestStats = field(default_factory=RequestStats)
    timed_out: RequestStats = field(default_factory=RequestStats)
    warm_up_answers: dict[str, int] = {}
    warm_up_backlog: int = 0
    servers_up: list[str] = []
    tasks: int = 0
    task_errors: dict[str, int] = {}

    def note_unsent(self, cause: UnsentCause, count: int = 1) -> None:
        self.unsent += count
        self.unsent_causes[cause] = self.unsent_causes.get(cause, 0) + count

    def note_lost_time(self, outcome: Outcome, seconds: float) -> None:
        self.lost_s[outcome] = self.lost_s.get(outcome, 0) + seconds

    def note_drop(self, connections: int) -> None:
        self.connections_at_drop = min(self.connections_at_drop or connections, connections)

    def increment(self, counter: str, amount: float) -> None:
        self.counters[counter] = self.counters.get(counter, 0) + amount

    def merge(self, other: "LoadStats") -> None:
        self.requests.merge(other.requests)
        self.queued.merge(other.queued)
        self.send_delay.merge(other.send_delay)
        self.sent += other.sent
        self.backlog += other.backlog
        self.timed_out.merge(other.timed_out)
        for name, count in other.warm_up_answers.items():
            self.warm_up_answers[name] = self.warm_up_answers.get(name, 0) + count
        self.warm_up_backlog += other.warm_up_backlog
        self.tasks += other.tasks
        for error, count in other.task_errors.items():
            add_cause(self.task_errors, error, count)
        self.outages += other.outages
        for cause, count in other.unsent_causes.items():
            self.note_unsent(cause, count)
        for outcome, seconds in other.lost_s.items():
            self.note_lost_time(outcome, seconds)
        if other.connections_at_drop:
            self.note_drop(other.connections_at_drop)
        self.housekeeping += other.housekeeping
        for counter, amount in other.counters.items():
            self.increment(counter, amount)


class GeneratorReport(Struct, tag=True):
    """One second of one generator, on the machine called `node`.

    Attributes:
        second: Below 0 in a warm-up, whose `stats` hold only counters.
        span_s: 0 once the test is over and replies drain.
        busy_s: Its CPU time, `cpu_s`, plus the time that it spent waiting for a core.
        lag_s: The most by which it woke late, during which it neither sent nor read.
        opened_at: When its second 0 began, by the master's `time.monotonic`.
    """

    worker: int
    second: int
    span_s: float
    cpu_s: float
    busy_s: float
    users: int
    target_rate: float
    is_last: bool
    stats: LoadStats
    lag_s: float = 0
    opened_at: float = 0
    node: str = ""


def decode_histogram(_: type, parts: Any) -> Histogram:
    return Histogram.decode(*parts)
