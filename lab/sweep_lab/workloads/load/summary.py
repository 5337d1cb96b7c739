"""A load test's summary: its figures, and whether they can be trusted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sweep_core.settings import Change, Settings
from sweep_core.shards import join_shards
from sweep_core.stats.outages import Outage, total_s
from sweep_core.stats.phases import SAME_MOMENT_S, WARM_UP_S, Phase, overall_recovery
from sweep_core.stats.recovery import Recovery
from sweep_core.stats.requests import ANSWERED, Outcome, Timings
from sweep_core.wire import Endpoint
from sweep_lab.display.wording import counted, some_of
from sweep_lab.results.thresholds import Threshold, ThresholdCheck, measured
from sweep_lab.workloads.load.figures import Selection, mean_ms, served_in, times_of
from sweep_lab.workloads.load.findings import (
    generator_shortfalls,
    names_no_request,
    notes_on,
    why_no_answer,
)
from sweep_lab.workloads.load.handlers import (
    handler_load,
    handlers_as_limit,
    waits_of,
)
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.timeline import Timeline, score_of
from sweep_loadtest.engine.shapes import SHAPES, steady_from
from sweep_loadtest.engine.stats import LoadStats, UnsentCause


@dataclass(kw_only=True)
class LoadSummary:
    """The keys of `load --json`. Only a search for capacity has the last three.

    A single test has `limited_by` too, if the handlers limited it. Results of release 0.1.0 lack
    the others that have a default.
    """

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
    served_per_second: float | None = None
    backlog_rate: float | None = None
    time_failing: float | None = None
    time_refused: float | None = None
    outage_s: float | None = None
    outages: list[Outage] = field(default_factory=list)
    generator_fell_short: bool | None = None
    seed: int | None = None
    injected_ms: float | None = None
    queue_ms: float | None = None
    queue_p99_ms: float | None = None
    handler_load: float | None = None
    limit_reason: str = ""
    changes: list[Change] = field(default_factory=list)
    phases: list[Phase] = field(default_factory=list)
    recovery: Recovery | None = None
    recovery_s: float | None = None
    steered: bool = False
    tasks_per_second: float | None = None
    task_errors: int = 0
    locust_exit_code: int | None = None
    aborted_by: str | None = None
    generators: list[dict[str, Any]] = field(default_factory=list)
    capacity_per_second: float | None = None
    limited_by: str | None = None
    steps: list[dict[str, Any]] = field(default_factory=list)

    @property
    def is_the_game(self) -> bool:
        return not (self.options.get("urls") or self.options.get("locustfile"))

    @property
    def arrival(self) -> str:
        """What its rate counts."""
        return "task" if self.options.get("locustfile") else "request"

    @property
    def sent_in_words(self) -> str:
        if urls := self.options.get("urls"):
            return some_of(urls, 2)
        return str(self.options.get("locustfile") or f"{self.options['profile']} players")

    @property
    def servers_in_words(self) -> str:
        if self.is_the_game:
            return counted(len(self.servers), "shard")
        return some_of(self.servers) or "its own service"

    def label_of(self, row: Mapping[str, Any]) -> str:
        """The name of one of its `endpoints`."""
        return f"{'/' * self.is_the_game}{row['endpoint']}"

    def shown(self, columns: Mapping[str, str]) -> dict[str, str]:
        """These headings by key, without those of waits that no reply told of."""
        has_queued = self.queue_ms or any(step.get("queue_p99_ms") for step in self.steps)
        hidden = ["queue"] * (not has_queued) + ["injected", "overhead"] * (not self.is_the_game)
        return {key: each for key, each in columns.items() if not any(w in key for w in hidden)}

    @property
    def capacity_in_words(self) -> str:
        if not self.capacity_per_second:
            return "Capacity: no rate held the thresholds"
        is_a_floor = self.limited_by in (None, "generator")
        rate = f"{self.capacity_per_second:,.0f} {self.arrival}s a second"
        return f"Capacity: {'at least ' * is_a_floor}{rate}"


def joined(shards: Sequence[Settings | None]) -> Settings | None:
    """The whole server's settings, if every shard reports its own."""
    return join_shards(list(filter(None, shards))) if shards and all(shards) else None


def step_verdict(step: Mapping[str, Any]) -> str:
    return "held" if step["passed"] else "failed" if step["valid"] else "invalid"


def failed_thresholds(checks: Iterable[ThresholdCheck]) -> list[str]:
    return [f"{each['expression']} ({measured(each)})" for each in checks if not each["passed"]]


def step_in_words(step: Mapping[str, Any]) -> str:
    """A step's verdict, with the thresholds that it failed or the reason that it is invalid."""
    reasons = [reason.partition(";")[0] for reason in step.get("invalid_reasons", ())]
    causes = reasons[:1] + failed_thresholds(step.get("thresholds", ()))
    return f"{step_verdict(step)}: {', '.join(causes)}".removesuffix(": ")


def summarise(
    timeline: Timeline,
    options: LoadOptions,
    *,
    shards: Sequence[Settings | None] = (),
    seed: int | None = None,
    server_cpu: float | None = None,
    server_queued_s: float = 0,
    lost_servers: Sequence[str] = (),
    interrupted: bool = False,
    aborted_by: ThresholdCheck | None = None,
    locust_exit_code: int | None = 0,
) -> LoadSummary:
    """Work out the figures from the generators' counts, and hold them against the thresholds.

    `shards` are each one's settings at the start, or None if it reports none.
    """
    total, requests, sent = timeline.total, timeline.total.requests, timeline.total.requests.count()
    unsent = total.unsent_causes
    errors, refused = requests.count(Outcome.FAILED), requests.count(Outcome.REFUSED)
    answered, outages = requests.count(*ANSWERED), timeline.outages()
    may_end_early = interrupted or aborted_by or options.has_own_shape
    shortfalls = list(generator_shortfalls(timeline, None if may_end_early else options.duration_s))
    reasons = [
        *([] if answered else [why_no_answer(timeline, options)]),
        *shortfalls,
        *(f"{count:,} requests could not be sent: {why}" for why, count in unsent.items()),
        *(f"{url} stopped answering, or restarted" for url in lost_servers),
    ]
    order = {each.value: place for place, each in enumerate(Endpoint) if options.is_the_game}
    rows = sorted(requests, key=lambda row: (order.get(row[0], 0), row[0]))
    # Servers give one total for the time unread in their sockets, so endpoints share it pro rata.
    outside_s = sum(_outside_the_server_s(timings) for *_, timings in rows)
    unread_share = min(server_queued_s / outside_s, 1) if outside_s else 0

    settings = joined(shards)
    changes = [c for c in timeline.changes if c.time_s < timeline.duration_s - SAME_MOMENT_S]
    phases = timeline.phase_recorder.phases(
        changes, timeline.duration_s, _steady_from_s(timeline, options, settings)
    )
    recovery, recovery_s = overall_recovery(phases)
    is_steady = options.is_the_game and options.curve == SHAPES["steady"] and not changes

    def per_second(amount: float) -> float:
        return round(amount / timeline.duration_s, 3) if timeline.duration_s else 0.0

    def share_of_time(outcome: Outcome) -> float | None:
        lost_s = total.lost_s.get(outcome, 0)
        return None if options.rate else min(lost_s / max(timeline.user_s, 1e-6), 1)

    summary = LoadSummary(
        options=options.as_json(),
        servers=options.hosts,
        settings=settings.reported() if settings else None,
        duration_s=round(timeline.duration_s, 3),
        requests=sent,
        requests_per_second=per_second(sent),
        offered_per_second=per_second(sent + total.unsent) if options.rate else None,
        **times_of(requests.answered(), total.queued.answered().latency),
        errors=errors,
        error_rate=errors / max(sent, 1),
        failures=requests.failures,
        refused=refused,
        refused_rate=refused / max(sent, 1),
        unavailable=requests.count(Outcome.UNAVAILABLE),
        unsent=total.unsent,
        send_delay_p99_ms=total.send_delay.summary().get("p99_ms"),
        housekeeping_requests=total.housekeeping,
        score=(score := score_of(total) if options.is_the_game else None),
        points_per_second=None if score is None else per_second(score),
        boards=int(total.counters.get("boards", 0)),
        endpoints=[_endpoint_row(total, name, outcome, unread_share) for name, outcome, _ in rows],
        generator_cpu=round(timeline.generator_cpu, 3),
        server_cpu=server_cpu,
        lost_servers=list(lost_servers),
        valid=not reasons,
        invalid_reasons=reasons,
        thresholds=[],
        passed=not (reasons or interrupted),
        interrupted=interrupted,
        notes=list(notes_on(timeline, options, outages)),
        served_per_second=per_second(answered - total.backlog + total.warm_up_backlog),
        backlog_rate=total.backlog / max(sent, 1),
        time_failing=share_of_time(Outcome.FAILED),
        time_refused=share_of_time(Outcome.REFUSED),
        outage_s=round(total_s(outages), 2),
        outages=outages,
        # Requests that pile up in flight are the server's doing.
        generator_fell_short=bool(shortfalls or unsent.keys() - {UnsentCause.IN_FLIGHT}),
        seed=seed,
        handler_load=handler_load(requests, options.rate, shards)
        if options.rate and is_steady
        else None,
        limit_reason=(limit_reason := handlers_as_limit(total)),
        limited_by="handlers" if limit_reason else None,
        changes=changes,
        phases=phases,
        recovery=recovery,
        recovery_s=recovery_s,
        tasks_per_second=per_second(total.tasks) if options.locustfile and options.rate else None,
        task_errors=sum(total.task_errors.values()),
        locust_exit_code=locust_exit_code if options.locustfile else None,
        aborted_by=aborted_by["expression"] if aborted_by else None,
        generators=[
            {"node": each.node, "requests": each.requests, "finished": each.has_finished}
            for each in timeline.generators
        ],
    )
    for each in options.thresholds:
        check = _check(each, timeline, summary)
        # Replies that came after the abort must not turn its cause into a pass.
        if aborted_by and aborted_by["expression"] == each.expression and check["passed"]:
            check = aborted_by
        summary.thresholds.append(check)
        summary.passed &= check["passed"]
    return summary


def _check(threshold: Threshold, timeline: Timeline, summary: LoadSummary) -> ThresholdCheck:
    total = timeline.total
    if names_no_request(threshold, total):
        return threshold.check({threshold.key: None})
    if threshold.window_s:
        return timeline.windows[threshold].check(timeline.late if timeline.is_closed else None)
    if not (threshold.request or threshold.is_a_latency):
        return threshold.check(vars(summary))
    value = Selection.of(total, threshold.request).figure(threshold, timeline.duration_s)
    if value and threshold.key == "served_per_second":  # names share the backlog pro rata
        value *= (summary.served_per_second or 0) * timeline.duration_s / served_in(total)
    return threshold.check({threshold.key: value})


def _steady_from_s(
    timeline: Timeline, options: LoadOptions, settings: Settings | None
) -> float | None:
    """From when the load is steady, for judging recovery; None if never, or not yet over."""
    share = None if options.has_own_shape else steady_from(options.curve)
    if share is None or timeline.unfinished or any(each.options for each in timeline.changes):
        return None
    # The seconds are alike only once the slowest kind of request has begun to be answered.
    waits_s = (
        [wait.quantile(0.9) for wait in waits_of(options.profile, settings)] if settings else []
    )
    at_the_peak_s = share * (options.warmup_s + options.duration_s) - options.warmup_s
    return max(at_the_peak_s, 0) + max([WARM_UP_S, *waits_s])


def _outside_the_server_s(timings: Timings) -> float:
    """The overhead that the replies' `Server-Timing` does not account for."""
    return max(timings.overhead.total_s - timings.server_overhead_s, 0)


def _endpoint_row(
    total: LoadStats, name: str, outcome: Outcome, unread_share: float
) -> dict[str, Any]:
    timings = total.requests.row(name, outcome)
    unread_s = unread_share * _outside_the_server_s(timings)
    return {
        "endpoint": str(name),
        "outcome": str(outcome),
        "count": timings.latency.count,
        **times_of(timings, total.queued.row(name, outcome).latency),
        "overhead_ms": mean_ms(timings.overhead.total_s, timings),
        "server_overhead_ms": mean_ms(timings.server_overhead_s + unread_s, timings),
    }
