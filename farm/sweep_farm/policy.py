"""When a request is given up, sent again or sent twice, and when more boards would only queue.

Workers and the simulator both obey it.
"""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

from sweep_core.errors import InputError
from sweep_core.latency import MAX_LATENCY_MS, Latency, decimal, parse_latency
from sweep_core.settings import Settings
from sweep_core.wire import QUESTIONS, Endpoint

FIRST_BACKOFF_S = 0.02
LONGEST_BACKOFF_S = 1.0
# A request that timed out gets this many times as long, so that any timeout lets it through.
TIMEOUT_GROWTH = 2
# `perfect` sends a blank question up to this many times. With a value question and a move, that
# makes the most requests that it has in flight for a cell.
MOST_COPIES = 3
REQUESTS_A_CELL = MOST_COPIES + 2
# After the deadline, boards wait this long at an endpoint that always fails, or a little longer
# if the server's schedule is about to change that.
FAILING_LIMIT_S, RECOVERY_AWAITED_S = 3, 30
# Once boards queue for a processor for all but this share of their time, it is never idle. More of
# them would crowd its caches, and lower the score by up to a tenth.
_LEAST_UNQUEUED = 1 / 3
FEWEST_BOARDS_HELD = 8
HELD_FEWER = "More would only queue, but --boards keeps them all open."


def enough_boards(unqueued: float, processes: int = 1) -> int:
    """How many boards keep `processes` busy, if on average `unqueued` are in no queue."""
    return max(ceil(unqueued / _LEAST_UNQUEUED), FEWEST_BOARDS_HELD * processes)


def backoff_s(failures: int, draw: Callable[[], float] = random.random) -> float:
    """The wait before a retry: doubled by each failure, and jittered to keep clients apart."""
    return min(FIRST_BACKOFF_S * 2.0 ** min(failures, 16), LONGEST_BACKOFF_S) * (1 + draw()) / 2


def longest_wait_s(settings: Settings, endpoint: Endpoint) -> float:
    """The longest that a server should take to answer, with any queue for its handlers."""
    queue_s = 0.0
    if settings.handlers:
        most_in_flight = REQUESTS_A_CELL * settings.shape.cells * settings.max_boards
        ahead = most_in_flight if settings.queue_limit is None else settings.queue_limit
        # Mine questions are left out: they are slow, but few.
        usual = (wait for e, wait in settings.latency.items() if e is not Endpoint.IS_SPACE_A_MINE)
        queue_s = ahead * max(wait.mean for wait in usual) / settings.handlers
    return settings.latency[endpoint].longest + min(queue_s, MAX_LATENCY_MS / 1000)


def finishing_limit_s(settings: Settings) -> float:
    """How long boards may take after the deadline, before they are checked in as they stand."""
    slowest_s = max(longest_wait_s(settings, endpoint) for endpoint in Endpoint)
    worst = max((share for share in settings.error_share.values() if share < 1), default=0)
    return (30 + 10 * slowest_s) / (1 - worst)


@dataclass(frozen=True)
class Hedge:
    """When an unanswered question gets a copy: at a `percent` of its latency, or after a time."""

    percent: float | None = None
    fixed_s: float = 0

    def __str__(self) -> str:
        return f"p{decimal(self.percent)}" if self.percent else f"{decimal(1000 * self.fixed_s)}ms"

    def after_s(self, latency: Latency) -> float:
        return latency.quantile(self.percent / 100) if self.percent else self.fixed_s


def parse_hedge(text: str) -> Hedge | None:
    """Read `p95`, a time such as `80ms`, or `none`."""
    typed = text.strip().lower()
    if typed in ("none", "off", "false"):
        return None
    if (match := re.fullmatch(r"p([0-9]{1,2}(?:\.[0-9]{1,6})?)", typed)) and float(match[1]):
        return Hedge(percent=float(match[1]))
    # A bare number could be a percentile, milliseconds or seconds.
    if re.fullmatch(r"[0-9]*\.?[0-9]+\s*m?s", typed):
        return Hedge(fixed_s=parse_latency(typed).mean)
    raise InputError("a hedge is a percentile below 100, like p95, or a time, like 80ms")


@dataclass(frozen=True)
class RequestPolicy:
    """What a user has asked for with `--timeout` and `--hedge`."""

    timeout_s: float | None = None
    hedge: Hedge | None = None

    def timeouts_s(self, *, has_tickets: bool = True) -> dict[Endpoint, float]:
        """The first timeout of each endpoint that is safe to repeat.

        A flag is not, because its first copy might yet arrive and undo the second. Nor is a hit or
        a check, whose answer comes only once, or a deal without a ticket, which would hold a slot.
        """
        safe = {*QUESTIONS, *[Endpoint.BOARD] * has_tickets}
        return dict.fromkeys(safe, self.timeout_s) if self.timeout_s else {}

    def hedges_s(self, settings: Settings) -> dict[Endpoint, float]:
        """How long after each kind of question its copy is sent."""
        hedge = self.hedge
        return {each: hedge.after_s(settings.latency[each]) for each in QUESTIONS} if hedge else {}


USUAL_POLICY = RequestPolicy()
