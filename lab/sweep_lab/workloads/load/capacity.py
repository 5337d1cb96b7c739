"""The search for the highest rate that holds the thresholds."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from math import inf, sqrt

from sweep_core.wire import Endpoint
from sweep_lab.results.thresholds import LATENCY_KEYS, ThresholdCheck, parse_threshold
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.probes import probe
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.load.runner import Watch, run_test
from sweep_lab.workloads.load.summary import SATURATED, failed_thresholds
from sweep_loadtest.engine.shapes import MAX_RATE

FIRST_RATE = 500
LOWEST_RATE = 5
GROWTH = 4
RESOLUTION = 1.05

_STEP_KEYS = (
    *("requests_per_second", "served_per_second", "p99_ms", "overhead_p99_ms"),
    *("valid", "invalid_reasons", "thresholds", "passed"),
)
_LIMITS = {
    "server": "the server's core was full",
    "thresholds": "neither the server's core nor the generator was shown to be the cause",
    "board cap": "the board cap refused too much; raise APP__MAX_BOARDS on the server to lift it",
    "generator": "the generator fell short, so the server may take more; add --processes or cores",
}


def search(holds: Callable[[float], bool], rate: float) -> None:
    """Try rates until the highest that holds is known within `RESOLUTION`."""
    good, bad = 0.0, inf
    while bad > max(good * RESOLUTION, LOWEST_RATE) and good < MAX_RATE:
        # A hiccup can fail a rate that holds, but nothing passes one that does not.
        if holds(rate) or holds(rate):
            good = rate
        else:
            bad = rate
        if bad == inf:
            rate = min(good * GROWTH, MAX_RATE)
        else:
            rate = float(f"{sqrt(good * bad) if good else max(bad / GROWTH, LOWEST_RATE):.3g}")


class _StoppedError(Exception):
    pass


def find_capacity(options: LoadOptions, stop: StopRequests, watch: Watch) -> LoadResult:
    """Search, and return the best step that passed, or else the last, with all the `steps`."""
    reports_its_waits = all(probe(url, options.access).settings for url in options.servers)
    latency_limit = "overhead_p99<50ms" if reports_its_waits else "p99<1s"
    options = options.with_default(latency_limit, unless=LATENCY_KEYS)
    steps: list[LoadResult] = []

    def holds(rate: float) -> bool:
        def watch_step(so_far: LoadResult, done_s: float, note: str) -> None:
            done_s = min(len(steps) * options.duration_s + done_s, 0.99 * options.expected_s)
            result = _conclude([*steps, so_far], options, is_interrupted=True)
            result.timeline = ()  # which step's to keep is known only at the end
            watch(result, done_s, f"trying {rate:,.0f}/s: {note}")

        steps.append(run_test(replace(options, rate=rate, find_capacity=False), stop, watch_step))
        if stop or steps[-1].lost_servers:
            raise _StoppedError
        return steps[-1].passed

    with suppress(_StoppedError):
        search(holds, options.rate or FIRST_RATE)
    return _conclude(steps, options, bool(stop))


def _rate(step: LoadResult) -> float:
    return float(step.options["rate"])


def _conclude(steps: list[LoadResult], options: LoadOptions, is_interrupted: bool) -> LoadResult:
    best, last = max((step for step in steps if step.passed), key=_rate, default=None), steps[-1]
    above = [step for step in steps if not best or _rate(step) > _rate(best)]
    result = deepcopy(best or last)
    result.options, result.interrupted = options.as_json(), is_interrupted
    result.passed = bool(best) and not is_interrupted and not last.lost_servers
    result.capacity_per_second = _rate(best) if best else None
    result.steps = [
        {"rate": _rate(step), **{key: getattr(step, key) for key in _STEP_KEYS}} for step in steps
    ]
    if last.lost_servers:
        result.notes.append(f"the search ended early, at {_rate(last):,.0f} requests/s")
        result.valid, result.invalid_reasons = False, last.invalid_reasons
        result.lost_servers = last.lost_servers
    elif above and not is_interrupted:
        result.limited_by = _limit_of(nearest := min(above, key=_rate))
        failed = failed_thresholds(nearest.thresholds)
        causes = [f"{', '.join(failed)} failed"] if failed else nearest.invalid_reasons
        if nearest.failures:
            commonest = max(nearest.failures, key=nearest.failures.__getitem__)
            causes = [*causes, f"the commonest failure was {commonest}"]
        causes = [*causes, _LIMITS[result.limited_by]]
        result.notes.append(f"at {_rate(nearest):,.0f} requests/s {'; '.join(causes)}")
    return result


def _limit_of(step: LoadResult) -> str:
    """What stopped a step. A cause is named only if it explains the thresholds that failed."""
    failed = {
        parse_threshold(each["expression"], list(Endpoint)).key
        for each in step.thresholds
        if not each["passed"]
    }
    if step.refused and failed & {"refused", "refused_rate"}:
        return "board cap"
    if step.errors and failed & {"errors", "error_rate"}:
        return "thresholds"  # a full core makes replies slow, not wrong
    if (step.server_cpu or 0) >= SATURATED:
        return "server"
    was_late = (step.send_delay_p99_ms or 0) > (step.overhead_p99_ms or inf) / 2
    explains = was_late and any(_held_but_for_delay(step, each) for each in step.thresholds)
    return "generator" if explains or step.generator_fell_short else "thresholds"


def _held_but_for_delay(step: LoadResult, check: ThresholdCheck) -> bool:
    """Whether a latency missed its limit by no more than the generator's own lateness."""
    threshold = parse_threshold(check["expression"], list(Endpoint))
    excess = (check["value"] or inf) - threshold.limit
    return threshold.key in LATENCY_KEYS and 0 <= excess <= (step.send_delay_p99_ms or 0)
