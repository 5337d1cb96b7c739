"""What a worker's deals, moves, questions and checks share: counting, timing and resending."""

import asyncio
from http import HTTPStatus
from time import monotonic

from sweep_core.messages import is_a_refusal
from sweep_core.stats.requests import Outcome
from sweep_core.wire import QUESTIONS, Endpoint
from sweep_farm.client.connection import LOST, Connection
from sweep_farm.client.pool import backoff_s
from sweep_farm.worker.context import ShardContext
from sweep_farm.worker.path import CriticalPath, Part, RoundTrip

OK, UNAVAILABLE = HTTPStatus.OK.value, HTTPStatus.SERVICE_UNAVAILABLE.value


class GameCall:
    """A game request. `path` is its board's critical path up to when it was ordered."""

    __slots__ = ("data", "delayed_by", "endpoint", "expected_s", "path", "resends", "shard")

    shard: ShardContext
    endpoint: Endpoint
    data: bytes
    expected_s: float
    path: CriticalPath
    delayed_by: Part
    resends: int

    def start(self, shard: ShardContext, endpoint: Endpoint, path: CriticalPath) -> None:
        """Send `data` for the first time."""
        self.shard, self.endpoint, self.path, self.resends = shard, endpoint, path, 0
        self.expected_s = shard.config.longest_wait_s[endpoint]
        is_sent = shard.pool.send(self, urgent=endpoint not in QUESTIONS)
        self.delayed_by = _WORKER if is_sent else _CONNECTIONS

    def is_wanted(self) -> bool:
        return True

    def drop(self) -> None:
        pass

    def settle(self, status: int, body: bytes, seconds: float, connection: Connection) -> None:
        raise NotImplementedError

    def trip(self, seconds: float, connection: Connection) -> RoundTrip:
        """The timing of the reply that has just come."""
        now, unread_s = monotonic(), connection.unread_s()
        return RoundTrip(self.endpoint, self.delayed_by, seconds, now, unread_s, connection.reply)

    def path_after(self, trip: RoundTrip) -> CriticalPath:
        usual_wait_s = self.shard.config.settings.latency[self.endpoint].longest
        return self.path.then_request(trip, usual_wait_s, self.shard.network_s)

    def is_refused(self, status: int, body: bytes) -> bool:
        return is_a_refusal(status, body, has_ops_api=self.shard.config.has_ops_api)

    def note_failure(self, status: int, seconds: float, connection: Connection) -> None:
        cause = {LOST: connection.failure, OK: "a reply of the wrong form"}.get(status)
        requests = self.shard.stats.requests
        requests.record(self.endpoint, Outcome.FAILED, seconds)
        requests.note_failure(f"{self.endpoint.path}: {cause or f'status {status}'}")

    def resend_later(self, connection: Connection) -> None:
        wait_s = connection.retry_after_s() + backoff_s(self.resends)
        asyncio.get_running_loop().call_later(wait_s, self.resend)

    def resend(self) -> None:
        self.resends, self.delayed_by = self.resends + 1, Part.RETRIES
        if self.is_wanted():
            self.shard.pool.send(self, urgent=self.endpoint not in QUESTIONS)
        else:
            self.drop()


# Looking a member up on its enum would cost a hundredth of a request.
_WORKER, _CONNECTIONS = Part.WORKER, Part.CONNECTIONS
