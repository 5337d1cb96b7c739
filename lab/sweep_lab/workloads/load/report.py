"""The report of one load test, or of a search for capacity."""

from collections.abc import Iterator, Sequence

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
from sweep_lab.results.thresholds import measured
from sweep_lab.workloads.load.summary import LoadSummary, step_in_words, step_verdict

_ENDPOINT_COLUMNS = {
    "endpoint": "endpoint",
    "outcome": "outcome",
    "count": "count",
    **{f"{name}_ms": name for name in ("p50", "p90", "p99", "max", "injected", "overhead")},
    "server_overhead_ms": "in server",
}
_STEP_COLUMNS = {
    "verdict": "verdict",
    "rate": "offered a second",
    "requests_per_second": "sent",
    "served_per_second": "served",
    "p99_ms": "p99, ms",
    "overhead_p99_ms": "overhead p99, ms",
}
_STEP_MARKS = {"held": ("o", COLOURS[0]), "failed": ("X", COLOURS[1]), "invalid": ("s", "grey")}
_THRESHOLD_COLUMNS = {"expression": "threshold", "value": "measured", "passed": "held"}


def load_page(s: LoadSummary, seconds: Sequence[Record], problems: list[str]) -> Page:
    checks = [{**each, "value": measured(each)} for each in s.thresholds]
    load = {"target_rate": "target", "requests_per_second": "sent"}
    rates = {"sent a second": s.requests_per_second, "served a second": s.served_per_second}
    if s.served_per_second is None:  # its timeline does not say when requests left
        del load["requests_per_second"], rates["served a second"]
    load |= {"served_per_second": "served", "errors": "failed"}
    return Page(
        title=_headline(s),
        subtitle=f"{_model(s)}: {s.options['profile']} players, {s.options['shape']}, "
        f"{number(s.duration_s)} s, against {counted(len(s.servers), 'server shard')}",
        warnings=[
            *map(sentence, problems),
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
            *([_search(s.steps, s.capacity_per_second)] if s.steps else []),
            Section("Thresholds", table=table_of(checks, _THRESHOLD_COLUMNS)),
            Section(
                "Second by second",
                "A request counts as sent in the second that it left, and as served or failed in "
                "the second that it ended.",
                [
                    *over_time("Requests", "a second", seconds, load),
                    *over_time("Users", "", seconds, {"users": ""}),
                    *over_time("Latency", "ms", seconds, {"p50_ms": "p50", "p99_ms": "p99"}),
                ],
            ),
            _latency(s.endpoints),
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
    if rate := s.options["rate"]:
        return f"Open model at {number(rate)} requests a second"
    return f"Closed model with {counted(s.options['users'], 'user')}"


def _findings(s: LoadSummary) -> Iterator[str]:
    if s.overhead_p99_ms is not None:
        yield (
            f"99% of the replies came within {number(s.overhead_p99_ms)} ms of the wait that "
            "the server injected."
        )
    server = "" if s.server_cpu is None else f", and the server {percent(s.server_cpu)}"
    yield f"The busiest generator used {percent(s.generator_cpu)} of a core{server}."
    yield from map(sentence, s.notes)


def _latency(endpoints: Sequence[Record]) -> Section:
    rows = [(f"/{row['endpoint']}", row) for row in endpoints if row["outcome"] == "ok"]
    overheads = [
        (name, {"in the server": inside, "unknown": max(total - inside, 0)})
        for name, row in rows
        if (total := row["overhead_ms"]) and (inside := row["server_overhead_ms"]) is not None
    ]
    return Section(
        "Latency",
        "In ms, as the generator saw it. Overhead is the mean time beyond the injected wait. The "
        "server reports its part, which on Linux includes the time that requests lay unread in "
        "its sockets. The rest is unknown: it may be spent in a proxy, on the network or in the "
        "generator.",
        [*percentiles("By endpoint", rows), *stacked_bars("Overhead", "ms", overheads)],
        table_of(endpoints, _ENDPOINT_COLUMNS, labels=2),
    )


def _search(steps: Sequence[Record], capacity: float | None) -> Section:
    figures = [_steps_chart(steps, capacity)] if any(step["p99_ms"] for step in steps) else []
    text = "Each step is a test at one rate. A rate that fails is tried once more."
    rows = ({**step, "verdict": step_in_words(step)} for step in steps)
    return Section("The search", text, figures, table_of(rows, _STEP_COLUMNS))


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
