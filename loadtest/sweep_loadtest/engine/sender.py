"""Sends a source's requests over one connection, one at a time, and records how each went."""

import errno
import os
from dataclasses import dataclass
from http import HTTPStatus
from math import isnan, nan
from ssl import SSLEOFError
from time import monotonic

from sweep_core.stats.requests import ANSWERED, Outcome
from sweep_loadtest.engine.connection import KeepAliveConnection
from sweep_loadtest.engine.outages import OutageDetector
from sweep_loadtest.engine.recorder import Recorder
from sweep_loadtest.engine.stats import UnsentCause
from sweep_loadtest.engine.workload import GeneratorWorkload, PreparedRequest, RequestSource

# These errors are the generator's own, and say nothing of the server.
_OWN_LIMITS: dict[int | None, UnsentCause] = {
    **dict.fromkeys((errno.EMFILE, errno.ENFILE), UnsentCause.FILES),
    **dict.fromkeys((errno.EADDRNOTAVAIL, errno.ENOBUFS), UnsentCause.PORTS),
}
_FAILED, _REFUSED = Outcome.FAILED, Outcome.REFUSED


@dataclass
class RequestSender:
    workload: GeneratorWorkload
    source: RequestSource
    connection: KeepAliveConnection
    recorder: Recorder
    detector: OutageDetector
    deliberate_failures: int = 0

    def send(self, request: PreparedRequest, due: float | None = None) -> Outcome:
        """Send a request and record its reply. Latency counts from `due`, or else from now."""
        recorder, connection, sent = self.recorder, self.connection, monotonic()
        if due is None:
            due = sent
        else:
            recorder.send_delays.append(sent - due)
        is_measured = recorder.opens <= due < recorder.closes
        recorder.stats.sent += is_measured
        status = error = None
        try:
            status = connection.exchange(request[0])
        except OSError as raised:
            error = raised
        now, name, cause = monotonic(), request[1], ""
        outcome = self.source.classify(request, status, connection.body)

        injected_s, queued_s = connection.injected_s, connection.queued_s
        if now > recorder.closes and status:
            is_served = is_measured and outcome in ANSWERED
            recorder.note_late_reply(now, injected_s, name if is_served else "")
        if outcome is _FAILED:
            cause = self.workload.deliberate_failure(status, connection.body) or ""
            self.deliberate_failures += bool(cause)
        if not is_measured:
            recorder.stats.housekeeping += 1
            return outcome
        if outcome is not _FAILED or cause:
            wait_s = recorder.usual_s.get(name, nan) if isnan(injected_s) else injected_s
            self.detector.answered(sent, sent + queued_s + wait_s, now)
        elif error and error.errno in _OWN_LIMITS:
            recorder.stats.sent -= 1
            recorder.stats.note_unsent(_OWN_LIMITS[error.errno])
            return Outcome.ABANDONED
        else:
            self.detector.failed(sent, now)
            cause = self._diagnose(status, error)
        if cause:
            recorder.stats.requests.note_failure(f"{self.workload.describe(name)[1]}: {cause}")
        timings = now - due, injected_s, connection.server_overhead_s, queued_s
        recorder.timings[name, outcome] += timings
        if recorder.listener:
            recorder.listener(name, outcome, now - due, len(connection.body), cause)
        return outcome

    def _diagnose(self, status: int | None, error: OSError | None) -> str:
        """Name the cause of a failure, and note one that hints at a limit on connections."""
        if isinstance(error, ConnectionError) and error.errno:
            cause = os.strerror(error.errno)
        elif error:
            cause = error.strerror or str(error) or "no reply in time"
        else:
            cause = "a reply of the wrong form" if status == HTTPStatus.OK else f"status {status}"
        # These are the ways in which a proxy shows that it is out of connections.
        is_a_drop = isinstance(error, ConnectionResetError | BrokenPipeError | SSLEOFError)
        if is_a_drop or status == HTTPStatus.INTERNAL_SERVER_ERROR:
            self.recorder.stats.note_drop(KeepAliveConnection.most_open)
        return cause
