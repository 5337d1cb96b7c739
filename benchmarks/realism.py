"""Whether the server's waits and its queue are those asked for, as `sweepfarm load` sees them.

`python -m benchmarks.realism [percentiles] [queueing] [SHARE]` runs the parts named; by default
both, in five minutes. A share such as 0.1 shortens every test, for a quick look with more noise.
"""

import sys
from collections.abc import Mapping
from math import factorial, log
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sweepfarm
from benchmarks.figures import show

# With the durations below, each p99 has a sampling error of less than 1%.
RATE = 6000
# At 85%, queueing is 15% of the mean time. Each duration leaves that mean a sampling error of 1%.
HANDLERS, MEAN_WAIT_MS = 16, 12
SECONDS_BY_UTILISATION = {0.5: 20, 0.7: 25, 0.85: 150}


def flood(settings: Mapping[str, object], **options: object) -> sweepfarm.LoadResult:
    with TemporaryDirectory() as out:
        result = sweepfarm.load(profile="flood", settings=settings, out=out, **options)
    if not result.passed:
        print(f"MISSED: {'; '.join([*result.problems, *result.failed_thresholds])}")
    return result


def compare(what: str, measured: float, asked: float, within: float | None = None) -> None:
    error = 100 * abs(measured / asked - 1)
    show(f"  {what}: {measured:.4g} ms against {asked:.4g}", error, "% off", at_most=within)


def percentiles(share: float) -> None:
    rng = np.random.default_rng(1)
    # Most requests find a cache, and one in ten does not.
    samples_ms = rng.lognormal(np.where(rng.random(50_000) < 0.9, log(80), log(400)), 0.3)
    with TemporaryDirectory() as folder:
        np.savetxt(file := Path(folder, "samples.csv"), samples_ms, "%.3f")
        for latency, scale, duration_s, asked_ms in (
            ("p50=30,p99=400", 1, 40, (30, 400)),
            ("exp:100", 1, 15, (100 * log(2), 100 * log(100))),
            (f"@{file}", 1, 15, np.percentile(samples_ms, [50, 99])),
            ("p50=20,p90=40,p99=100", 3, 20, (60, 300)),
        ):
            settings = {"LATENCY__FLAG": latency, "LATENCY__SCALE": scale}
            result = flood(settings, rate=RATE, duration=share * duration_s)
            name = latency.replace(f"{folder}/", "")
            print(f"{name} at a scale of {scale}, {result.requests:,} requests")
            compare("p50", result.p50_ms, asked_ms[0], within=3)
            compare("p99", result.p99_ms, asked_ms[1], within=3)


def erlang_c(handlers: int, utilisation: float) -> float:
    """The chance that a request finds every handler busy."""
    work = handlers * utilisation
    all_busy = work**handlers / factorial(handlers) / (1 - utilisation)
    return all_busy / (all_busy + sum(work**busy / factorial(busy) for busy in range(handlers)))


def queueing(share: float) -> None:
    settings = {"LATENCY__FLAG": f"exp:{MEAN_WAIT_MS}", "APP__HANDLERS": HANDLERS}
    for utilisation, duration_s in SECONDS_BY_UTILISATION.items():
        rate = utilisation * HANDLERS * 1000 / MEAN_WAIT_MS
        result = flood(settings, rate=rate, duration=share * duration_s, arrivals="poisson")
        queue_ms = erlang_c(HANDLERS, utilisation) * MEAN_WAIT_MS / HANDLERS / (1 - utilisation)
        print(f"{HANDLERS} handlers at {utilisation:.0%}, {result.requests:,} requests")
        compare("mean time", result.mean_ms, MEAN_WAIT_MS + queue_ms, within=5)
        compare("of which queueing", result.queue_ms, queue_ms)
        show("  and overhead, which the formula lacks", result.endpoints[0]["overhead_ms"], "ms")


PARTS = {"percentiles": percentiles, "queueing": queueing}

if __name__ == "__main__":
    share = next((float(each) for each in sys.argv[1:] if each not in PARTS), 1)
    for part in [each for each in sys.argv[1:] if each in PARTS] or PARTS:
        PARTS[part](share)
