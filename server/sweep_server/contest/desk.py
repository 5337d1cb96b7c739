"""Where every game request ends up, whichever way it came: ruled on, held until due, answered."""

from collections.abc import Callable
from time import monotonic, process_time
from uuid import uuid4

from msgspec.json import encode

from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_server.contest.metrics import Metrics
from sweep_server.contest.models import Stats
from sweep_server.contest.referee import Referee
from sweep_server.contest.timetable import Timetable

LAG_PROBE_EVERY_S = 0.1

# Called with the status, the JSON body and the moment at which they were due.
Respond = Callable[[int, bytes, float], None]


class Desk:
    def __init__(self, settings: Settings) -> None:
        self.referee = Referee(settings)
        self.metrics = Metrics(self.referee)
        self._timetable = Timetable()
        self._instance = uuid4().hex

    def submit(
        self, respond: Respond, arrived: float, endpoint: Endpoint, key: str, x: int, y: int
    ) -> None:
        """The request runs its course even if its client leaves."""
        due, status, content = self.referee.rule(arrived, endpoint, key, x, y)
        self.metrics.in_flight += 1
        if due > arrived:
            self._timetable.call_at(due, self._answer, respond, status, content, due)
        else:
            self._answer(respond, status, content, due)

    def _answer(self, respond: Respond, status: int, content: object, due: float) -> None:
        self.metrics.in_flight -= 1
        respond(status, encode(content() if callable(content) else content), due)

    def watch_loop_lag(self, due: float | None = None) -> None:
        now = monotonic()
        if due is not None:
            self.metrics.loop_lag.observe(now - due)
        next_due = now + LAG_PROBE_EVERY_S
        self._timetable.call_at(next_due, self.watch_loop_lag, next_due)

    def stats(self) -> Stats:
        totals, boards = self.referee.totals, self.referee.boards
        return {
            "score": totals.score,
            "outstanding": boards.outstanding,
            "checked": totals.checked,
            "perfect": totals.perfect,
            "dropped": boards.dropped,
            "requests": self.metrics.game_requests,
            "cpu_s": process_time(),
            "instance": self._instance,
        }
