"""Sends a source's requests over one connection, one at a time, and records how each went."""

from collections.abc import Iterable
from dataclasses import dataclass
from time import monotonic

from sweep_core.stats.requests import Outcome
from sweep_loadtest.engine.connection import KeepAliveConnection
from sweep_loadtest.engine.recorder import Recorder
from sweep_loadtest.engine.workload import GeneratorWorkload, PreparedRequest, RequestSource


@dataclass
class RequestSender:
    workload: GeneratorWorkload
    source: RequestSource
    connection: KeepAliveConnection
    recorder: Recorder

    def send(self, request: PreparedRequest, due: float | None = None) -> Outcome:
        """Send a request and record its reply. Latency counts from `due`, or else from now."""
        recorder, connection = self.recorder, self.connection
        if due is None:
            due = monotonic()
        else:
            recorder.send_delays.append(monotonic() - due)
        status, cause = None, ""
        try:
            status = connection.exchange(request[0])
        except OSError as error:
            cause = error.strerror or str(error) or "no reply in time"
        seconds = monotonic() - due
        name, outcome = request[1], self.source.classify(request, status, connection.body)

        if outcome is Outcome.FAILED:
            cause = cause or ("a reply of the wrong form" if status == 200 else f"status {status}")
            recorder.stats.requests.note_failure(f"{self.workload.describe(name)[1]}: {cause}")
        if not recorder.opens <= due < recorder.closes:
            recorder.stats.housekeeping += 1
            return outcome
        timing = seconds, connection.injected_s, connection.server_overhead_s
        recorder.timings[name, outcome] += timing
        if recorder.listener:
            recorder.listener(name, outcome, seconds, len(connection.body), cause)
        return outcome

    def send_and_close(self, requests: Iterable[PreparedRequest]) -> None:
        for request in requests:
            self.send(request)
        self.connection.close()
