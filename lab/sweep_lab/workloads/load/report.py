"""The report of one load test, or of a search for capacity."""

from collections.abc import Iterator, Sequence
from heapq import nlargest

from matplotlib.figure import Figure

from sweep_lab.display.wording import counted, number, percent, sentence
from sweep_lab.reports.charts import COLOURS, chart
from sweep_lab.reports.drawing import (
    PLAIN_NUMBERS,
    Record,
    legend_below,
    over_time,
    percentiles,
    stacked_bars,
)
from sweep_lab.reports.page import Page, Section, settings_section, table_of
from sweep_lab.reports.phases import against_latency, phases_section, ramp_seconds, ramp_section
from sweep_lab.results.thresholds import measured
from sweep_lab.workloads.load.summary import LoadSummary, step_in_words, step_verdict

_ENDPOINT_COLUMNS = {
    "endpoint": "endpoint",
    "outcome": "outcome",
    "count": "count",
    **{f"{name}_ms": name for name in ("p50", "p90", "p99", "max", "injected")},
    "queue_ms": "queue",
    "overhead_ms": "overhead",
    "server_overhead_ms": "in server",
}
_STEP_COLUMNS = {
    "verdict": "verdict",
    "rate": "offered a second",
    "requests_per_second": "sent",
    "served_per_second": "served",
    "p99_ms": "p99, ms",
    "queue_p99_ms": "queue p99, ms",
    "overhead_p99_ms": "overhead p99, ms",
}
# The table has them all, and the charts the commonest.
_ROWS_CHARTED = 20
_STEP_MARKS = {"held": ("o", COLOURS[0]), "failed": ("X", COLOURS[1]), "invalid": ("s", "grey")}
_THRESHOLD_COLUMNS = {"expression": "threshold", "value": "measured", "passed": "held"}


def load_page(s: LoadSummary, seconds: Sequence[Record], warnings: list[str]) -> Page:
    checks = [{**each, "value": measured(each)} for each in s.thresholds]
    load = {
        "target_rate": "tasks due" if s.arrival == "task" else "target",
        "requests_per_second": "sent",
    }
    rates = {"sent a second": s.requests_per_second, "served a second": s.served_per_second}
    if s.served_per_second is None:  # its timeline does not say when requests left
        del load["requests_per_second"], rates["served a second"]
    load |= {"served_per_second": "served", "errors": "failed"}
    tails = {"p50_ms": "p50", "p99_ms": "p99"}
    waits = s.shown({"injected_ms": "injected", "queue_ms": "queued for a handler"})
    has_waits_to_show = s.changes or s.queue_ms
    ramps = ramp_seconds(s.settings or {}, s.changes, seconds)
    return Page(
        title=_headline(s),
        subtitle=f"{_model(s)}: {s.sent_in_words}, {_shape(s)}, {number(s.duration_s)} s, "
        f"against {s.servers_in_words}",
        warnings=[
            *map(sentence, warnings),
            *(
                f"The threshold {each['expression']} failed: {each['value']}."
                for each in checks
                if not each["passed"]
            ),
        ],
        tiles={
            **rates,
            "p50, ms": s.p50_ms,
            "p99, ms": s.p99_ms,
            "failed": s.errors,
            "unsent": s.unsent,
        },
        findings=list(_findings(s)),
        sections=[
            *([_search(s)] if s.steps else []),
            Section("Thresholds", table=table_of(checks, _THRESHOLD_COLUMNS)),
            phases_section(s.phases, s.changes),
            Section(
                "Second by second",
                "A request counts as sent in the second that it left, and as served or failed in "
                "the second that it ended.",
                [
                    *over_time("Requests", "a second", seconds, load, s.changes),
                    *over_time("Users", "", seconds, {"users": ""}, s.changes),
                    *over_time("Latency", "ms", seconds, tails, s.changes),
                    *over_time(
                        "Mean waits", "ms", seconds, waits if has_waits_to_show else {}, s.changes
                    ),
                ],
            ),
            ramp_section(
                [
                    *against_latency(
                        "Throughput against latency",
                        "served a second",
                        ramps,
                        {"served_per_second": ""},
                    ),
                    *against_latency("Replies against latency", "ms", ramps, tails),
                ]
            ),
            _latency(s),
            settings_section(s.settings or {}, f"Servers: {', '.join(s.servers)}"),
        ],
    )


def _headline(s: LoadSummary) -> str:
    if s.interrupted:
        return "Load test: interrupted"
    if s.capacity_per_second:
        return s.capacity_in_words
    return f"Load test: {'passed' if s.passed else 'failed' if s.valid else 'invalid'}"


def _model(s: LoadSummary) -> str:
    if s.steps:
        return f"The {'best' if s.passed else 'last'} of {counted(len(s.steps), 'step')}"
    at_first = " at first" * any(change.options for change in s.changes)
    up_to = "up to " * bool(s.options.get("stages"))
    if rate := s.options["rate"]:
        spacing = "" if s.seed is None else f" (Poisson, seed {s.seed})"
        return f"Open model at {up_to}{number(rate)} {s.arrival}s a second{at_first}{spacing}"
    if users := s.options["users"]:
        return f"Closed model with {up_to}{counted(users, 'user')}{at_first}"
    return "Closed model"


def _shape(s: LoadSummary) -> str:
    options = s.options
    has_own = not (options["rate"] or options["users"] or s.steps)
    warmup = f", {number(warmup_s)} s of warm-up" if (warmup_s := options.get("warmup_s")) else ""
    return ("its own shape" if has_own else options.get("stages") or options["shape"]) + warmup


def _findings(s: LoadSummary) -> Iterator[str]:
    if s.aborted_by:
        yield f"The test was aborted, because {s.aborted_by} failed."
    if s.overhead_p99_ms is not None:
        yield (
            f"99% of the replies came within {number(s.overhead_p99_ms)} ms of the wait that "
            f"the server injected{' and any time queued for a handler' * bool(s.queue_ms)}."
        )
    if s.queue_ms:
        yield (
            f"A request queued for a handler for {number(s.queue_ms)} ms on average, and 99% for "
            f"at most {number(s.queue_p99_ms)} ms."
        )
    if s.limit_reason:
        yield s.limit_reason
    server = "" if s.server_cpu is None else f", and the server {percent(s.server_cpu)}"
    yield f"The busiest generator used {percent(s.generator_cpu)} of a core{server}."
    yield from map(sentence, s.notes)


def _latency(s: LoadSummary) -> Section:
    answered = [row for row in s.endpoints if row["outcome"] == "ok"]
    least = min(nlargest(_ROWS_CHARTED, (row["count"] for row in answered)), default=0)
    rows = [(s.label_of(row), row) for row in answered if row["count"] >= least][:_ROWS_CHARTED]
    overheads = [
        (name, {"in the server": inside, "unknown": max(total - inside, 0)})
        for name, row in rows
        if (total := row["overhead_ms"]) and (inside := row["server_overhead_ms"]) is not None
    ]
    return Section(
        "Latency",
        "In ms, as the generator saw it."
        + s.is_the_game
        * " Overhead is the mean time beyond the injected wait and "
        "any queueing for a handler. The server reports its part, which on Linux includes the "
        "time that requests lay unread in its sockets. The rest is unknown: it may be spent in a "
        "proxy, on the network or in the generator.",
        [*percentiles("By endpoint", rows), *stacked_bars("Overhead", "ms", overheads)],
        table_of(s.endpoints, s.shown(_ENDPOINT_COLUMNS), labels=2),
    )


def _search(s: LoadSummary) -> Section:
    steps, capacity = s.steps, s.capacity_per_second
    figures = [_steps_chart(steps, capacity)] if any(step["p99_ms"] for step in steps) else []
    text = "Each step is a test at one rate. A rate that fails is tried once more."
    rows = ({**step, "verdict": step_in_words(step)} for step in steps)
    return Section("The search", text, figures, table_of(rows, s.shown(_STEP_COLUMNS)))


def _steps_chart(steps: Sequence[Record], capacity: float | None) -> Figure:
    figure, axes = chart("Latency against rate", "requests a second", "p99, ms")
    for verdict, (marker, colour) in _STEP_MARKS.items():
        if its := [step for step in steps if step_verdict(step) == verdict]:
            rates, tails = [step["rate"] for step in its], [step["p99_ms"] for step in its]
            axes.plot(rates, tails, marker, color=colour, label=verdict)
    if capacity:
        axes.axvline(capacity, color="black", linestyle=":", label="capacity")
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
    axes.yaxis.set_major_formatter(PLAIN_NUMBERS)
    legend_below(figure)
    return figure
