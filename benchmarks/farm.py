"""The farm by its command line: start-up, score and a worker's cost. `--full`: ten minutes."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep
from typing import Any
from urllib.request import urlopen

import psutil

from benchmarks.figures import show
from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_lab.runtime.servers import local_server

RUN = [sys.executable, "-m", "sweep_lab", "run", "--json"]


def run(*arguments: str, **variables: str) -> tuple[dict[str, Any], list[dict[str, str]]]:
    """The summary and the timeline."""
    with TemporaryDirectory() as folder:
        command = [*RUN, "--out", folder, *arguments]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
        timeline = Path(folder, "timeline.csv").read_text().splitlines()
        return json.loads(done.stdout), list(csv.DictReader(timeline))


def start_up() -> None:
    """With its own server and Ray. The first summary is written as the first deals go out."""
    with TemporaryDirectory() as folder:
        started = monotonic()
        command = [*RUN, "--out", folder, "--duration", "1"]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as farm:
            while not (summary := Path(folder, "summary.json")).exists():
                if farm.poll() is not None:
                    raise SystemExit("the run failed")
                sleep(0.01)
            [url] = json.loads(summary.read_text())["servers"]
            while not json.load(urlopen(f"{url}/stats"))["outstanding"]:
                sleep(0.01)
            show("from command to first board", monotonic() - started, "s", at_most=10)


def score() -> None:
    baseline, _ = run("--duration", "15", "--strategy", "serial")
    summary, _ = run("--duration", "30")
    show("serial, default settings, 15 s", baseline["points_per_second"], "points/s")
    show("perfect, default settings, 30 s", summary["points_per_second"], "points/s", at_least=2500)
    show("  perfect boards", 100 * summary["perfect_share"], "%", at_least=100)


def worker_cost() -> None:
    no_waits = {f"LATENCY__{endpoint.name}": "0" for endpoint in Endpoint}
    options = "--duration", "10", "--workers", "1"
    summary, _ = run(*options, APP__MAX_BOARDS="200", **no_waits)
    per_cpu_s = summary["requests"] / summary["worker_cpu_s"]
    show("one worker, no latency, 200 boards", per_cpu_s, "req/CPU-s", at_least=10_000)
    show("  score", summary["points_per_second"], "points/s")
    show("  perfect boards", 100 * summary["perfect_share"], "%", at_least=100)
    traced, _ = run(*options, "--trace", "50", APP__MAX_BOARDS="200", **no_waits)
    show("  with --trace 50", traced["requests"] / traced["worker_cpu_s"], "req/CPU-s")


def full_length() -> None:
    with local_server(Settings()) as server, TemporaryDirectory() as folder:
        command = [*RUN, "--out", folder, "--server", server.urls[0]]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as farm:
            watched = {"server": psutil.Process(server.pids[0]), "driver": psutil.Process(farm.pid)}
            megabytes = []
            for wait_s in (60, 535):
                sleep(wait_s)
                megabytes.append({n: p.memory_info().rss / 1e6 for n, p in watched.items()})
            summary = json.loads(farm.communicate()[0])
        timeline = list(csv.DictReader(Path(folder, "timeline.csv").read_text().splitlines()))
    for sample, second in zip(megabytes, (55, 590), strict=True):
        sample["worker"] = float(timeline[second]["worker_memory_mb"])
    show("perfect, default settings, ten minutes", summary["score"], "points", at_least=1_500_000)
    show("  rate", summary["points_per_second"], "points/s", at_least=2500)
    show(
        f"  perfect, of {summary['boards']} boards",
        100 * summary["perfect_share"],
        "%",
        at_least=100,
    )
    show("  difference from the server's count", abs(summary["score_difference"]), at_most=0)
    for name, early in megabytes[0].items():
        what = f"  {name} memory, {early:.0f} MB after a minute, then grew by"
        show(what, megabytes[1][name] - early, "MB")


if __name__ == "__main__":
    if "--full" in sys.argv:
        full_length()
    else:
        start_up()
        score()
        worker_cost()
