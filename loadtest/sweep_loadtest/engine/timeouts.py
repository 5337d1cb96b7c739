"""How long a generator waits for replies."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Timeouts:
    """In seconds.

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
