"""How long each name's replies usually take, by which others are judged overdue or backlog."""

from collections import defaultdict, deque
from math import inf

import numpy as np
from numpy.typing import NDArray

# A service's replies are overdue once they are slower than all of so many recent ones.
_FEWEST_RECENT, _MOST_RECENT = 5, 200


class UsualLatency:
    """Learns from answers, a warm-up's too.

    Args:
        are_alike: Whether replies take about the same time, beyond any wait that they tell.

    Attributes:
        overdue_after_s: By name, for a reply that tells no wait. It changes only in `learn`.
    """

    def __init__(self, are_alike: bool) -> None:
        self.overdue_after_s: dict[str, float] = {}
        self._are_alike = are_alike
        self._least_s: dict[str, float] = {}
        self._recent = defaultdict[str, deque[float]](lambda: deque(maxlen=_MOST_RECENT))
        # By name, and then by whether it was the warm-up's start or the test's.
        self._slowest_early_s = defaultdict[str, dict[bool, float]](dict)

    def learn(self, name: str, beyond_waits_s: NDArray[np.float64]) -> None:
        self._least_s[name] = min(self._least_s.get(name, inf), float(beyond_waits_s.min()))
        if self._are_alike:
            self.overdue_after_s[name] = 2 * self._least_s[name]
            return
        (recent := self._recent[name]).extend(beyond_waits_s[-_MOST_RECENT:].tolist())
        if len(recent) >= _FEWEST_RECENT:
            self.overdue_after_s[name] = max(recent)

    def note_early(self, name: str, seconds: float, is_warm_up: bool) -> None:
        slowest = self._slowest_early_s[name]
        slowest[is_warm_up] = max(slowest.get(is_warm_up, 0), seconds)

    def unqueued_s(self, name: str) -> float:
        """The longest that a reply takes without a queue, as far as can be told."""
        # A warm-up may start slowly, and a test may start behind the warm-up's queue.
        early_s = min(self._slowest_early_s[name].values(), default=0)
        return max(2 * self._least_s[name], early_s)
