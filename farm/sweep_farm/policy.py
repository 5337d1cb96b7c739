"""When a request is given up, sent again or sent twice. Workers and the simulator both obey it."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass

from sweep_core.errors import InputError
from sweep_core.latency import Latency, decimal, parse_latency
from sweep_core.settings import Settings
from sweep_core.wire import QUESTIONS, Endpoint

FIRST_BACKOFF_S = 0.02
LONGEST_BACKOFF_S = 1.0
# A request that timed out gets this many times as long, so that any timeout lets it through.
TIMEOUT_GROWTH = 2


def backoff_s(failures: int, draw: Callable[[], float] = random.random) -> float:
    """The wait before a retry: doubled by each failure, and jittered to keep clients apart."""
    return min(FIRST_BACKOFF_S * 2.0 ** min(failures, 16), LONGEST_BACKOFF_S) * (1 + draw()) / 2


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

        A flag is not, because its first copy might yet arrive and undo the second. Nor is a check,
        whose reply comes only once, or a deal without a ticket, which would hold a slot.
        """
        safe = {*QUESTIONS, Endpoint.HIT, *[Endpoint.BOARD] * has_tickets}
        return dict.fromkeys(safe, self.timeout_s) if self.timeout_s else {}

    def hedges_s(self, settings: Settings) -> dict[Endpoint, float]:
        """How long after each kind of question its copy is sent."""
        hedge = self.hedge
        return {each: hedge.after_s(settings.latency[each]) for each in QUESTIONS} if hedge else {}
