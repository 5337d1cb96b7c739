"""How load varies over a test, and when each request is due. All arithmetic: no clock."""

from collections.abc import Iterator
from itertools import count, pairwise
from math import sqrt

MAX_RATE = 1_000_000

# Corners of the curve: (share of the duration, share of the peak load).
SHAPES: dict[str, tuple[tuple[float, float], ...]] = {
    "steady": ((0, 1), (1, 1)),
    "ramp": ((0, 0), (1, 1)),
    "spike": ((0, 0.2), (0.4, 0.2), (0.4, 1), (0.6, 1), (0.6, 0.2), (1, 0.2)),
    "soak": ((0, 0), (0.05, 1), (1, 1)),
}


def level(shape: str, progress: float) -> float:
    """The share of the peak load when `progress` of the duration has passed."""
    for (start, low), (end, high) in pairwise(SHAPES[shape]):
        if progress < end:
            return low + (high - low) * (progress - start) / (end - start)
    return SHAPES[shape][-1][1]


def arrivals(
    shape: str, peak_rate: float, duration_s: float, lane: int = 0, lanes: int = 1
) -> Iterator[float]:
    """When each request is due, in seconds from the start. `lanes` generators take turns.

    Replies play no part here: a slow server must not be able to thin out its own load.
    """
    # The nth request is due when the area under the curve reaches n and a half.
    areas = ((number + 0.5) / (peak_rate * duration_s) for number in count(lane, lanes))
    area, covered = next(areas), 0.0
    for (start, low), (end, high) in pairwise(SHAPES[shape]):
        whole = (end - start) * (low + high) / 2
        while (part := area - covered) < whole:
            reached = sqrt(low**2 + 2 * part * (high - low) / (end - start))
            yield (start + 2 * part / (low + reached)) * duration_s
            area = next(areas)
        covered += whole
