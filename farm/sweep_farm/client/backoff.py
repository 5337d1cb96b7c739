"""How long to wait before trying again."""

from random import uniform

FIRST_S = 0.02
LONGEST_S = 1.0


def backoff_s(failures: int) -> float:
    """Doubles with each failure, and is jittered so that many clients do not return together."""
    return min(FIRST_S * 2.0 ** min(failures, 16), LONGEST_S) * uniform(0.5, 1)
