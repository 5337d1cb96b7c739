"""Sends a source's requests over one connection, one at a time, and records how each went."""

import os
from collections.abc import Callable
from http import HTTPStatus
from math import inf
from ssl import SSLEOFError
from time import monotonic, time

from gevent.hub import Waiter

from sweep_core.http import SERVER_TIMING, HttpAccess, pause_asked_in
from sweep_core.stats.requests import ANSWERED, Outcome
from sweep_loadtest.engine.connection import KeepAliveConnection
from sweep_loadtest.engine.recorder import UNTOLD, Recorder
from sweep_loadtest.engine.stats import OWN_LIMITS
from sweep_loadtest.engine.workload import PreparedRequest, RequestSource, RequestWorkload

TIMED_OUT = "no reply in time"
_OK, _FAILED = Outcome.OK, Outcome.FAILED


class RequestSender:
    """`start` returns at once, and `then` gets this sender when its request has ended.

    The `send` methods wait for that instead.

    Attributes:
        due, sent, outcome: Those of its last request.
        timeout_s: A later reply counts as none. Its owner gives up on those that are overdue.
        retry_at: The monotonic time until which the last `Retry-After` asked for a pause.
        answers: How many `send_while_answered` has followed with another request.
    """

    __slots__ = (
        *("connection", "source", "then", "due", "sent", "outcome", "timeout_s", "answers"),
        *("_request", "_recorder", "_detector", "_workload", "_must_leave", "_ended"),
        *("retry_at", "deliberate_failures"),
    )
    then: Callable[["RequestSender"], object]

    def __init__(
        self,
        workload: RequestWorkload,
        source: RequestSource,
        recorder: Recorder,
        url: str,
        access: HttpAccess,
        timeout_s: float,
    ) -> None:
        self._workload, self._recorder, self._detector = workload, recorder, recorder.detectors[url]
        self.source, self.timeout_s = source, timeout_s
        self.connection = KeepAliveConnection(url, access, self._record, workload.reads_replies)
        self.deliberate_failures = self.answers = 0
        self.due = self.sent = self.retry_at = -inf
        self.outcome = _OK

    def start(self, request: PreparedRequest, due: float | None = None) -> None:
        """Send a request. Its latency counts from `due`, or else from now."""
        recorder, self._request = self._recorder, request
        self.sent = sent = monotonic()
        self.due = counts_from = due or sent
        if recorder.opens <= counts_from < recorder.closes:
            recorder.stats.sent += 1
            if due:
                recorder.send_delays.append(sent - due)
        self.connection.send(request[0], sent)

    def send(self, request: PreparedRequest) -> Outcome:
        ended = Waiter()
        self.then = ended.switch
        self.start(request)
        ended.get()
        return self.outcome

    def send_while_answered(self, must_leave: Callable[[], bool]) -> Outcome:
        """Follow each answer with the next request while the test lasts. Gives the last outcome."""
        self.then, self._must_leave, self._ended = RequestSender._go_on, must_leave, Waiter()
        self.start(self.source.next_request())
        self._ended.get()
        return self.outcome

    def _go_on(self) -> None:
        if (
            self.outcome in ANSWERED
            and monotonic() < self._recorder.closes
            and not self._must_leave()
        ):
            self.answers += 1
            self.start(self.source.next_request())
        else:
            self._ended.switch(None)

    def _record(
        self, now: float, status: int | None, head: bytes, body: bytes, error: OSError | None
    ) -> None:
        if status and now - self.sent > self.timeout_s:
            status, head, body, error = None, b"", b"", TimeoutError(TIMED_OUT)
        recorder, request, due, waits = self._recorder, self._request, self.due, UNTOLD
        self.outcome = outcome = self.source.classify(request, status, body)
        if body and (told := SERVER_TIMING.search(head)):
            injected, overhead, queued = told.groups(0)
            waits = float(injected) / 1000, float(overhead) / 1000, float(queued) / 1000
        if now > recorder.closes and status:
            recorder.note_late_reply(now, waits[0])
        if outcome is not _OK and (pause_s := pause_asked_in(head, time())) is not None:
            self.retry_at = now + pause_s
        is_up, cause = True, ""
        if outcome is _FAILED:
            cause = self._workload.deliberate_failure(status, body) or ""
            self.deliberate_failures += (is_up := bool(cause))
        if not recorder.opens <= due < recorder.closes:
            recorder.stats.housekeeping += 1
            if recorder.begins <= due < recorder.opens:
                recorder.record(
                    request[1], outcome, due, self.sent, now, waits, self._detector, is_up
                )
        elif error and error.errno in OWN_LIMITS:
            recorder.stats.sent -= 1
            recorder.stats.note_unsent(OWN_LIMITS[error.errno])
            self.outcome = Outcome.ABANDONED
        else:
            if outcome is _FAILED:
                cause = cause or self._diagnose(status, error)
                recorder.note_failure(self._workload.describe(request[1])[1], cause)
                if isinstance(error, TimeoutError):
                    recorder.note_timeout(request[1], now - due)
            recorder.record(request[1], outcome, due, self.sent, now, waits, self._detector, is_up)
            if recorder.listener:
                recorder.listener(request[1], outcome, now - due, len(body), cause)
        self.then(self)

    def _diagnose(self, status: int | None, error: OSError | None) -> str:
        """Name the cause of a failure, and note one that hints at a limit on connections."""
        # These are the ways in which a proxy shows that it is out of connections.
        is_a_drop = isinstance(error, ConnectionResetError | BrokenPipeError | SSLEOFError)
        if is_a_drop or status == HTTPStatus.INTERNAL_SERVER_ERROR:
            self._recorder.stats.note_drop(KeepAliveConnection.most_open)
        if isinstance(error, ConnectionError) and error.errno:
            return os.strerror(error.errno)
        if error:
            return error.strerror or str(error)
        return self._workload.unexpected(status or 0)
