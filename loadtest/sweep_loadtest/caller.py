"""Sends a table's requests over one connection, one at a time, and records how each went."""

from time import monotonic

from sweep_loadtest.connection import Connection
from sweep_loadtest.recorder import Recorder
from sweep_loadtest.table import Table
from sweep_loadtest.tally import Outcome


class Caller:
    def __init__(self, table: Table, recorder: Recorder, timeout_s: float) -> None:
        self.table = table
        self.connection = Connection(table.url, timeout_s)
        self._recorder = recorder

    def take_turn(self, due: float | None = None) -> Outcome:
        """Latency counts from `due` or, without one, from the sending."""
        recorder, connection = self._recorder, self.connection
        turn = self.table.next_turn()
        if due is None:
            due = monotonic()
        else:
            recorder.send_delays.append(monotonic() - due)
        status, cause = None, ""
        try:
            status = connection.exchange(turn[0])
        except OSError as error:
            cause = error.strerror or str(error) or "no reply in time"
        seconds = monotonic() - due
        endpoint, outcome = turn[1][0], self.table.settle(turn, status, connection.body)

        if outcome is Outcome.FAILED:
            cause = cause or ("a reply of the wrong form" if status == 200 else f"status {status}")
            recorder.tally.note_failure(f"{endpoint.path}: {cause}")
        if not recorder.opens <= due < recorder.closes:
            recorder.tally.housekeeping += 1
            return outcome
        timing = seconds, connection.injected_s, connection.server_overhead_s
        recorder.timings[endpoint, outcome] += timing
        if recorder.listener:
            recorder.listener(endpoint, outcome, seconds, len(connection.body), cause)
        return outcome

    def check_in(self) -> None:
        """Check the table's boards, finished or not. None of their moves may be in flight."""
        while self.table.boards:
            self.take_turn()
        self.connection.close()
