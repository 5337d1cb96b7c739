"""Prometheus buckets for latencies: the same everywhere, so that series can be added up."""

from collections.abc import Iterator
from itertools import pairwise
from math import ceil, log

# The request names whose percentiles the dashboards chart. Spelt out, since the load engine
# imports this module and must know no game.
CHARTED = frozenset({"hit", "flag"})

_FINE_RATIO = 1.04
_FINEST_S = 0.00005

# Fine enough to read the ends of an injected range such as 20,50, or the tail of a slow question.
_STEPS = (1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6, 7, 8, 9)
LATENCY_BOUNDS_S = (
    *(0.0001, 0.00025, 0.0005),
    *(round(step * 10.0**power, 5) for power in range(-3, 1) for step in _STEPS),
    *(10.0, 12.5, 15.0, 17.5, 20.0, 25.0, 30.0, 35.0, 40.0, 50.0, 60.0, 75.0, 90.0),
    *(110.0, 140.0, 180.0, 225.0, 280.0, 360.0, 460.0, 600.0),
)


def _divided(bounds: tuple[float, ...]) -> Iterator[float]:
    yield bounds[0]
    for low, high in pairwise(bounds):
        parts = ceil(min(log(high / low, _FINE_RATIO), round((high - low) / _FINEST_S, 6)))
        for part in range(1, parts + 1):
            yield float(f"{low * (high / low) ** (part / parts):.4g}")


# A percentile can be off by its bucket's width. The last bound is above the longest wait.
MOVE_BOUNDS_S = tuple(_divided((*LATENCY_BOUNDS_S, 620.0)))


def bounds_for(endpoint: str) -> tuple[float, ...]:
    """An endpoint's bounds. The fine ones cost five times the series, so only moves get them."""
    return MOVE_BOUNDS_S if endpoint in CHARTED else LATENCY_BOUNDS_S
