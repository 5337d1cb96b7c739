"""Sends a source's requests over one connection, one at a time, and records how each went."""

import os
from collections.abc import Callable
from http import HTTPStatus
from ssl import SSLEOFError
from time import monotonic

from gevent.hub import Waiter

from sweep_core.http import SERVER_TIMING, HttpAccess
from sweep_core.stats.requests import ANSWERED, Outcome
from sweep_loadtest.engine.connection import KeepAliveConnection
from sweep_loadtest.engine.recorder import UNTOLD, Recorder
from sweep_loadtest.engine.stats import OWN_LIMITS
from sweep_loadtest.engine.workload import PreparedRequest, RequestSource, RequestWorkload

_FAILED = Outcome.FAILED


class RequestSender:
    """`start` returns at once, and `then` gets the outcome. The `send` methods wait for it.

    Attributes:
        due: When its last request was due.
        answers: How many `send_while_answered` has followed with another request.
    """

    then: Callable[[Outcome], object]

    def __init__(
        self,
        workload: RequestWorkload,
        source: RequestSource,
        recorder: Recorder,
        url: str,
        access: HttpAccess,
        timeout_s: float,
    ) -> None:
        self._workload, self._reads_replies = workload, workload.reads_replies
        self._recorder, self._detector = recorder, recorder.detectors[url]
        self.source = source
        self.connection = KeepAliveConnection(
            url, access, timeout_s, self._record, self._reads_replies
        )
        self.deliberate_failures = self.answers = 0
        self.due = self._sent = 0.0

    def start(self, request: PreparedRequest, due: float | None = None) -> None:
        """Send a request. Its latency counts from `due`, or else from now."""
        recorder, sent = self._recorder, monotonic()
        self._request, self._sent, self.due = request, sent, due or sent
        if recorder.opens <= self.due < recorder.closes:
            recorder.stats.sent += 1
            if due:
                recorder.send_delays.append(sent - due)
        self.connection.send(request[0])

    def send(self, request: PreparedRequest) -> Outcome:
        ended = Waiter()
        self.then = ended.switch
        self.start(request)
        outcome: Outcome = ended.get()
        return outcome

    def send_while_answered(self, must_leave: Callable[[], bool]) -> Outcome:
        """Follow each answer with the next request while the test lasts. Gives the last outcome."""
        ended, recorder, next_request = Waiter(), self._recorder, self.source.next_request

        def go_on(outcome: Outcome) -> None:
            if outcome in ANSWERED and monotonic() < recorder.closes and not must_leave():
                self.answers += 1
                self.start(next_request())
            else:
                ended.switch(outcome)

        self.then = go_on
        self.start(next_request())
        outcome: Outcome = ended.get()
        return outcome

    def _record(self, status: int | None, error: OSError | None) -> None:
        now, request, connection = monotonic(), self._request, self.connection
        outcome = self.source.classify(request, status, connection.body)
        recorder, name, waits, cause = self._recorder, request[1], UNTOLD, ""
        if self._reads_replies and (told := SERVER_TIMING.search(connection.head)):
            waits = float(told[1]) / 1000, float(told[2]) / 1000, float(told[3] or 0) / 1000
        if now > recorder.closes and status:
            recorder.note_late_reply(now, waits[0])
        if outcome is _FAILED:
            cause = self._workload.deliberate_failure(status, connection.body) or ""
            self.deliberate_failures += bool(cause)
        if not recorder.opens <= self.due < recorder.closes:
            recorder.stats.housekeeping += 1
        elif error and error.errno in OWN_LIMITS:
            recorder.stats.sent -= 1
            recorder.stats.note_unsent(OWN_LIMITS[error.errno])
            outcome = Outcome.ABANDONED
        else:
            is_up = outcome is not _FAILED or bool(cause)
            if outcome is _FAILED:
                cause = cause or self._diagnose(status, error)
                recorder.note_failure(self._workload.describe(name)[1], cause)
            recorder.record(name, outcome, self.due, self._sent, now, waits, self._detector, is_up)
            if recorder.listener:
                recorder.listener(name, outcome, now - self.due, len(connection.body), cause)
        self.then(outcome)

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
