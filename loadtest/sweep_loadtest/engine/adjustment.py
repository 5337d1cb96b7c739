"""What `sweepfarm load` can change in a test that is under way."""

from dataclasses import dataclass

from sweep_loadtest.engine.timeouts import Timeouts


@dataclass(frozen=True)
class Adjustment:
    """The whole test's peak `rate` or `users` from now on, and timeouts that are no shorter."""

    rate: float | None
    users: int | None
    timeouts: Timeouts
