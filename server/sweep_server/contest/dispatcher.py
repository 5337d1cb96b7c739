"""Gives each game request a handler, takes it to the referee, and replies when that is due.

A handler passes from one request to the next at the moment when the first was due, however late
the process gets to it. So a busy machine delays replies, but does not shrink the pool's capacity.
"""

from collections.abc import Callable
from time import monotonic, process_time
from uuid import uuid4

from msgspec.json import encode

from sweep_core.handlers import HandlerPool
from sweep_core.settings import Settings
from sweep_core.wire import Endpoint, FailureReason
from sweep_server.contest.delay_queue import DelayQueue
from sweep_server.contest.live_settings import LiveSettings
from sweep_server.contest.metrics import ServerMetrics
from sweep_server.contest.models import ServerStats
from sweep_server.contest.queue_time import QueueTime
from sweep_server.contest.referee import Referee
from sweep_server.contest.totals import Totals

LAG_PROBE_EVERY_S = 0.1

# Called with the status, the JSON body, when the request got its handler, and when it was due.
Respond = Callable[[int, bytes, float, float], None]
# The arguments of `Dispatcher.submit`.
_Queued = tuple[Respond, float, Endpoint, str, int, int]

_QUEUE_FULL = encode({"detail": f"{FailureReason.QUEUE_FULL}; try again later"})


class Dispatcher:
    def __init__(self, settings: Settings) -> None:
        self._delay_queue = DelayQueue()
        self._pool = HandlerPool[_Queued](settings.handlers, settings.queue_limit)
        self._instance = uuid4().hex
        self._is_stopping = False
        self.referee = Referee(settings)
        self.live_settings = LiveSettings(settings, self._delay_queue, self._apply)
        self.metrics = ServerMetrics(self.referee, self._pool, self.live_settings.runner)
        self.queue_time = QueueTime()

    def submit(
        self, respond: Respond, arrived: float, endpoint: Endpoint, key: str, x: int, y: int
    ) -> None:
        """Serve a request in its turn and call `respond` when due, even if the client has left."""
        if self.live_settings.started is None:
            self.live_settings.start(arrived)
        pool = self._pool
        has_handler = pool.acquire()
        if not has_handler and pool.is_full:
            self._delay_queue.run_due()  # a reply that is overdue must not cost anyone a 429
            has_handler = pool.acquire()
        if has_handler:
            self.metrics.served_at_once += 1
            due, status, content = self.referee.rule(arrived, endpoint, key, x, y)
            if due > arrived:
                self._delay_queue.call_at(due, self._answer, respond, status, content, arrived, due)
            else:
                self._answer(respond, status, content, arrived, due)
        elif not pool.enqueue((respond, arrived, endpoint, key, x, y)):
            respond(429, _QUEUE_FULL, arrived, arrived)

    def _answer(
        self, respond: Respond, status: int, content: object, started: float, due: float
    ) -> None:
        body = encode(content() if callable(content) else content)
        self._pool.release()
        if self._pool.queue:
            self._serve_queued(due)
        respond(status, body, started, due)

    def _serve_queued(self, free_from: float) -> None:
        while request := self._pool.next_to_serve():
            respond, arrived, endpoint, key, x, y = request
            started = free_from if free_from > arrived else arrived
            self.metrics.queueing.observe(started - arrived)
            due, status, content = self.referee.rule(started, endpoint, key, x, y)
            # Even if it is due already: answering here would recurse through the whole queue.
            self._delay_queue.call_at(due, self._answer, respond, status, content, started, due)

    def _apply(self, settings: Settings, now: float) -> None:
        self.referee.apply(settings)
        if not self._is_stopping:
            self._pool.size, self._pool.queue_limit = settings.handlers, settings.queue_limit
            self._serve_queued(now)

    def stop(self) -> float:
        """Give every queued request a handler. Return the seconds that replies may yet take."""
        self._is_stopping, self._pool.size = True, None
        self._serve_queued(now := monotonic())
        # A request that FastAPI is still validating has yet to draw its wait.
        longest_s = max(latency.longest for latency in self.referee.settings.latency.values())
        return max(self._delay_queue.last_due(self._answer) - now, 0) + longest_s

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
            "through_fastapi": self.metrics.through_fastapi,
            "cpu_s": process_time(),
            "queued_s": self.queue_time.total_s,
            "instance": self._instance,
            "revision": self.live_settings.revision,
        }
        if group:
            own = self.referee.ticket_totals.find(group) or Totals()
            stats["ticket"] = {"score": own.score, "checked": own.checked, "perfect": own.perfect}
        return stats
