"""How many connections a pool may use: fewer while the server, or a proxy before it, is failing."""

# A share of failures well above what chance gives when a twentieth of all replies fail.
TOO_MANY_FAILURES = 0.1
LEAST_FAILURES = 32
LEAST_CONNECTIONS = 32
SHRINK = 0.75
FIRST_GROWTH, LEAST_GROWTH = 0.08, 0.002


class ConnectionWindow:
    """Cuts `size` when many requests fail, and raises it again ever more cautiously.

    That finds a proxy's limit on connections or on the rate, neither of which it announces.
    The pool adds to `served` and `failed`.
    """

    def __init__(self, most: int) -> None:
        self.size = self._most = most
        self.served = self.failed = self._cuts = 0
        self._served_before = self._failed_before = 0
        self._growth = FIRST_GROWTH

    def take_counts(self) -> tuple[int, int, int]:
        """The requests served and failed, and the cuts made, since the last call."""
        counts = self.served, self.failed, self._cuts
        self._served_before -= self.served
        self._failed_before -= self.failed
        self.served = self.failed = self._cuts = 0
        return counts

    @property
    def has_many_failures(self) -> bool:
        """Whether enough have failed since the last `adjust` for the next to judge them."""
        return self.failed - self._failed_before >= LEAST_FAILURES

    def adjust(self, connections: int, *, is_short: bool) -> None:
        """Judge the replies since the last call. `is_short` says that calls are waiting."""
        served, failed = self.served - self._served_before, self.failed - self._failed_before
        self._served_before, self._failed_before = self.served, self.failed
        if failed >= LEAST_FAILURES and failed > TOO_MANY_FAILURES * (served + failed):
            # With nothing served the server is down, which fewer connections would not mend.
            size = max(int(SHRINK * min(connections, self.size)), LEAST_CONNECTIONS)
            if served and size < self.size:
                self.size, self._cuts = size, self._cuts + 1
                self._growth = max(self._growth / 2, LEAST_GROWTH)
        elif is_short:
            self.size = min(self.size + 1 + int(self._growth * self.size), self._most)
