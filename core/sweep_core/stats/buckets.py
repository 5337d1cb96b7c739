"""Prometheus buckets for latencies: the same everywhere, so that series can be compared."""

# Fine enough to read the ends of an injected range such as 20,50.
_STEPS = (1, 1.25, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6, 7, 8, 9)
LATENCY_BOUNDS_S = (
    *(0.0001, 0.00025, 0.0005),
    *(round(step * 10.0**power, 5) for power in range(-3, 1) for step in _STEPS),
    *(10.0, 15.0, 30.0, 60.0, 180.0, 600.0),
)
