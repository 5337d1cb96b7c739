"""Load tests: real Locust in a subprocess, and what its counts mean."""

from sweep_lab.display.progress import ProgressCallback
from sweep_lab.load.capacity import find_capacity
from sweep_lab.load.options import LoadOptions
from sweep_lab.load.thresholds import Threshold, parse_threshold
from sweep_lab.load.trial import Summary, run_trial
from sweep_lab.runtime.interrupts import StopRequests

__all__ = ["LoadOptions", "Summary", "Threshold", "parse_threshold", "run_load"]


def run_load(
    options: LoadOptions,
    urls: list[str],
    report: ProgressCallback | None = None,
    stop: StopRequests | None = None,
) -> Summary:
    """Test the shards at `urls`. `report` is told the seconds done, of `options.expected_s`."""
    run = find_capacity if options.find_capacity else run_trial
    stop = StopRequests() if stop is None else stop
    return run(options, urls, report or (lambda done, note="": None), stop)
