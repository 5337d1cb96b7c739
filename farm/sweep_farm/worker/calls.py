"""What a worker's deals, moves, questions and checks share: counting, timing and resending."""

import asyncio
from http import HTTPStatus
from time import monotonic

from sweep_core.messages import deliberate_failure, is_a_refusal
from sweep_core.stats.requests import Outcome
from sweep_core.wire import QUESTIONS, Endpoint, FailureReason
from sweep_farm.client.connection import LOST, TIMED_OUT, Connection
from sweep_farm.policy import TIMEOUT_GROWTH, backoff_s
from sweep_farm.worker.context import ShardContext
from sweep_farm.worker.path import CriticalPath, Part, RoundTrip
from sweep_farm.worker.stats import ExpectedFailure

OK, UNAVAILABLE = HTTPStatus.OK.value, HTTPStatus.SERVICE_UNAVAILABLE.value

_EXPECTED = {
    FailureReason.INJECTED: ExpectedFailure.INJECTED,
    FailureReason.QUEUE_FULL: ExpectedFailure.QUEUE_FULL,
    None: None,
}


class GameCall:
    """A game request.

    Attributes:
        path: Its board's critical path up to when it was ordered.
        faults: Its failures that nobody asked for. After one it may or may not have been applied.
    """

    __slots__ = (
        "data", "delayed_by", "endpoint", "expected_s", "faults", "path", "resends", "shard",
        "timeout_s",
    )  # fmt: skip

    shard: ShardContext
    endpoint: Endpoint
    data: bytes
    expected_s: float
    timeout_s: float
    path: CriticalPath
    delayed_by: Part
    resends: int
    faults: int

    def start(self, shard: ShardContext, endpoint: Endpoint, path: CriticalPath) -> None:
        """Send `data` for the first time."""
        self.shard, self.endpoint, self.path = shard, endpoint, path
        self.resends = self.faults = 0
        config = shard.config
        self.expected_s = config.longest_wait_s[endpoint]
        self.timeout_s = config.timeouts_s.get(endpoint, 0) if config.timeouts_s else 0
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

    def note_failure(
        self, status: int, body: bytes, seconds: float, connection: Connection
    ) -> ExpectedFailure | None:
        """Count a failure, and return its kind if the user asked for such failures."""
        stats, expected = self.shard.stats, _EXPECTED[deliberate_failure(status, body)]
        if status == LOST and connection.failure == TIMED_OUT:
            expected = ExpectedFailure.TIMEOUT
            self.timeout_s *= TIMEOUT_GROWTH
        if expected:
            stats.expected_failures[expected] += 1
        else:
            self.faults += 1
        cause = expected or {LOST: connection.failure, OK: "a reply of the wrong form"}.get(status)
        stats.requests.record(self.endpoint, Outcome.FAILED, seconds)
        stats.requests.note_failure(f"{self.endpoint.path}: {cause or f'status {status}'}")
        return expected

    def resend_later(self, connection: Connection) -> None:
        wait_s = connection.retry_after_s() + backoff_s(self.resends)
        asyncio.get_running_loop().call_later(wait_s, self.resend)

    def extend_wait(self) -> None:
        """Allow for the server's latest settings, which may be slower than when it was ordered."""
        self.expected_s = max(self.expected_s, self.shard.config.longest_wait_s[self.endpoint])

    def resend(self) -> None:
        self.resends, self.delayed_by = self.resends + 1, Part.RETRIES
        self.extend_wait()
        if self.is_wanted():
            self.shard.pool.send(self, urgent=self.endpoint not in QUESTIONS)
        else:
            self.drop()


# Looking a member up on its enum would cost a hundredth of a request.
_WORKER, _CONNECTIONS = Part.WORKER, Part.CONNECTIONS
