"""What a generator is told: its test, and later changes to it."""

from dataclasses import dataclass, field
from typing import Any

from sweep_core.http import OPEN_ACCESS, HttpAccess
from sweep_loadtest.engine.shapes import Curve


@dataclass(frozen=True)
class Timeouts:
    """How long a generator waits for replies, in seconds.

    Attributes:
        reply_s: Until a request of the test fails.
        housekeeping_s: The same, for those of the set-up and clean-up.
        patience_s: After the test, all requests in flight fail once the server has begun on none
            for this long. None leaves each to its own timeout.
    """

    reply_s: float
    housekeeping_s: float
    patience_s: float | None = None

    def at_least(self, other: "Timeouts") -> "Timeouts":
        return Timeouts(
            max(self.reply_s, other.reply_s),
            max(self.housekeeping_s, other.housekeeping_s),
            self.patience_s and max(self.patience_s, other.patience_s or 0),
        )


@dataclass(frozen=True)
class ServerUnderTest:
    """A server's URL, and the `facts` that `GeneratorWorkload.probe` found."""

    url: str
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class LoadTest:
    """A whole test, over all its generators. Locust's own options give its number of users.

    Attributes:
        servers: They take users or requests in turn, so one listed twice gets a double share.
        shape: The name of `curve`, for the metrics.
        curve: How the load varies over the warm-up and the duration together.
        has_own_shape: Whether a locustfile's shape sets the users instead, and ends the test.
        rate: The peak of an open model, or 0 for a closed one.
        arrival_seed: That of Poisson arrivals. Without one they are even.
    """

    servers: list[ServerUnderTest]
    workload_options: dict[str, Any]
    shape: str
    curve: Curve
    rate: float
    duration_s: float
    timeouts: Timeouts
    warmup_s: float = 0
    has_own_shape: bool = False
    arrival_seed: str | None = None
    access: HttpAccess = OPEN_ACCESS

    @property
    def length_s(self) -> float:
        return self.warmup_s + self.duration_s


@dataclass(frozen=True)
class GeneratorConfig:
    """The `test` of which generator number `worker` of `workers` sends its share."""

    test: LoadTest
    worker: int
    workers: int


@dataclass(frozen=True)
class Adjustment:
    """The whole test's peak `rate` or `users` from now on, and timeouts that are no shorter."""

    rate: float | None
    users: int | None
    timeouts: Timeouts
