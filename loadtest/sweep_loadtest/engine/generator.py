"""One process's part in a load test: set up, send, await every reply, clean up."""

import gc
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count, islice
from math import ceil
from pathlib import Path
from random import uniform
from time import monotonic, process_time
from typing import Any

import gevent
from gevent.event import Event
from gevent.pool import Group

from sweep_core.file_limit import raise_file_limit
from sweep_core.stats.requests import ANSWERED
from sweep_loadtest.engine.connection import KeepAliveConnection
from sweep_loadtest.engine.pacer import Pacer
from sweep_loadtest.engine.recorder import Listener, Recorder
from sweep_loadtest.engine.sender import RequestSender
from sweep_loadtest.engine.shapes import arrivals, level
from sweep_loadtest.engine.stats import GeneratorReport
from sweep_loadtest.engine.workload import GeneratorWorkload, RequestSource

# A user that is refused or fails waits about this long, so as not to flood the server.
RETRY_AFTER_S = 0.5
# Connections for this much of the load are opened ahead: enough for replies within 50 ms.
CONNECT_AHEAD_S = 0.05
CLEAN_UP_CONNECTIONS = 256
# At Python's 700, collections take half the time of a generator with many requests in flight.
GC_AFTER_ALLOCATIONS = 100_000


@dataclass(frozen=True)
class GeneratorConfig:
    """The test that the master gives to generator number `worker` of `workers`.

    `rate` is the whole test's, or 0 for a closed model.
    """

    urls: list[str]
    workload_options: dict[str, Any]
    shape: str
    rate: float
    duration_s: float
    timeout_s: float
    worker: int
    workers: int


class LoadGenerator:
    """Sends one process's share of the load, and publishes a report every second."""

    def __init__(
        self,
        workload: GeneratorWorkload,
        config: GeneratorConfig,
        publish: Callable[[GeneratorReport], None],
        listener: Listener | None,
    ) -> None:
        raise_file_limit()
        gc.set_threshold(GC_AFTER_ALLOCATIONS)
        self._workload = workload
        self._config = config
        self._publish = publish
        self._recorder = Recorder(listener)
        self._sources = {url: self._new_source(url) for url in config.urls}
        # The servers whose source is used. On the others, every user has a source of its own.
        self._shared_urls = [
            url for url in config.urls if config.rate or self._sources[url].is_shared
        ]
        self._users, self._preparing = Group(), Group()
        self._user_numbers = count(config.worker, config.workers)
        self._is_open, self._is_stopped = Event(), Event()
        self._running = gevent.Greenlet(self._run)

    def start(self) -> None:
        self._running.start()

    def add_user(self) -> Event:
        """Start a user of the closed model. Setting the event makes it clean up and leave."""
        leave = Event()
        if not self._config.rate:
            url = self._config.urls[next(self._user_numbers) % len(self._sources)]
            is_shared = url in self._shared_urls
            sender = self._new_sender(url, None if is_shared else self._new_source(url))
            preparing = self._preparing.spawn(self._prepare_user, sender)
            self._users.spawn(self._run_user, sender, preparing, leave)
        return leave

    def stop(self) -> None:
        """End the test now, and return once the last report is out."""
        self._is_stopped.set()
        self._recorder.closes = min(self._recorder.closes, monotonic())
        self.start()
        self._running.join()

    def _new_source(self, url: str) -> RequestSource:
        options = self._config.workload_options
        return self._workload.new_source(url, options, self._recorder.increment)

    def _new_sender(self, url: str, source: RequestSource | None = None) -> RequestSender:
        connection = KeepAliveConnection(url, self._config.timeout_s)
        source = self._sources[url] if source is None else source
        return RequestSender(self._workload, source, connection, self._recorder)

    def _run(self) -> None:
        config, recorder = self._config, self._recorder
        Group().map(self._set_up, self._shared_urls)
        pacer = Pacer(self._sources, self._new_sender, recorder)
        pacer.connect(ceil(config.rate * level(config.shape, 0) * CONNECT_AHEAD_S / config.workers))
        self._preparing.join()
        gc.freeze()  # or a full collection walks all of Locust while replies wait

        recorder.opens = opens = monotonic()
        recorder.closes = opens if self._is_stopped.is_set() else opens + config.duration_s
        self._is_open.set()
        sending = gevent.spawn(self._send, pacer)
        sending.link_exception(lambda _: self.stop())
        self._report_during(sending)
        gc.unfreeze()

    def _set_up(self, url: str) -> None:
        self._new_sender(url).send_and_close(self._sources[url].set_up())

    def _send(self, pacer: Pacer) -> None:
        config, recorder = self._config, self._recorder
        if config.rate:
            lane = config.worker, config.workers
            due = arrivals(config.shape, config.rate, config.duration_s, *lane)
            pacer.run(map(recorder.opens.__add__, due))
        while (left_s := recorder.closes - monotonic()) > 0:
            self._is_stopped.wait(left_s)
        self._users.join()
        cleaning = Group()
        for url in self._shared_urls:
            requests = iter(self._sources[url].clean_up())
            for first in islice(requests, CLEAN_UP_CONNECTIONS):
                cleaning.spawn(self._new_sender(url).send_and_close, chain([first], requests))
        cleaning.join()

    def _prepare_user(self, sender: RequestSender) -> None:
        sender.connection.open_ahead()
        for request in () if sender.source.is_shared else sender.source.set_up():
            sender.send(request)

    def _run_user(self, sender: RequestSender, preparing: gevent.Greenlet, leave: Event) -> None:
        preparing.join()
        self._is_open.wait()
        source = sender.source
        while monotonic() < self._recorder.closes and not leave.is_set():
            if sender.send(source.next_request()) not in ANSWERED:
                leave.wait(RETRY_AFTER_S * uniform(0.5, 1.5))
        sender.send_and_close(() if source.is_shared else source.clean_up())

    def _report_during(self, sending: gevent.Greenlet) -> None:
        config, recorder = self._config, self._recorder
        cpu_s, queued_s = process_time(), _seconds_queued()
        for second in count():
            users, starts = len(self._users), recorder.opens + second
            sending.join(max(starts + 0.5 - monotonic(), 0))
            users = max(users, len(self._users))
            sending.join(max(starts + 1 - monotonic(), 0))
            span_s = round(min(max(recorder.closes - starts, 0), 1), 6)
            cpu_before, queued_before = cpu_s, queued_s
            cpu_s, queued_s = process_time(), _seconds_queued()
            share = level(config.shape, (second + span_s / 2) / config.duration_s) / config.workers
            report = GeneratorReport(
                worker=config.worker,
                second=second,
                span_s=span_s,
                cpu_s=cpu_s - cpu_before,
                busy_s=cpu_s - cpu_before + queued_s - queued_before,
                users=users,
                target_rate=config.rate * share if span_s else 0,
                is_last=sending.ready() and recorder.closes <= starts + 1,
                stats=recorder.take_stats(),
            )
            self._publish(report)
            if report.is_last:
                return


def _seconds_queued() -> float:
    """How long this process has waited for a core. Only Linux reports it."""
    with suppress(OSError):
        return int(Path("/proc/self/schedstat").read_bytes().split()[1]) / 1e9
    return 0.0
