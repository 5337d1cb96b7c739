"""Where a board's time goes, along its critical path.

A board has many requests in flight, but each turn of its strategy is set off by one reply. Going
back from the check through those replies gives a chain without gaps or overlaps, whose parts add
up to the board's whole time.
"""

from enum import StrEnum
from typing import NamedTuple

from sweep_core.http import SERVER_TIMING
from sweep_core.wire import Endpoint


class Part(StrEnum):
    """What a board waits for, besides each endpoint's injected wait."""

    SERVER = "server"  # queueing at it, or work by it
    HANDLERS = "handlers"  # for one of the server's to be free
    NETWORK = "network"
    CONNECTIONS = "connections"  # for a free one, or for a new one to open
    WORKER = "worker"
    STRATEGY = "strategy"  # its own `play`
    PAUSES = "pauses"  # its `Wake` and `Think`
    MACHINE = "machine"  # the worker's wait for a core
    RETRIES = "retries"
    UNKNOWN = "unknown"


class CriticalPath(NamedTuple):
    """The seconds up to `ends_at`, by `Part` or by endpoint, over so many `requests`."""

    seconds: dict[str, float]
    ends_at: float
    requests: int = 0

    def then(self, part: Part | Endpoint, until: float) -> "CriticalPath":
        seconds = self.seconds.copy()
        seconds[part] = seconds.get(part, 0) + until - self.ends_at
        return CriticalPath(seconds, until, self.requests)

    def then_request(
        self, trip: "RoundTrip", usual_wait_s: float, network_s: float
    ) -> "CriticalPath":
        """Extend it by a request that was ordered at its end.

        Args:
            trip: How the request went.
            usual_wait_s: The most that is taken for injected, if the reply does not say.
            network_s: The round trip to the idle server.
        """
        seconds = self.then(trip.delayed_by, trip.read_at - trip.seconds).seconds
        timing = SERVER_TIMING.search(trip.reply)
        left_s = trip.seconds
        for part, most_s in (
            (trip.endpoint, float(timing[1]) / 1000 if timing else usual_wait_s),
            (Part.SERVER, float(timing[2]) / 1000 if timing else 0),
            (Part.HANDLERS, float(timing[3] or 0) / 1000 if timing else 0),
            (Part.NETWORK, network_s),
        ):
            taken_s = min(most_s, left_s)
            seconds[part], left_s = seconds.get(part, 0) + taken_s, left_s - taken_s
        # The kernel counts in steps of some milliseconds, which is right only in the mean. So it is
        # not cut to what is left, and one request's unknown time may be negative.
        seconds[Part.WORKER] = seconds.get(Part.WORKER, 0) + trip.unread_s
        seconds[Part.UNKNOWN] = seconds.get(Part.UNKNOWN, 0) + left_s - trip.unread_s
        return CriticalPath(seconds, trip.read_at, self.requests + 1)


class RoundTrip(NamedTuple):
    """An answered request. `delayed_by` is what came between its order and its last sending."""

    endpoint: Endpoint
    delayed_by: Part
    seconds: float
    read_at: float
    unread_s: float
    reply: bytes
