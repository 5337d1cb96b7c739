"""A load test's summary as text for a terminal."""

from collections.abc import Iterator

from sweep_lab.display.terminal import print_sentences, print_table
from sweep_lab.load.trial import Summary

_ENDPOINT_COLUMNS = {
    "p50_ms": "p50",
    "p99_ms": "p99",
    "max_ms": "max",
    "injected_ms": "injected",
    "overhead_ms": "overhead",
    "server_overhead_ms": "in server",
}


def print_summary(summary: Summary) -> None:
    if "steps" in summary:
        headings = "requests/s", "p99, ms", "overhead p99, ms", ""
        print_table(headings, map(_step_row, summary["steps"]), range(3))
    if summary["endpoints"]:
        columns = "latency, ms", "count", *_ENDPOINT_COLUMNS.values()
        print_table(columns, map(_endpoint_row, summary["endpoints"]), range(1, len(columns)))
    print_sentences([*_totals(summary), *_verdict(summary)])


def _ms(value: float | None) -> str:
    return "-" if value is None else f"{value:,.{2 if value < 1000 else 0}f}"


def _endpoint_row(row: Summary) -> list[str]:
    name = f"/{row['endpoint']} ({row['outcome']})".removesuffix(" (ok)")
    return [name, f"{row['count']:,}", *(_ms(row[key]) for key in _ENDPOINT_COLUMNS)]


def _step_row(step: Summary) -> list[str]:
    verdict = "held" if step["passed"] else "failed" if step["valid"] else "invalid"
    return [f"{step['rate']:,.0f}", _ms(step["p99_ms"]), _ms(step["overhead_p99_ms"]), verdict]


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
