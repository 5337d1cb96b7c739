"""What being watched costs: the same load test without and with `sweepfarm monitor`."""

import json
import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from benchmarks.figures import show

SWEEPFARM = [sys.executable, "-m", "sweep_lab"]
LOAD = ["load", "--rate=1000", "--duration=10s", "--json"]
MONITOR = ["monitor", "--prometheus-port=0", "--grafana-port=0", "--data=metrics", "--json"]


def show_load_test(label: str, folder: str) -> None:
    env = os.environ | {"APP__MAX_BOARDS": "1000"}
    done = subprocess.run([*SWEEPFARM, *LOAD], env=env, cwd=folder, capture_output=True, check=True)
    summary = json.loads(done.stdout)
    show(f"{label}: p99 beyond the injected wait", summary["overhead_p99_ms"], "ms")
    show(f"{label}: the server's CPU", 100 * summary["server_cpu"], "% of a core")


def main() -> None:
    with TemporaryDirectory() as folder:
        show_load_test("Unwatched", folder)
        with subprocess.Popen(
            [*SWEEPFARM, *MONITOR], cwd=folder, stdout=subprocess.PIPE
        ) as monitor:
            try:
                assert monitor.stdout and monitor.stdout.readline(), "the monitor did not start"
                show_load_test("Watched", folder)
            finally:
                monitor.terminate()


if __name__ == "__main__":
    main()
