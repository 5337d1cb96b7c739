"""One process's part in a load test: get ready, begin with the others, and report every second."""

import gc
import socket
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from math import floor, inf
from time import monotonic, process_time

import gevent
from gevent.event import AsyncResult

from sweep_core.kernel_waits import seconds_awaiting_a_core
from sweep_loadtest.engine.config import Adjustment
from sweep_loadtest.engine.executor import Executor
from sweep_loadtest.engine.pacer import Pacer
from sweep_loadtest.engine.shapes import arrivals, even_marks, level, poisson_marks
from sweep_loadtest.engine.stats import GeneratorReport


class LoadGenerator:
    """Times an executor's load.

    Args:
        say_ready: Tells the master, which answers with `begin` once every generator has done so.
        publish: Sends the master a report.
    """

    def __init__(
        self,
        executor: Executor,
        say_ready: Callable[[], None],
        publish: Callable[[GeneratorReport], None],
    ) -> None:
        self.executor, self._recorder = executor, executor.recorder
        self._say_ready, self._publish = say_ready, publish
        self._pacer = Pacer(executor.dispatch, self._recorder)
        self._began_by_master = AsyncResult()
        self._rates_tried = 0
        self._running = gevent.Greenlet(self._run)

    def start(self) -> None:
        self._running.start()

    def begin(self, now_by_master: float) -> None:
        """Let the load begin. Reports say when by the master's clock, since ours may differ."""
        self._began_by_master.set(now_by_master)

    def adjust(self, adjustment: Adjustment) -> None:
        """Take up a new rate and timeouts, once the test has begun. Locust sees to the users."""
        self.executor.has_begun.wait()
        config, rate = self.executor.config, adjustment.rate or 0
        test = replace(config.test, rate=rate, timeouts=adjustment.timeouts)
        self.executor.adjust(replace(config, test=test))
        if rate != config.test.rate:
            self._rates_tried, now = self._rates_tried + 1, monotonic()
            self._pacer.reschedule(now, self._due_times(now - self._recorder.begins))

    def stop(self) -> None:
        """End the test now, and return once the last report is out."""
        self.executor.is_stopped.set()
        self._recorder.closes = min(self._recorder.closes, monotonic())
        if not self._began_by_master.ready():
            self.begin(0)
        self.start()
        self._running.join()

    def _run(self) -> None:
        executor, recorder = self.executor, self._recorder
        executor.prepare()
        gc.freeze()  # or a collection walks all of Locust, and every connection, while replies wait
        self._say_ready()
        self._began_by_master.wait()
        recorder.open(monotonic(), executor.config.test)
        if executor.is_stopped.is_set():
            recorder.closes = recorder.begins
        sending = gevent.spawn(self._send)
        executor.has_begun.set()
        sending.link_exception(lambda _: self.stop())
        self._report_during(sending)
        gc.unfreeze()

    def _due_times(self, from_s: float = 0) -> Iterator[float]:
        config = self.executor.config
        test, lane = config.test, (config.worker, config.workers)
        if test.arrival_seed is None:
            marks = even_marks(*lane)
        else:
            marks = poisson_marks(test.arrival_seed + "+" * self._rates_tried, *lane)
        due = arrivals(test.curve, test.rate, test.length_s, marks, from_s)
        return map(self._recorder.begins.__add__, due)

    def _send(self) -> None:
        executor, recorder = self.executor, self._recorder
        if executor.config.test.rate:
            self._pacer.run(self._due_times())
        while (left_s := recorder.closes - monotonic()) > 0:
            executor.is_stopped.wait(left_s)
        executor.finish()
        for detector in recorder.detectors.values():
            detector.end_failures(inf)

    def _report_during(self, sending: gevent.Greenlet) -> None:
        executor, recorder, node = self.executor, self._recorder, socket.gethostname()
        cpu_s, queued_s = process_time(), seconds_awaiting_a_core()
        for second in count(floor(-executor.config.test.warmup_s)):
            users, starts = executor.users, recorder.opens + second
            lag_s = _await(sending, max(starts + 0.5, recorder.begins))
            users = max(users, executor.users)
            lag_s = max(lag_s, _await(sending, starts + 1))
            span_s = round(min(max(recorder.closes - starts, 0), 1), 6)
            cpu_before, queued_before = cpu_s, queued_s
            cpu_s, queued_s = process_time(), seconds_awaiting_a_core()
            config, test = executor.config, executor.config.test
            progress = (test.warmup_s + second + span_s / 2) / test.length_s
            rate = test.rate * level(test.curve, max(progress, 0)) / config.workers
            is_last = sending.ready() and recorder.closes <= starts + 1
            began_at = self._began_by_master.value
            report = GeneratorReport(
                worker=config.worker,
                second=second,
                span_s=span_s,
                cpu_s=cpu_s - cpu_before,
                busy_s=cpu_s - cpu_before + queued_s - queued_before,
                users=users,
                target_rate=rate if span_s else 0,
                is_last=is_last,
                stats=recorder.take_stats() if second >= 0 or is_last else recorder.take_counters(),
                lag_s=lag_s,
                opened_at=began_at + test.warmup_s,
                node=node,
            )
            self._publish(report)
            if is_last:
                return


def _await(greenlet: gevent.Greenlet, until: float) -> float:
    """Wait for a greenlet's end or a time, and return by how much that time was overrun."""
    greenlet.join(max(until - monotonic(), 0))
    return max(monotonic() - until, 0)
