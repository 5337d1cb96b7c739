"""One load test, from probing the servers to its verdict."""

from dataclasses import replace
from typing import Any

from sweep_core.settings import Settings
from sweep_lab.display.progress import ProgressCallback
from sweep_lab.load.figures import figures, invalid_reasons, latencies, notes
from sweep_lab.load.locust_process import locust_reports
from sweep_lab.load.options import LoadOptions
from sweep_lab.load.probe import Reading, reading_of, settings_of
from sweep_lab.load.timeline import Timeline
from sweep_lab.runtime.interrupts import StopRequests

Summary = dict[str, Any]

# How long a reply may take beyond the longest wait that the server could inject.
PATIENCE_S = 10


def run_trial(
    options: LoadOptions, urls: list[str], report: ProgressCallback, stop: StopRequests
) -> Summary:
    # Failures are in no percentile, so without this a dying server could pass on latency.
    options = options.with_default("error_rate<1%", unless=("errors", "error_rate"))
    shards = [settings_of(url) for url in urls]
    timeline, before = Timeline(options.processes), list(map(reading_of, urls))
    for each in locust_reports(options, urls, _timeout_s(shards), stop):
        timeline.add(each)
        if stop or not each.span_s:
            report(timeline.duration_s, "awaiting the last replies")
        elif timeline.rows and timeline.rows[-1]["requests_per_second"] is not None:
            report(timeline.duration_s, _progress_note(timeline.rows[-1]))
    timeline.close()
    after = [None if stop.urgent else reading_of(url) for url in urls]
    # Users that fail send little, so the error rate alone would hardly show a server's death.
    readings = zip(urls, before, after, strict=True)
    lost = [] if stop.urgent else [url for url, *ends in readings if _was_lost(*ends)]

    measured, reasons = figures(timeline, options), invalid_reasons(timeline)
    reasons += [f"{url} stopped answering, or restarted" for url in lost]
    verdicts = [
        each.judge(latencies(timeline.total.answered(each.endpoint)) if each.endpoint else measured)
        for each in options.thresholds
    ]
    return {
        "options": options.as_json(),
        "servers": urls,
        "settings": _variables(shards),
        **measured,
        "server_cpu": None if lost else _server_cpu(before, after, timeline.duration_s),
        "lost_servers": lost,
        "valid": not reasons,
        "invalid_reasons": reasons,
        "thresholds": verdicts,
        "passed": not reasons and not stop and all(each["passed"] for each in verdicts),
        "interrupted": bool(stop),
        "notes": notes(timeline, options),
        "timeline": timeline.rows,
    }


def _timeout_s(shards: list[Settings | None]) -> float:
    waits_ms = [wait.high_ms for each in shards for wait in (each or Settings()).latency.values()]
    return 2 * max(waits_ms) / 1000 + PATIENCE_S  # a check may wait out a move first


def _progress_note(row: dict[str, Any]) -> str:
    tail = "" if row["p99_ms"] is None else f", p99 {row['p99_ms']:,.1f} ms"
    return f"{row['requests_per_second']:,.0f} requests/s{tail}, {row['errors']:,} errors"


def _variables(shards: list[Settings | None]) -> dict[str, str] | None:
    """The first shard's, with the cap of them all."""
    if len(told := [each for each in shards if each]) < len(shards):
        return None
    variables = replace(told[0], max_boards=sum(each.max_boards for each in told)).variables()
    del variables["APP__SEED"]  # a server never tells it
    return variables


def _was_lost(before: Reading | None, after: Reading | None) -> bool:
    return after is None or (before is not None and before.instance != after.instance)


def _server_cpu(
    before: list[Reading | None], after: list[Reading | None], duration_s: float
) -> float | None:
    """The busiest shard's share of a core, if all tell it."""
    used_s = []
    for start, end in zip(before, after, strict=True):
        if not (start and end) or start.cpu_s is None or end.cpu_s is None:
            return None
        used_s.append(end.cpu_s - start.cpu_s)
    return round(min(max(used_s) / duration_s, 1), 3) if duration_s else None
