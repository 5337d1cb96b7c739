"""A load test as the live page shows it."""

import socket

from sweep_core.settings import Settings
from sweep_core.stats.requests import Outcome
from sweep_lab.display.wording import counted, number, small_percent
from sweep_lab.results.metrics import P99, SERVED
from sweep_lab.ui.frames import EndpointSecond, Frame, Tile, TimeSplit, WorkerRow, WorkerTable
from sweep_lab.workloads.load.handlers import handlers_as_limit
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.load.summary import SATURATED
from sweep_lab.workloads.load.timeline import Timeline
from sweep_loadtest.engine.stats import GeneratorReport, LoadStats

_INJECTED = "injected wait"
# Below this share of a request's time, overhead is no limit.
_MUCH_OVERHEAD = 0.25


def load_frame(
    options: LoadOptions, timeline: Timeline, test: LoadResult, settings: Settings | None
) -> Frame:
    second, reports = timeline.latest
    load = (
        f"{number(options.rate)} a second" if options.rate else counted(options.users or 0, "user")
    )
    return Frame(
        result=test,
        title=f"{options.profile} players, {load}, {counted(len(options.servers), 'shard')}",
        planned_s=options.duration_s,
        # Where the rate is dictated, throughput says nothing, and latency is the result.
        metric=P99 if options.rate else SERVED,
        is_ending=False,
        tiles=load_tiles(test),
        failed=second.requests.count(Outcome.FAILED),
        endpoints=EndpointSecond.of_each(second.requests, {}),
        time_split=_time_split(second, reports, is_open=bool(options.rate)),
        workers=WorkerTable("Generators", ("sent/s", "users"), list(map(_row, reports))),
        settings=settings,
    )


def load_tiles(test: LoadResult) -> list[Tile]:
    row, mean = test.timeline[-1], number(test.served_per_second)
    score = "-" if test.score is None else f"{test.score:,.0f}"
    return [
        Tile("Served a second, now", number(test.current(SERVED.key)), f"mean {mean}"),
        Tile("p50, ms", number(row["p50_ms"]), f"{number(test.p50_ms)} over the test"),
        Tile("p99, ms", number(row["p99_ms"]), f"{number(test.p99_ms)} over the test"),
        Tile("Score", score, counted(test.boards, "board")),
        Tile("Failed", f"{test.errors:,}", small_percent(test.error_rate), test.errors > 0),
        Tile("Unsent", f"{test.unsent:,}", f"{test.refused:,} refused", test.unsent > 0),
    ]


def _time_split(second: LoadStats, reports: list[GeneratorReport], is_open: bool) -> TimeSplit:
    times, parts = second.requests.answered(), {}
    if told := times.overhead.count:
        sums_s = {
            _INJECTED: times.injected_s,
            "one of the server's handlers": second.queued.answered().latency.total_s,
            "the server": times.server_overhead_s,
            "sockets and network": times.overhead.total_s - times.server_overhead_s,
        }
        parts = {name: 1000 * seconds / told for name, seconds in sums_s.items() if seconds > 0}
    overhead = times.overhead.total_s / (times.latency.total_s or 1)
    if second.unsent or any(each.busy_s >= SATURATED * each.span_s for each in reports):
        limit = "the generator", "It is saturated. Add --processes, or lower the load."
    elif reason := handlers_as_limit(second):
        limit = "handlers", reason
    elif not told:
        limit = "unknown", "No reply told how long the server made it wait."
    elif overhead > _MUCH_OVERHEAD:
        limit = "overhead", f"{overhead:.0%} of a request's time is beyond the injected wait."
    elif is_open:
        limit = "the rate", "Replies take little more than their injected wait."
    else:
        limit = "injected latency", "Each user awaits its reply, so more users would send more."
    return TimeSplit("Where a request's time goes", parts, [_INJECTED], *limit)


def _row(report: GeneratorReport) -> WorkerRow:
    cpu, sent = min(report.cpu_s / report.span_s, 1), round(report.stats.sent / report.span_s)
    return WorkerRow(
        str(report.worker + 1), socket.gethostname(), round(cpu, 3), (sent, report.users)
    )
