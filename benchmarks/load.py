"""The load test: whether a rate holds, what it adds to a latency, and whether a search repeats.

`python -m benchmarks.load [rate] [capacity] [slow-capacity]` runs the parts named; by default, the
first two. A search takes over a minute, and is made twice.
"""

import json
import sys
import time
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import sweepfarm
from benchmarks.figures import show
from sweep_core.settings import Settings, latency_variable, parse_settings
from sweep_core.wire import MOVES, Endpoint
from sweep_lab.runtime.servers import local_server
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.runner import LoadContext, run_test

RATE = 2000


def with_move_latency(latency: str) -> Settings:
    latencies = {
        latency_variable(each): latency for each in (*MOVES, Endpoint.BOARD, Endpoint.CHECK)
    }
    return parse_settings({**latencies, "APP__MAX_BOARDS": 100_000})


def rate_at_the_server(latency: str) -> None:
    """By the server's count and our own clock, so that the generator is not its own witness."""
    counts: list[tuple[float, int]] = []

    def count_requests(_: object, done: float, note: str) -> None:
        if done in (2, 7):
            with urlopen(f"{server.urls[0]}/stats") as reply:
                counts.append((time.monotonic(), json.load(reply)["requests"]))

    with local_server(with_move_latency(latency)) as server:
        options = LoadOptions(rate=RATE, duration_s=8, servers=tuple(server.urls))
        result = run_test(options, LoadContext(), count_requests)
    (start, before), (end, after) = counts
    error = abs((after - before) / (end - start) / RATE - 1)
    show(f"{RATE:,}/s at {latency} ms: error in the rate that arrived", 100 * error, "%", at_most=2)
    hits = next(row for row in result.endpoints if row["endpoint"] == "hit")
    show("  a hit's mean latency beyond the injected wait", hits["overhead_ms"], "ms")


def rate() -> None:
    rate_at_the_server("20,50")
    rate_at_the_server("200,500")


def search_twice(name: str, urls: list[str]) -> None:
    found = []
    for _ in range(2):
        started = time.monotonic()
        with TemporaryDirectory() as out:
            result = sweepfarm.load(find_capacity=True, server=urls, out=out)
        found.append(result.capacity_per_second)
        show(f"capacity of {name}, limit: {result.limited_by}", found[-1], "requests/s")
        show("  time to find it", time.monotonic() - started, "s", at_most=120)
    show("  the two differ by", 100 * (max(found) / min(found) - 1), "%", at_most=10)


def capacity() -> None:
    with local_server(Settings()) as server:
        search_twice("the server", server.urls)


def slow_capacity() -> None:
    """The server is then slower than the generator, so the search must find its own limit."""
    with local_server(Settings(shortcut=False)) as server:
        search_twice("the FastAPI routes alone", server.urls)


PARTS = {"rate": rate, "capacity": capacity, "slow-capacity": slow_capacity}

if __name__ == "__main__":
    for part in sys.argv[1:] or ["rate", "capacity"]:
        PARTS[part]()
