"""Records the requests and errors that a locustfile's users tell Locust of."""

from time import monotonic

from locust import TaskSet

from sweep_core.stats.requests import Outcome, add_cause
from sweep_loadtest.engine.config import LoadTest
from sweep_loadtest.engine.names import RequestNames, one_line
from sweep_loadtest.engine.recorder import UNTOLD, Recorder
from sweep_loadtest.engine.sender import TIMED_OUT
from sweep_loadtest.engine.stats import OWN_LIMITS
from sweep_loadtest.workloads.locustfile.clients import cause_of, described, root_cause

_OK, _FAILED = Outcome.OK, Outcome.FAILED


class EventRecorder:
    def __init__(self, test: LoadTest, recorder: Recorder) -> None:
        self._recorder, self._headers = recorder, test.access.headers
        self._names = RequestNames(test.workload_options["watched"])
        self._detector = recorder.detectors[test.workload_options["host"]]

    def record_request(
        self,
        method: object,
        path: object,
        took_ms: float | None,
        error: object,
        response: object,
        task_due: float | None,
        late_s: float,
    ) -> None:
        """Record one that has just ended. Only a paced task's first has a `task_due`."""
        now, recorder = monotonic(), self._recorder
        sent = now - (took_ms or 0) / 1000
        due, began = (sent, sent) if task_due is None else (task_due, sent - late_s)
        if not recorder.begins <= due < recorder.closes or (took_ms is None and not error):
            recorder.stats.housekeeping += 1
            return
        name = self._names.of(method, path)
        if due < recorder.opens:
            recorder.stats.housekeeping += 1
            began = min(began, recorder.opens - 1e-9)  # so that it stays the warm-up's
        elif error and (own_limit := OWN_LIMITS.get(getattr(root_cause(error), "errno", None))):
            recorder.note_unsent(own_limit, due)
            return
        else:
            recorder.stats.sent += 1
            if error:
                recorder.note_failure(name, cause := self._shown(cause_of(error, response)))
                recorder.note_lost_time(_FAILED, sent, now)
                if cause == TIMED_OUT:
                    recorder.note_timeout(name, now - began)
        outcome = _FAILED if error else _OK
        recorder.record(name, outcome, began, sent, now, UNTOLD, self._detector, not error)

    def record_error(self, user_instance: object, exception: Exception, **_: object) -> None:
        recorder, is_in_a_task = self._recorder, isinstance(user_instance, TaskSet)
        # An error anywhere else ends its user, so it matters even in the warm-up.
        if not is_in_a_task or recorder.opens <= monotonic() < recorder.closes:
            add_cause(recorder.stats.task_errors, self._shown(described(exception)))

    def _shown(self, text: str) -> str:
        return one_line(self._headers.hidden_in(text))
