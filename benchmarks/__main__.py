"""Every benchmark in turn, each in a process of its own. Fails if one fails or misses a target."""

import subprocess
import sys

BENCHMARKS = (
    "server",
    "http_clients",
    "farm",
    "farm --full",
    "scaling",
    "causes",
    "strategies",
    "cpsat",
    "budgets",
    "auto --sockets 12",
    "frontier",
    "predictions",
    "large_clusters",
    "load rate capacity slow-capacity",
    "generators",
    "realism",
    "trial_overhead",
    "monitoring",
    "live_page",
    "probabilities",
    "win_rates 100000",
    "hunter small medium large mega",
    "learner",
    "arcade",
    "arcade_opponents",
)


def holds(benchmark: str) -> bool:
    print(f"\n== python -m benchmarks.{benchmark}", flush=True)
    name, *arguments = benchmark.split()
    command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
    missed = False
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            missed |= "MISSED" in line
    return not (missed or process.returncode)


if __name__ == "__main__":
    chosen = [each for each in BENCHMARKS if each.split()[0] in sys.argv[1:] or not sys.argv[1:]]
    if not chosen:
        sys.exit(f"The benchmarks are: {', '.join(BENCHMARKS)}")
    if failed := [each for each in chosen if not holds(each)]:
        sys.exit(f"Failed, or missed a target: {', '.join(failed)}")
