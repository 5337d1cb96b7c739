"""Takes each game request, from a route or the shortcut, to the referee, and replies when due."""

from collections.abc import Callable
from time import monotonic, process_time
from uuid import uuid4

from msgspec.json import encode

from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_server.contest.delay_queue import DelayQueue
from sweep_server.contest.metrics import ServerMetrics
from sweep_server.contest.models import ServerStats
from sweep_server.contest.queue_time import QueueTime
from sweep_server.contest.referee import Referee
from sweep_server.contest.totals import Totals

LAG_PROBE_EVERY_S = 0.1

# Called with the status, the JSON body and the moment at which they were due.
Respond = Callable[[int, bytes, float], None]


class Dispatcher:
    def __init__(self, settings: Settings) -> None:
        self.referee = Referee(settings)
        self.metrics = ServerMetrics(self.referee)
        self.queue_time = QueueTime()
        self._delay_queue = DelayQueue()
        self._instance = uuid4().hex

    def submit(
        self, respond: Respond, arrived: float, endpoint: Endpoint, key: str, x: int, y: int
    ) -> None:
        """Apply a request now and call `respond` when it is due, even if the client has left."""
        due, status, content = self.referee.rule(arrived, endpoint, key, x, y)
        self.metrics.in_flight += 1
        if due > arrived:
            self._delay_queue.call_at(due, self._answer, respond, status, content, due)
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
        self._delay_queue.call_at(next_due, self.watch_loop_lag, next_due)

    def stats(self, group: str | None = None) -> ServerStats:
        totals, boards = self.referee.totals, self.referee.boards
        stats: ServerStats = {
            "score": totals.score,
            "outstanding": boards.outstanding,
            "checked": totals.checked,
            "perfect": totals.perfect,
            "dropped": boards.dropped,
            "requests": self.metrics.game_requests,
            "cpu_s": process_time(),
            "queued_s": self.queue_time.total_s,
            "instance": self._instance,
        }
        if group:
            own = self.referee.ticket_totals.find(group) or Totals()
            stats["ticket"] = {"score": own.score, "checked": own.checked, "perfect": own.perfect}
        return stats
