"""The search for the highest rate that holds the thresholds."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from math import inf, sqrt

from sweep_lab.display.progress import ProgressCallback
from sweep_lab.load.figures import SATURATED
from sweep_lab.load.options import LoadOptions
from sweep_lab.load.probe import settings_of
from sweep_lab.load.thresholds import LATENCY_KEYS
from sweep_lab.load.trial import Summary, run_trial
from sweep_lab.runtime.interrupts import StopRequests
from sweep_loadtest.shapes import MAX_RATE

FIRST_RATE = 500
LOWEST_RATE = 5
GROWTH = 4
RESOLUTION = 1.05

_STEP_KEYS = ("requests_per_second", "p99_ms", "overhead_p99_ms", "valid", "passed")
_VALIDITY_KEYS = ("valid", "invalid_reasons", "lost_servers")
_LIMITS = {
    "server": "the server's core was full",
    "thresholds": "a threshold failed",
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


def find_capacity(
    options: LoadOptions, urls: list[str], report: ProgressCallback, stop: StopRequests
) -> Summary:
    """The summary of the best step that passed, or else of the last, and all the steps."""
    tells_its_waits = all(map(settings_of, urls))
    latency_limit = "overhead_p99<50ms" if tells_its_waits else "p99<1s"
    options = options.with_default(latency_limit, unless=LATENCY_KEYS)
    # A refusal costs the server next to nothing, so a rate made of them is no capacity.
    options = options.with_default("refused_rate<5%", unless=("refused", "refused_rate"))
    steps: list[Summary] = []

    def holds(rate: float) -> bool:
        def report_step(done: float, note: str = "") -> None:
            done = min(len(steps) * options.duration_s + done, 0.99 * options.expected_s)
            report(done, f"trying {rate:,.0f}/s: {note}")

        step = replace(options, rate=rate, find_capacity=False)
        steps.append(run_trial(step, urls, report_step, stop))
        if stop or steps[-1]["lost_servers"]:
            raise _StoppedError
        return bool(steps[-1]["passed"])

    with suppress(_StoppedError):
        search(holds, options.rate or FIRST_RATE)
    return _conclude(steps, options, bool(stop))


def _rate(step: Summary) -> float:
    return float(step["options"]["rate"])


def _conclude(steps: list[Summary], options: LoadOptions, is_interrupted: bool) -> Summary:
    best = max((step for step in steps if step["passed"]), key=_rate, default=None)
    above = [step for step in steps if not best or _rate(step) > _rate(best)]
    outcome = best or steps[-1]
    notes, limited_by = [*outcome["notes"]], None
    if lost := steps[-1]["lost_servers"]:
        notes.append(f"the search ended early, at {_rate(steps[-1]):,.0f} requests/s")
        outcome = outcome | {key: steps[-1][key] for key in _VALIDITY_KEYS}
    elif above and not is_interrupted:
        limited_by = _limit_of(nearest := min(above, key=_rate))
        notes.append(f"at {_rate(nearest):,.0f} requests/s {_LIMITS[limited_by]}")
    return outcome | {
        "options": options.as_json(),
        "passed": bool(best) and not is_interrupted and not lost,
        "interrupted": is_interrupted,
        "notes": notes,
        "capacity_per_second": _rate(best) if best else None,
        "limited_by": limited_by,
        "steps": [
            {"rate": _rate(step), **{key: step[key] for key in _STEP_KEYS}} for step in steps
        ],
    }


def _limit_of(step: Summary) -> str:
    failed = [each["expression"].lower() for each in step["thresholds"] if not each["passed"]]
    if any(expression.startswith("refused") for expression in failed):
        return "board cap"
    if (step["server_cpu"] or 0) >= SATURATED:
        return "server"
    was_late = (step["send_delay_p99_ms"] or 0) > (step["overhead_p99_ms"] or inf) / 2
    return "generator" if was_late or not step["valid"] else "thresholds"
