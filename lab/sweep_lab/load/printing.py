"""A load test's summary as text for a terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table

from sweep_lab.load.trial import Summary

_ENDPOINT_COLUMNS = {
    "p50_ms": "p50",
    "p90_ms": "p90",
    "p99_ms": "p99",
    "max_ms": "max",
    "injected_ms": "injected",
    "overhead_ms": "overhead",
    "server_overhead_ms": "in server",
}


def print_summary(summary: Summary) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    console.width = max(console.width, 110)  # a figure is never cut short
    if "steps" in summary:
        console.print(_steps_table(summary), "")
    if summary["endpoints"]:
        console.print(_endpoints_table(summary), "")
    for line in (*_totals(summary), *_verdict(summary)):
        console.print(line)


def _ms(value: float | None) -> str:
    return "-" if value is None else f"{value:,.2f}"


def _table(first: str, *others: str) -> Table:
    table = Table(first, box=None, pad_edge=False)
    for heading in others:
        table.add_column(heading, justify="right")
    return table


def _endpoints_table(summary: Summary) -> Table:
    table = _table("latency, ms", "count", *_ENDPOINT_COLUMNS.values())
    for row in summary["endpoints"]:
        name = f"/{row['endpoint']} ({row['outcome']})".removesuffix(" (ok)")
        table.add_row(name, f"{row['count']:,}", *(_ms(row[key]) for key in _ENDPOINT_COLUMNS))
    return table


def _steps_table(summary: Summary) -> Table:
    table = _table("requests/s", "p99, ms", "overhead p99, ms", "")
    for step in summary["steps"]:
        verdict = "held" if step["passed"] else "failed" if step["valid"] else "invalid"
        table.add_row(
            f"{step['rate']:,.0f}", _ms(step["p99_ms"]), _ms(step["overhead_p99_ms"]), verdict
        )
    return table


def _totals(summary: Summary) -> Iterator[str]:
    yield (
        "{requests:,} requests in {duration_s:g} s, {requests_per_second:,.1f} a second; "
        "{errors:,} failed, {refused:,} refused, {unsent:,} unsent"
    ).format_map(summary)
    p50, p99, overhead = (_ms(summary[key]) for key in ("p50_ms", "p99_ms", "overhead_p99_ms"))
    yield f"Latency in ms: p50 {p50}, p99 {p99}; p99 beyond the injected wait {overhead}"
    score = "" if summary["score"] is None else f", for {summary['score']:,.0f} points"
    yield f"Boards checked: {summary['boards']:,}{score}"
    server = "" if summary["server_cpu"] is None else f", server {summary['server_cpu']:.0%}"
    yield f"Share of a core: generator {summary['generator_cpu']:.0%}{server}"


def _verdict(summary: Summary) -> Iterator[str]:
    for each in summary["thresholds"]:
        value = "not measured" if each["value"] is None else f"{each['value']:,.6g}"
        yield f"Threshold {each['expression']} {'held' if each['passed'] else 'FAILED'}: {value}"
    yield from (f"Note: {note}" for note in summary["notes"])
    yield from (f"INVALID: {reason}" for reason in summary["invalid_reasons"])
    if summary["interrupted"]:
        yield "Interrupted: these are the figures so far"
    if capacity := summary.get("capacity_per_second"):
        is_a_floor = summary["limited_by"] in (None, "generator")
        yield f"Capacity: {'at least ' * is_a_floor}{capacity:,.0f} requests a second"
    elif "steps" in summary:
        yield "Capacity: no rate held the thresholds"
