"""How load varies over a test, and when each request is due. All arithmetic: no clock."""

from collections.abc import Iterator
from itertools import accumulate, count, pairwise, takewhile
from math import sqrt
from random import Random

MAX_RATE = 1_000_000
ARRIVALS = "even", "poisson"

# The corners of a load's curve, each a share of the duration and a share of the peak load.
Curve = tuple[tuple[float, float], ...]

SHAPES: dict[str, Curve] = {
    "steady": ((0, 1), (1, 1)),
    "ramp": ((0, 0), (1, 1)),
    "spike": ((0, 0.2), (0.4, 0.2), (0.4, 1), (0.6, 1), (0.6, 0.2), (1, 0.2)),
    "soak": ((0, 0), (0.05, 1), (1, 1)),
}


def level(curve: Curve, progress: float) -> float:
    """The share of the peak load when `progress` of the duration has passed."""
    for (start, low), (end, high) in pairwise(curve):
        if progress < end:
            return low + (high - low) * (progress - start) / (end - start)
    return curve[-1][1]


def mean_level(curve: Curve, progress: float = 1) -> float:
    """The share of the peak load over the whole duration, counting none after `progress` of it."""
    area = 0.0
    for (start, low), (end, high) in pairwise(curve):
        if (width := min(end, progress) - start) > 0:
            area += width * (low + (high - low) * width / (end - start) / 2)
    return area


def steady_from(curve: Curve) -> float | None:
    """The share of the duration after which the load stays at its peak; None if it does not."""
    at_the_peak = list(takewhile(lambda corner: corner[1] == 1, reversed(curve)))
    return at_the_peak[-1][0] if len(at_the_peak) > 1 else None


def even_marks(lane: int = 0, lanes: int = 1) -> Iterator[float]:
    """Marks for `arrivals` that are one apart. `lanes` generators take turns."""
    return count(lane + 0.5, lanes)


def poisson_marks(seed: int | str, lane: int = 0, lanes: int = 1) -> Iterator[float]:
    """Marks for `arrivals` with exponential gaps, one apart on average over all `lanes`."""
    # Independent Poisson streams add up to one, however far apart their clocks are.
    rng = Random(f"{seed}/{lane}")
    return accumulate(rng.expovariate(1 / lanes) for _ in count())


def arrivals(
    curve: Curve, peak_rate: float, duration_s: float, marks: Iterator[float], from_s: float = 0
) -> Iterator[float]:
    """When each request is due, in seconds: as the number expected reaches its mark.

    That number counts from `from_s`. Replies play no part here: a slow server must not be able to
    thin out its own load.
    """
    skipped = mean_level(curve, from_s / duration_s)
    expected = peak_rate * duration_s
    area, covered = skipped + next(marks) / expected, 0.0
    for (start, low), (end, high) in pairwise(curve):
        whole = (end - start) * (low + high) / 2
        while (part := area - covered) < whole:
            if low == high:
                yield (start + part / low) * duration_s
            else:
                reached = sqrt(abs(low * low + 2 * part * (high - low) / (end - start)))
                yield (start + 2 * part / (low + reached or 1)) * duration_s
            area = skipped + next(marks) / expected
        covered += whole
