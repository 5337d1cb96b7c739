"""The search for the highest rate that holds the thresholds."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from math import inf, sqrt
from typing import Any

from sweep_core.errors import InputError
from sweep_core.settings import Settings
from sweep_lab.results.thresholds import parse_threshold
from sweep_lab.workloads.load.findings import SATURATED
from sweep_lab.workloads.load.gates import with_default, with_default_thresholds
from sweep_lab.workloads.load.handlers import endpoints_of, turned_away, waits_of
from sweep_lab.workloads.load.live import search_so_far
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.load.runner import LoadContext, Watch, run_test
from sweep_lab.workloads.load.summary import failed_thresholds
from sweep_loadtest.engine.shapes import MAX_RATE

FIRST_RATE = 500
# Of a service we know nothing, and the queue that a step leaves in a slow one would spoil the next.
FIRST_RATE_OF_A_SERVICE = 20
LOWEST_RATE = 5
GROWTH = 4
RESOLUTION = 1.05

_STEP_KEYS = (
    *("requests_per_second", "served_per_second", "p99_ms", "overhead_p99_ms"),
    *("queue_p99_ms", "handler_load"),
    *("valid", "invalid_reasons", "thresholds", "passed"),
)
_LIMITS = {
    "server": "the server's core was full",
    "handlers": "the server's handlers were all busy; raise APP__HANDLERS to lift the limit",
    "thresholds": "neither the server's core nor the generator was shown to be the cause",
    "board cap": "the board cap refused too much; raise APP__MAX_BOARDS on the server to lift it",
    "generator": "the generator fell short, so the server may take more; add --processes or cores",
}


def search(holds: Callable[[float], bool], rate: float) -> None:
    """Try rates until the highest that holds is known within `RESOLUTION`."""
    good, bad = 0.0, inf
    while bad > (good * RESOLUTION if good else LOWEST_RATE) and good < MAX_RATE:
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


def find_capacity(
    options: LoadOptions, context: LoadContext, watch: Watch, seed: int | None = None
) -> LoadResult:
    """Search, and return the best step that passed, or else the last, with all the `steps`."""
    stop, page, is_a_trial = context.stop, context.page, context.is_a_trial
    shards = [context.probe(url, options.access).settings for url in options.servers]
    if any(each and each.schedule for each in shards):
        raise InputError("find-capacity needs settings that stand still; the server has a schedule")
    _check_injected_errors(options, shards)
    if not any(each.is_a_latency for each in options.thresholds):
        tells_its_waits = options.is_the_game and all(shards)
        options = with_default(options, "overhead_p99<50ms" if tells_its_waits else "p99<1s")
    if options.is_the_game and any(each and each.handlers for each in shards):
        # A step is too short to tell a queue that grows slowly from one that comes and goes.
        options = with_default(options, "handler_load<100%")
    steps: list[LoadResult] = []

    def holds(rate: float) -> bool:
        def watch_step(so_far: LoadResult, done_s: float, note: str) -> None:
            done_s = min(len(steps) * (options.length_s or 0) + done_s, 0.99 * options.expected_s)
            result = _conclude([*steps, so_far], options, is_interrupted=True)
            result.timeline = ()  # which step's to keep is known only at the end
            watch(result, done_s, f"trying {rate:,.0f}/s: {note}")

        # Each step has arrivals of its own, or a second try would meet the same unlucky burst.
        its_seed = None if seed is None else (seed + len(steps)) % 2**64
        its_options = replace(options, rate=rate, find_capacity=False)
        if page:
            page.begin("" if is_a_trial else str(len(steps) + 1), f"{rate:,.0f} a second")
        steps.append(run_test(its_options, context, watch_step, its_seed))
        if page and not is_a_trial:
            page.show_trials(search_so_far(list(map(_step_row, steps))))
        if stop or _spoilt_by(steps):
            raise _StoppedError
        return steps[-1].passed

    with suppress(_StoppedError):
        search(holds, options.rate or _first_rate(options, shards))
    return _conclude(steps, options, bool(stop))


def _check_injected_errors(options: LoadOptions, shards: list[Settings | None]) -> None:
    """Refuse a search whose steps would pass or fail by the luck of the injected errors."""
    endpoints = endpoints_of(options.profile)
    share = max((each.error_share[e] for each in shards if each for e in endpoints), default=0)
    for threshold in with_default_thresholds(options).thresholds if share else ():
        if threshold.key == "errors" or (
            threshold.key == "error_rate" and threshold.limit < min(2 * share, 1) - 1e-9
        ):
            raise InputError(
                f"the server injects {100 * share:g}% of errors, so {threshold.expression} would "
                f"hold by luck; give --threshold 'error_rate<{min(200 * share, 100):g}%' or more"
            )


def _first_rate(options: LoadOptions, shards: list[Settings | None]) -> float:
    """A rate within any pool's means, since the queue of one far beyond takes minutes to drain."""
    profile, usual = options.profile, FIRST_RATE if options.is_the_game else FIRST_RATE_OF_A_SERVICE
    safe_rates = [
        len(shards) * each.handlers / 2 / max(0.001, *(w.mean for w in waits_of(profile, each)))
        for each in shards
        if each and each.handlers
    ]
    return float(f"{min([usual, *safe_rates]):.3g}")


def _spoilt_by(steps: list[LoadResult]) -> list[str]:
    """Why the search cannot go on after these steps; empty if it can."""
    if (last := steps[-1]).lost_servers:
        return last.invalid_reasons
    is_changed = last.changes or last.settings != steps[0].settings
    return ["the server's settings changed during the search"] if is_changed else []


def _rate(step: LoadResult) -> float:
    return float(step.options["rate"])


def _step_row(step: LoadResult) -> dict[str, Any]:
    return {"rate": _rate(step), **{key: getattr(step, key) for key in _STEP_KEYS}}


def _conclude(steps: list[LoadResult], options: LoadOptions, is_interrupted: bool) -> LoadResult:
    best, last = max((step for step in steps if step.passed), key=_rate, default=None), steps[-1]
    above = [step for step in steps if not best or _rate(step) > _rate(best)]
    result = deepcopy(best or last)
    result.options, result.interrupted = options.as_json(), is_interrupted
    result.seed, result.limited_by, result.limit_reason = steps[0].seed, None, ""
    result.passed = bool(best) and not is_interrupted and not _spoilt_by(steps)
    result.capacity_per_second = _rate(best) if best else None
    result.steps = list(map(_step_row, steps))
    if reasons := _spoilt_by(steps):
        result.notes.append(f"the search ended early, at {_rate(last):,.0f} {last.arrival}s/s")
        result.valid, result.invalid_reasons = False, reasons
        result.lost_servers = last.lost_servers
    elif above and not is_interrupted:
        result.limited_by = _limit_of(nearest := min(above, key=_rate))
        failed = failed_thresholds(nearest.thresholds)
        causes = [f"{', '.join(failed)} failed"] if failed else nearest.invalid_reasons
        if nearest.failures:
            commonest = max(nearest.failures, key=nearest.failures.__getitem__)
            causes = [*causes, f"the commonest failure was {commonest}"]
        causes = [*causes, _LIMITS[result.limited_by]]
        result.notes.append(f"at {_rate(nearest):,.0f} {last.arrival}s/s {'; '.join(causes)}")
    return result


def _limit_of(step: LoadResult) -> str:
    """What stopped a step. A cause is named only if it explains the thresholds that failed."""
    failed = {
        parse_threshold(each["expression"]).key for each in step.thresholds if not each["passed"]
    }
    if step.refused and failed & {"refused", "refused_rate"}:
        return "board cap"
    if step.errors and failed & {"errors", "error_rate"}:
        # A full core makes replies slow, not wrong.
        return "handlers" if turned_away(step.failures) > step.errors / 2 else "thresholds"
    if "handler_load" in failed or _is_explained(step, step.queue_p99_ms, but="overhead_p99_ms"):
        return "handlers"
    if (step.server_cpu or 0) >= SATURATED:
        return "server"
    if "backlog_rate" in failed and step.limited_by == "handlers":
        return "handlers"
    was_late = (step.send_delay_p99_ms or 0) > (step.overhead_p99_ms or step.p99_ms or inf) / 2
    explains = was_late and _is_explained(step, step.send_delay_p99_ms, but="queue_p99_ms")
    return "generator" if explains or step.generator_fell_short else "thresholds"


def _is_explained(step: LoadResult, delay_ms: float | None, but: str) -> bool:
    """Whether a latency missed its limit by no more than a delay that is in all `but` one."""
    for check in step.thresholds:
        threshold = parse_threshold(check["expression"])
        excess = (check["value"] or inf) - threshold.limit
        if threshold.is_a_latency and threshold.key != but and delay_ms and 0 <= excess <= delay_ms:
            return True
    return False
