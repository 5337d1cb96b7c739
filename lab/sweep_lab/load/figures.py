"""A load test's counts as the figures of its summary, and whether they can be trusted."""

from statistics import median
from typing import Any

from sweep_core.wire import Endpoint
from sweep_lab.load.options import LoadOptions
from sweep_lab.load.thresholds import LATENCY_KEYS
from sweep_lab.load.timeline import Timeline
from sweep_loadtest.tally import ANSWERED, Outcome, Row

SATURATED = 0.9
# A generator that sends a tenth of its requests this late is not keeping its schedule.
LATE_MS = 50

_MORE_GENERATORS = "add --processes, or lower the load"


def latencies(row: Row) -> dict[str, float | None]:
    found = row.latency.summary()
    if row.overhead.count:
        found["overhead_p99_ms"] = row.overhead.percentile_ms(99)
    return {key: found.get(key) for key in LATENCY_KEYS}


def figures(timeline: Timeline, options: LoadOptions) -> dict[str, Any]:
    total, requests = timeline.total, timeline.total.count(*Outcome)
    errors, refused = total.count(Outcome.FAILED), total.count(Outcome.REFUSED)
    score = total.score if total.boards_with_points == total.boards else None

    def per_second(amount: float) -> float:
        return round(amount / timeline.duration_s, 3) if timeline.duration_s else 0.0

    return {
        "duration_s": round(timeline.duration_s, 3),
        "requests": requests,
        "requests_per_second": per_second(requests),
        "offered_per_second": per_second(requests + total.unsent) if options.rate else None,
        **latencies(total.answered()),
        "errors": errors,
        "error_rate": errors / max(requests, 1),
        "failures": total.failures,
        "refused": refused,
        "refused_rate": refused / max(requests, 1),
        "unavailable": total.count(Outcome.UNAVAILABLE),
        "unsent": total.unsent,
        "send_delay_p99_ms": total.send_delay.summary().get("p99_ms"),
        "housekeeping_requests": total.housekeeping,
        "score": score,
        "points_per_second": None if score is None else per_second(score),
        "boards": total.boards,
        "endpoints": [_endpoint_row(*each) for each in total],
        "generator_cpu": round(timeline.generator_cpu, 3),
    }


def _endpoint_row(endpoint: Endpoint, outcome: Outcome, row: Row) -> dict[str, Any]:
    def mean_ms(total_s: float) -> float | None:
        return round(1000 * total_s / row.overhead.count, 3) if row.overhead.count else None

    return {
        "endpoint": endpoint.value,
        "outcome": outcome.value,
        "count": row.latency.count,
        **latencies(row),
        "injected_ms": mean_ms(row.injected_s),
        "overhead_ms": mean_ms(row.overhead.total_s),
        "server_overhead_ms": mean_ms(row.server_overhead_s),
    }


def invalid_reasons(timeline: Timeline) -> list[str]:
    total, reasons = timeline.total, []
    if not total.count(*Outcome):
        reasons.append("no request was sent")
    elif not total.count(*ANSWERED):
        reasons.append("every request failed or was refused")
    if timeline.unfinished:
        reasons.append("a generator ended before its last report, so requests went uncounted")
    if (busy := min(timeline.generator_busy, 1)) >= SATURATED:
        reasons.append(
            f"a generator was saturated, on a core or waiting for one {busy:.0%} of the time; "
            + _MORE_GENERATORS
        )
    elif (late_ms := total.send_delay.percentile_ms(90)) > LATE_MS:
        reasons.append(f"a tenth of the requests left {late_ms:,.0f} ms late; {_MORE_GENERATORS}")
    if total.unsent:
        reasons.append(
            f"{total.unsent:,} requests could not be sent, for want of time or connections; "
            + _MORE_GENERATORS
        )
    return reasons


def notes(timeline: Timeline, options: LoadOptions) -> list[str]:
    total, found = timeline.total, []
    if refused := total.count(Outcome.REFUSED):
        found.append(
            f"the board cap throttled this test: {refused:,} of {total.count(*Outcome):,} requests "
            "were refused a board; raise APP__MAX_BOARDS on the server to lift it"
        )
    found += [f"{count:,} failed at {cause}" for cause, count in total.failures.items()]
    tails = [row["p99_ms"] for row in timeline.rows[len(timeline.rows) // 20 :] if row["p99_ms"]]
    if options.shape == "soak" and (third := len(tails) // 3):
        early, late = median(tails[:third]), median(tails[-third:])
        found.append(f"a second's p99 was {early:g} ms in the first third, {late:g} in the last")
    return found
