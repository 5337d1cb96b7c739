"""One process's part in a load test: set up, send, await every reply, check the boards in."""

import gc
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from math import ceil
from pathlib import Path
from random import uniform
from time import monotonic, process_time

import gevent
from gevent.event import Event
from gevent.pool import Group

from sweep_core.file_limit import raise_file_limit
from sweep_loadtest.caller import Caller
from sweep_loadtest.games import PROFILES
from sweep_loadtest.pacer import Pacer
from sweep_loadtest.recorder import Listener, Recorder
from sweep_loadtest.shapes import arrivals, level
from sweep_loadtest.table import Table
from sweep_loadtest.tally import ANSWERED, Report

# A user that is refused or fails waits about this long, so as not to flood the server.
RETRY_AFTER_S = 0.5
# Connections for this much of the load are opened ahead: the default moves' longest wait.
CONNECT_AHEAD_S = 0.05
CHECK_IN_CONNECTIONS = 256
# At Python's 700, collections take half the time of a generator with many requests in flight.
GC_AFTER_ALLOCATIONS = 100_000


@dataclass(frozen=True)
class Brief:
    """`rate` is the whole test's, or 0 for a closed model; this is `worker` of `workers`."""

    urls: list[str]
    profile: str
    shape: str
    rate: float
    duration_s: float
    timeout_s: float
    worker: int
    workers: int


class Generator:
    def __init__(
        self, brief: Brief, publish: Callable[[Report], None], listener: Listener | None
    ) -> None:
        raise_file_limit()
        gc.set_threshold(GC_AFTER_ALLOCATIONS)
        self._brief = brief
        self._publish = publish
        self._recorder = Recorder(listener)
        self._profile = PROFILES[brief.profile]
        self._shared_tables = [self._new_table(url) for url in brief.urls]
        self._users, self._connecting = Group(), Group()
        self._user_numbers = count(brief.worker, brief.workers)
        self._is_open, self._is_stopped = Event(), Event()
        self._running = gevent.Greenlet(self._run)

    def start(self) -> None:
        self._running.start()

    def add_user(self) -> Event:
        """Start a user of the closed model. Setting the event makes it check in and leave."""
        leave = Event()
        if not self._brief.rate:
            shared = self._shared_tables[next(self._user_numbers) % len(self._shared_tables)]
            table = shared if self._profile.is_endless else self._new_table(shared.url)
            caller = self._new_caller(table)
            connecting = self._connecting.spawn(caller.connection.open_ahead)
            self._users.spawn(self._play, caller, connecting, leave)
        return leave

    def stop(self) -> None:
        """End the test now, and return once the last report is out."""
        self._is_stopped.set()
        self._recorder.closes = min(self._recorder.closes, monotonic())
        self.start()
        self._running.join()

    def _new_table(self, url: str) -> Table:
        return Table(url, self._profile, self._recorder.checked)

    def _new_caller(self, table: Table) -> Caller:
        return Caller(table, self._recorder, self._brief.timeout_s)

    def _run(self) -> None:
        brief, recorder = self._brief, self._recorder
        if self._profile.is_endless:
            Group().map(self._deal_ahead, self._shared_tables)
        pacer = Pacer(self._shared_tables, self._new_caller, recorder)
        pacer.connect(ceil(brief.rate * level(brief.shape, 0) * CONNECT_AHEAD_S / brief.workers))
        self._connecting.join()
        gc.freeze()  # or a full collection walks all of Locust while replies wait

        recorder.opens = opens = monotonic()
        recorder.closes = opens if self._is_stopped.is_set() else opens + brief.duration_s
        self._is_open.set()
        sending = gevent.spawn(self._send, pacer)
        sending.link_exception(lambda _: self.stop())
        self._report_during(sending)
        gc.unfreeze()

    def _deal_ahead(self, table: Table) -> None:
        caller = self._new_caller(table)
        caller.take_turn()
        caller.connection.close()

    def _send(self, pacer: Pacer) -> None:
        brief, recorder = self._brief, self._recorder
        if brief.rate:
            due = arrivals(brief.shape, brief.rate, brief.duration_s, brief.worker, brief.workers)
            pacer.run(map(recorder.opens.__add__, due))
        while (left_s := recorder.closes - monotonic()) > 0:
            self._is_stopped.wait(left_s)
        self._users.join()
        checking_in = Group()
        for table in self._shared_tables:
            table.give_up()
            for _ in range(min(table.boards, CHECK_IN_CONNECTIONS)):
                checking_in.spawn(self._new_caller(table).check_in)
        checking_in.join()

    def _play(self, caller: Caller, connecting: gevent.Greenlet, leave: Event) -> None:
        connecting.join()
        self._is_open.wait()
        while monotonic() < self._recorder.closes and not leave.is_set():
            if caller.take_turn() not in ANSWERED:
                leave.wait(RETRY_AFTER_S * uniform(0.5, 1.5))
        if caller.table not in self._shared_tables:
            caller.table.give_up()
            caller.check_in()
        caller.connection.close()

    def _report_during(self, sending: gevent.Greenlet) -> None:
        brief, recorder = self._brief, self._recorder
        cpu_s, queued_s = process_time(), _seconds_queued()
        for second in count():
            users, starts = len(self._users), recorder.opens + second
            sending.join(max(starts + 0.5 - monotonic(), 0))
            users = max(users, len(self._users))
            sending.join(max(starts + 1 - monotonic(), 0))
            span_s = round(min(max(recorder.closes - starts, 0), 1), 6)
            cpu_before, queued_before = cpu_s, queued_s
            cpu_s, queued_s = process_time(), _seconds_queued()
            share = level(brief.shape, (second + span_s / 2) / brief.duration_s) / brief.workers
            report = Report(
                worker=brief.worker,
                second=second,
                span_s=span_s,
                cpu_s=cpu_s - cpu_before,
                busy_s=cpu_s - cpu_before + queued_s - queued_before,
                users=users,
                target_rate=brief.rate * share if span_s else 0,
                is_last=sending.ready() and recorder.closes <= starts + 1,
                tally=recorder.take_tally(),
            )
            self._publish(report)
            if report.is_last:
                return


def _seconds_queued() -> float:
    """How long this process has waited for a core. Only Linux tells."""
    with suppress(OSError):
        return int(Path("/proc/self/schedstat").read_bytes().split()[1]) / 1e9
    return 0.0
