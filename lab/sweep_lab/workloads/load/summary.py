"""A load test's summary: its figures, and whether they can be trusted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from sweep_core.stats.requests import ANSWERED, Outcome, Timings
from sweep_core.wire import Endpoint
from sweep_lab.results.thresholds import LATENCY_KEYS, ThresholdCheck
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.timeline import Timeline, score_of

SATURATED = 0.9
# A generator that sends a tenth of its requests this late is not keeping its schedule.
LATE_MS = 50

_MORE_GENERATORS = "add --processes, or lower the load"


@dataclass(kw_only=True)
class LoadSummary:
    """The keys of `load --json`. Only a search for capacity has the last three."""

    options: dict[str, Any]
    servers: list[str]
    settings: dict[str, str] | None
    duration_s: float
    requests: int
    requests_per_second: float
    offered_per_second: float | None
    mean_ms: float | None
    p50_ms: float | None
    p90_ms: float | None
    p95_ms: float | None
    p99_ms: float | None
    max_ms: float | None
    overhead_p99_ms: float | None
    errors: int
    error_rate: float
    failures: dict[str, int]
    refused: int
    refused_rate: float
    unavailable: int
    unsent: int
    send_delay_p99_ms: float | None
    housekeeping_requests: int
    score: float | None
    points_per_second: float | None
    boards: int
    endpoints: list[dict[str, Any]]
    generator_cpu: float
    server_cpu: float | None
    lost_servers: list[str]
    valid: bool
    invalid_reasons: list[str]
    thresholds: list[ThresholdCheck]
    passed: bool
    interrupted: bool
    notes: list[str]
    capacity_per_second: float | None = None
    limited_by: str | None = None
    steps: list[dict[str, Any]] = field(default_factory=list)

    @property
    def capacity_in_words(self) -> str:
        if not self.capacity_per_second:
            return "Capacity: no rate held the thresholds"
        is_a_floor = self.limited_by in (None, "generator")
        return (
            f"Capacity: {'at least ' * is_a_floor}{self.capacity_per_second:,.0f} requests a second"
        )


def step_verdict(step: Mapping[str, Any]) -> str:
    return "held" if step["passed"] else "failed" if step["valid"] else "invalid"


def summarise(
    timeline: Timeline,
    options: LoadOptions,
    *,
    settings: dict[str, str] | None = None,
    server_cpu: float | None = None,
    lost_servers: Sequence[str] = (),
    interrupted: bool = False,
) -> LoadSummary:
    """Work out the figures from the generators' counts, and hold them against the thresholds."""
    total, requests, sent = timeline.total, timeline.total.requests, timeline.total.requests.count()
    errors, refused = requests.count(Outcome.FAILED), requests.count(Outcome.REFUSED)
    reasons = [f"{url} stopped answering, or restarted" for url in lost_servers]
    reasons[:0] = _invalid_reasons(timeline)
    rows = sorted(requests, key=lambda row: list(Endpoint).index(Endpoint(row[0])))

    def per_second(amount: float) -> float:
        return round(amount / timeline.duration_s, 3) if timeline.duration_s else 0.0

    summary = LoadSummary(
        options=options.as_json(),
        servers=list(options.servers),
        settings=settings,
        duration_s=round(timeline.duration_s, 3),
        requests=sent,
        requests_per_second=per_second(sent),
        offered_per_second=per_second(sent + total.unsent) if options.rate else None,
        **_latencies(requests.answered()),
        errors=errors,
        error_rate=errors / max(sent, 1),
        failures=requests.failures,
        refused=refused,
        refused_rate=refused / max(sent, 1),
        unavailable=requests.count(Outcome.UNAVAILABLE),
        unsent=total.unsent,
        send_delay_p99_ms=total.send_delay.summary().get("p99_ms"),
        housekeeping_requests=total.housekeeping,
        score=(score := score_of(total)),
        points_per_second=None if score is None else per_second(score),
        boards=int(total.counters.get("boards", 0)),
        endpoints=[_endpoint_row(*row) for row in rows],
        generator_cpu=round(timeline.generator_cpu, 3),
        server_cpu=server_cpu,
        lost_servers=list(lost_servers),
        valid=not reasons,
        invalid_reasons=reasons,
        thresholds=[],
        passed=not (reasons or interrupted),
        interrupted=interrupted,
        notes=list(_notes(timeline, options)),
    )
    for each in options.thresholds:
        figures = _latencies(requests.answered(each.request)) if each.request else vars(summary)
        summary.thresholds.append(check := each.check(figures))
        summary.passed &= check["passed"]
    return summary


def _latencies(timings: Timings) -> dict[str, Any]:
    found = timings.latency.summary()
    if timings.overhead.count:
        found["overhead_p99_ms"] = timings.overhead.percentile_ms(99)
    return {key: found.get(key) for key in LATENCY_KEYS}


def _endpoint_row(name: str, outcome: Outcome, timings: Timings) -> dict[str, Any]:
    def mean_ms(total_s: float) -> float | None:
        return round(1000 * total_s / timings.overhead.count, 3) if timings.overhead.count else None

    return {
        "endpoint": str(name),
        "outcome": str(outcome),
        "count": timings.latency.count,
        **_latencies(timings),
        "injected_ms": mean_ms(timings.injected_s),
        "overhead_ms": mean_ms(timings.overhead.total_s),
        "server_overhead_ms": mean_ms(timings.server_overhead_s),
    }


def _invalid_reasons(timeline: Timeline) -> Iterator[str]:
    total = timeline.total
    if not total.requests.count():
        yield "no request was sent"
    elif not total.requests.count(*ANSWERED):
        yield "every request failed or was refused"
    if timeline.unfinished:
        yield "a generator ended before its last report, so requests went uncounted"
    if (busy := min(timeline.generator_busy, 1)) >= SATURATED:
        yield (
            f"a generator was saturated, on a core or waiting for one {busy:.0%} of the time; "
            + _MORE_GENERATORS
        )
    elif (late_ms := total.send_delay.percentile_ms(90)) > LATE_MS:
        yield f"a tenth of the requests left {late_ms:,.0f} ms late; {_MORE_GENERATORS}"
    if total.unsent:
        yield (
            f"{total.unsent:,} requests could not be sent, for want of time or connections; "
            + _MORE_GENERATORS
        )


def _notes(timeline: Timeline, options: LoadOptions) -> Iterator[str]:
    requests = timeline.total.requests
    if refused := requests.count(Outcome.REFUSED):
        yield (
            f"the board cap throttled this test: {refused:,} of {requests.count():,} requests "
            "were refused a board; raise APP__MAX_BOARDS on the server to lift it"
        )
    yield from (f"{count:,} failed at {cause}" for cause, count in requests.failures.items())
    if options.shape == "soak" and not timeline.unfinished:
        tails = [r["p99_ms"] for r in timeline.rows[len(timeline.rows) // 20 :] if r["p99_ms"]]
        if third := len(tails) // 3:
            early, late = median(tails[:third]), median(tails[-third:])
            yield f"a second's p99 was {early:g} ms in the first third, {late:g} in the last"
