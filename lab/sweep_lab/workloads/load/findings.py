"""What a load test says in words: why it is invalid, and its notes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import median

from sweep_core.stats.outages import Outage, in_words
from sweep_core.stats.requests import Outcome
from sweep_lab.display.wording import counted, some_of
from sweep_lab.results.thresholds import Threshold
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.timeline import Timeline
from sweep_loadtest.engine.names import MAX_NAMES, OTHER_NAMES, refers_to
from sweep_loadtest.engine.stats import LoadStats

SATURATED = 0.9
# A generator that sends a tenth of its requests this late is not keeping its schedule.
LATE_MS = 50
# Connections that are dropped only beyond this many suggest a limit on their number.
MANY_CONNECTIONS = 100
CAUSES_NOTED = 20

_MORE_GENERATORS = "add --processes, or lower the load"


def why_no_answer(timeline: Timeline, options: LoadOptions) -> str:
    if timeline.total.requests.count():
        return "every request failed or was refused"
    is_early = options.warmup_s and not timeline.duration_s
    return "the test ended during its warm-up" if is_early else "no request was sent"


def names_no_request(threshold: Threshold, total: LoadStats) -> bool:
    typed = threshold.request
    return typed is not None and not any(refers_to(typed, name) for name in total.requests.rows)


def generator_shortfalls(timeline: Timeline, planned_s: float | None) -> Iterator[str]:
    total = timeline.total
    if lost := next((each for each in timeline.generators if not each.has_finished), None):
        where = f" on {lost.node}" * bool(lost.node)
        yield (
            f"a generator{where} was lost after {lost.ran_s:g} s, before its last report, "
            "so requests went uncounted"
        )
    elif planned_s and (ran_s := min(g.ran_s for g in timeline.generators)) < planned_s - 0.001:
        yield f"the test was cut short: a generator stopped after {ran_s:.1f} s of {planned_s:g}"
    if (busy := min(timeline.generator_busy, 1)) >= SATURATED:
        yield (
            f"a generator was saturated, on a core or waiting for one {busy:.0%} of the time; "
            + _MORE_GENERATORS
        )
    elif (late_ms := total.send_delay.percentile_ms(90)) > LATE_MS:
        yield f"a tenth of the requests left {late_ms:,.0f} ms late; {_MORE_GENERATORS}"
    elif timeline.stalled_seconds:
        yield f"a generator stood still, {min(timeline.stalled_seconds)} s into the test"


def notes_on(timeline: Timeline, options: LoadOptions, outages: list[Outage]) -> Iterator[str]:
    total, requests = timeline.total, timeline.total.requests
    if outages:
        spans = list(map(in_words, outages))
        yield f"{counted(len(outages), 'outage')}, in which nothing was served: {some_of(spans)}"
    if total.backlog:
        yield f"{total.backlog:,} replies came too long after the test's end to count as served"
    if refused := requests.count(Outcome.REFUSED):
        yield (
            f"the board cap throttled this test: {refused:,} of {requests.count():,} requests "
            "were refused a board; raise APP__MAX_BOARDS on the server to lift it"
        )
    yield from _commonest(requests.failures, "{:,} failed at {}")
    yield from _commonest(total.task_errors, "{:,} of the locustfile's tasks failed: {}")
    if timed_out := total.timed_out.count():
        yield f"{timed_out:,} timed out; thresholds on latency count them, and its figures do not"
    names = dict.fromkeys(each.name for each in options.url_options.requests)
    if timeline.is_closed and (unused := [name for name in names if name not in requests.rows]):
        yield f"the test was too short to send {some_of(unused)}"
    most = max((row["users"] or 0 for row in timeline.rows), default=0) if timeline.is_closed else 0
    if options.locustfile and options.shape_name == "steady" and 0 < most < (options.users or 0):
        yield f"only {most:,} of the {options.users:,} users ran at once; give them a --warmup"
    if OTHER_NAMES in requests.rows:
        yield (
            f"a process gives {MAX_NAMES} request names a row each, and the rest are "
            f"{OTHER_NAMES}; give requests whose URLs hold ids a name="
        )
    for each in options.thresholds:
        if requests.rows and names_no_request(each, total):
            yield f"no request was named {each.request}, only {some_of(sorted(requests.rows), 10)}"
    if (connections := total.connections_at_drop or 0) >= MANY_CONNECTIONS:
        yield (
            f"no connection was dropped, or answered 500, until a generator had held "
            f"{connections:,} at once; a proxy may limit them, as nginx's worker_connections does"
        )
    counters = Counter(total.counters)
    counters.update(timeline.warm_up.counters)
    unchecked = counters["dealt"] - counters["boards"]
    if unchecked > 0 and not timeline.unfinished:
        yield f"{counted(int(unchecked), 'board')} could not be checked in, and may still be open"
    if options.shape == "soak" and not timeline.unfinished:
        tails = [r["p99_ms"] for r in timeline.rows[len(timeline.rows) // 20 :] if r["p99_ms"]]
        if third := len(tails) // 3:
            early, late = median(tails[:third]), median(tails[-third:])
            yield f"a second's p99 was {early:g} ms in the first third, {late:g} in the last"


def _commonest(causes: Mapping[str, int], form: str) -> Iterator[str]:
    ranked = Counter(causes).most_common()
    yield from (form.format(count, cause) for cause, count in ranked[:CAUSES_NOTED])
    if rest := ranked[CAUSES_NOTED:]:
        yield form.format(sum(count for _, count in rest), counted(len(rest), "other cause"))
