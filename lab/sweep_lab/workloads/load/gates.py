"""The thresholds that a load test must hold besides the user's, and when a failure is certain."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import ceil, sqrt

from sweep_lab.results.thresholds import Threshold, ThresholdCheck, parse_threshold
from sweep_lab.workloads.load.options import LoadOptions

# Until then, a share or a percentile of the whole test says too little to end it.
ABORT_AFTER_S, ABORT_AFTER_REQUESTS = 5, 100
_ONLY_GROW = "requests", "errors", "refused", "task_errors", "max_ms", "outage_s"


def with_default_thresholds(options: LoadOptions) -> LoadOptions:
    """The options with the limits that every test must hold, but for any that the user changed."""
    # Failures and refusals are in no percentile, so a dying server could pass on latency.
    defaults = {"error_rate<1%": ["errors"]}
    if options.is_the_game:
        defaults["refused_rate<5%"] = ["refused"]
    defaults["outage<0.5s"] = []
    if options.rate:
        # By chance, Poisson arrivals can leave two standard deviations of their number queued.
        by_chance = ceil(200 / sqrt(options.planned_requests or 1)) if options.is_poisson else 0
        defaults[f"backlog_rate<{min(max(by_chance, 5), 50)}%"] = []
    else:
        shares = [("time_failing", "error_rate", 0.01), ("time_refused", "refused_rate", 0.05)]
        for key, rate, usual in shares if options.is_the_game else shares[:1]:
            if not any(each.key == rate and each.limit > usual for each in _overall(options)):
                defaults[f"{key}<5%"] = []
    if options.locustfile:
        defaults |= {"task_errors<=0": [], "locust_exit_code<=0": []}
    for expression, others in defaults.items():
        options = with_default(options, expression, others)
    return options


def with_default(options: LoadOptions, expression: str, others: Sequence[str] = ()) -> LoadOptions:
    """The options with one more threshold, unless the user limits its figure or one of `others`."""
    default = parse_threshold(expression)
    if any(each.key in (default.key, *others) for each in _overall(options)):
        return options
    return replace(options, thresholds=(*options.thresholds, default))


def _overall(options: LoadOptions) -> Iterable[Threshold]:
    """A limit on some of the requests leaves the others unguarded, and so lifts no default."""
    return (each for each in options.thresholds if not each.request)


def first_failure(
    thresholds: Sequence[Threshold], checks: Sequence[ThresholdCheck], done_s: float, requests: int
) -> ThresholdCheck | None:
    """The check for which a test under way is to be aborted, if there is one."""
    has_said_enough = done_s >= ABORT_AFTER_S and requests >= ABORT_AFTER_REQUESTS
    for threshold, check in zip(thresholds, checks, strict=True):
        if check["passed"] or check["value"] is None:
            continue
        is_over = threshold.is_an_upper_limit and (threshold.key in _ONLY_GROW or has_said_enough)
        if is_over or threshold.window_s:
            return check
    return None
