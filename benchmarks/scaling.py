"""CP-SAT's work on one worker and on two, and what coordinating many more workers costs.

Two cores can show only two workers at full speed. The driver's and Ray's CPU time can be measured
with many more, and what follows from it is a projection.

python -m benchmarks.scaling [bench] [contest] [overhead]
"""

import sys
import tomllib
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from statistics import linear_regression
from tempfile import TemporaryDirectory
from time import monotonic, process_time

import psutil

import sweepfarm
from benchmarks.figures import show
from sweep_core.game.geometry import EXPERT
from sweep_core.settings import parse_settings
from sweep_core.wire import Endpoint
from sweep_farm.classic import load_policy
from sweep_farm.classic.games import Dealer
from sweep_farm.driver.metrics import FarmMetrics
from sweep_farm.driver.state import RunState
from sweep_lab.contest import RunOptions, Stage
from sweep_lab.experiments.examples import examples
from sweep_lab.runtime.ray_session import ray_session

ALONE_S = 10
MANY_WORKERS = 2, 16, 32
SETTLING_S, WINDOW_S = 3, 8
# Of a core. The kernel counts CPU time in steps of 10 ms, so less growth than this is noise.
LEAST_GROWTH = 0.005
# A contest of such waits leaves the cores to the processes that are measured.
SLOW = {f"LATENCY__{endpoint.name}": 300 for endpoint in Endpoint}
DRIVER, GCS = "the driver", "Ray's GCS"
RAY_PROGRAMS = {"gcs_server": GCS, "raylet": "the raylet"}
RAY_OTHERS = "Ray's other processes"


def one_and_two_workers(name: str, target: float | None = None, **changes: object) -> None:
    """Run an example plan at its first two sizes."""
    plan = tomllib.loads(examples()[name].read_text())
    plan["set"] |= changes
    plan["vary"] = {axis: levels[:2] for axis, levels in plan["vary"].items()}
    with TemporaryDirectory() as folder:
        result = sweepfarm.experiment(plan, out=folder)
    [scaling] = result.scaling
    for size in scaling.sizes:
        what = f"{name}, workers={size.workers}, limited by {size.limited_by}"
        show(what, size.rate.mean, f"{scaling.item}s/s")
        show(f"  CPU a {scaling.item}", size.cpu_ms_per_item, "ms")
        show("  the mean worker", 100 * size.worker_cpu, "% of a core")
    two = scaling.sizes[1]
    span = "{:.2f} to {:.2f}".format(*two.speed_up.interval)
    show(f"  speed-up ({span}), stopped by {two.stopped_by}", two.speed_up.mean, at_least=target)
    for warning in result.warnings:
        print(f"  {warning}")


def bench() -> None:
    rate = sweepfarm.bench(solver="cpsat", games=20).games_per_second
    one_and_two_workers("solver-scaling", target=1.85, games=round(ALONE_S * rate))


def contest() -> None:
    one_and_two_workers("solver-scaling-contest")


def cpu_seconds() -> Counter[str]:
    """The CPU time so far of Ray's own processes, which are neither workers nor servers."""
    used = Counter[str]()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            program = " ".join(process.cmdline()[:3])
            if "/ray/" in program or program.startswith(("ray::Dashboard", "ray::RuntimeEnv")):
                used[RAY_PROGRAMS.get(process.name(), RAY_OTHERS)] += sum(process.cpu_times()[:2])
    return used


class Window:
    """Rates of CPU time and of tasks, over a stretch that begins once play has settled."""

    def __init__(self) -> None:
        self._began: tuple[float, Counter[str], int] | None = None
        self.cores: dict[str, float] = {}
        self.tasks_per_second = 0.0

    def observe(self, played_s: float, tasks: int) -> None:
        if not self._began and played_s >= SETTLING_S:
            used = {**cpu_seconds(), DRIVER: process_time()}  # looking is not the driver's work
            self._began = monotonic(), Counter(used), tasks
        elif self._began and not self.cores and played_s >= SETTLING_S + WINDOW_S:
            began_at, cpu_before, tasks_before = self._began
            span_s, used = monotonic() - began_at, {DRIVER: process_time(), **cpu_seconds()}
            self.cores = {name: (s - cpu_before[name]) / span_s for name, s in used.items()}
            self.tasks_per_second = (tasks - tasks_before) / span_s


def show_overhead(what: str, windows: Mapping[int, Window]) -> None:
    for workers, window in windows.items():
        print(f"{what} on {workers} workers, {window.tasks_per_second:.0f} tasks a second")
        for name, cores in window.cores.items():
            show(f"  {name}", 100 * cores, "% of a core")
    tasks = [window.tasks_per_second for window in windows.values()]
    print(f"{what}, by a straight line through those")
    for name in windows[max(windows)].cores:
        cores = [window.cores[name] for window in windows.values()]
        slope, fixed = linear_regression(list(windows), cores)
        show(f"  {name}, for each further worker", 1000 * slope, "ms a second")
        show(f"  {name}, for each further task", 1000 * linear_regression(tasks, cores).slope, "ms")
        # The other processes exist once on each node, and so grow with a cluster.
        if name in (DRIVER, GCS) and slope * max(windows) > LEAST_GROWTH:
            show(f"  PROJECTION: {name} fills a core at", round((1 - fixed) / slope, -1), "workers")


def overhead_of_a_bench() -> None:
    windows = {workers: Window() for workers in MANY_WORKERS}
    with ray_session(cpus=max(MANY_WORKERS)):
        from sweep_farm.classic.on_ray import BenchPool

        # Batches are sized by the clock, so each worker has as many tasks as on a core of its own.
        pool, job = BenchPool(), (Dealer(EXPERT), [load_policy("best")], 10**9)
        for workers, window in windows.items():
            for state in pool.play(*job, lambda w=window: bool(w.cores), workers):
                window.observe(state.elapsed_s, state.batches)
    show_overhead("A bench", windows)


def overhead_of_a_contest() -> None:
    windows = {workers: Window() for workers in MANY_WORKERS}
    # Not `contest_stage`, which refuses so many workers to so few cores.
    with ray_session(cpus=max(MANY_WORKERS)):
        stage = Stage(FarmMetrics(), on_cluster=False)
        for workers, window in windows.items():
            reports = 0

            def watch(state: RunState, window: Window = window) -> None:
                nonlocal reports
                reports += len(state.workers)
                window.observe(state.elapsed_s, reports)

            options = RunOptions(SETTLING_S + WINDOW_S + 1, "blind", workers=workers)
            stage.play(options, parse_settings(SLOW | {"APP__MAX_BOARDS": workers}), watch=watch)
        show_overhead("A contest", windows)
        driver_against_requests(stage)


def driver_against_requests(stage: Stage) -> None:
    for wait_ms, boards in (200, 1), (0, 50):
        waits = {f"LATENCY__{endpoint.name}": wait_ms for endpoint in Endpoint}
        settings = parse_settings(waits | {"APP__MAX_BOARDS": boards})
        summary = stage.play(RunOptions(5, "blind", workers=1), settings)
        share = 100 * summary["driver_cpu_s"] / summary["duration_s"]
        what = f"the driver of one worker at {summary['requests_per_second']:,.0f} requests/s"
        show(what, share, "% of a core")


def overhead() -> None:
    overhead_of_a_bench()
    overhead_of_a_contest()


if __name__ == "__main__":
    parts = {"bench": bench, "contest": contest, "overhead": overhead}
    for part in sys.argv[1:] or parts:
        parts[part]()
