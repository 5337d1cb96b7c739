"""A load test as the live page shows it."""

from collections.abc import Sequence

from sweep_core.settings import Settings
from sweep_core.stats.requests import Outcome
from sweep_farm.driver.limits import MOST_FAILED
from sweep_lab.display.wording import counted, number, small_percent
from sweep_lab.results.metrics import P99, SERVED
from sweep_lab.results.result import CURRENT_S, Row
from sweep_lab.ui.frames import (
    CurveChart,
    CurvePoint,
    EndpointSecond,
    Frame,
    Tile,
    TimeSplit,
    Trials,
    WorkerRow,
    WorkerTable,
)
from sweep_lab.workloads.load.findings import SATURATED
from sweep_lab.workloads.load.handlers import handlers_as_limit
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.load.summary import step_in_words, step_verdict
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
        f"{number(options.rate)} {'tasks ' * bool(options.locustfile)}a second"
        if options.rate
        else counted(options.users or 0, "user")
    )
    if options.has_own_shape:
        load = "its own shape"
    return Frame(
        result=test,
        changes=timeline.changes,
        title=f"{test.sent_in_words}, {load}, {test.servers_in_words}",
        planned_s=options.duration_s if options.length_s else timeline.duration_s,
        # Where the rate is dictated, throughput says nothing, and latency is the result.
        metric=P99 if options.rate else SERVED,
        is_ending=False,
        tiles=_tiles(test),
        failed=second.requests.count(Outcome.FAILED),
        endpoints=EndpointSecond.of_each(second.requests, {}),
        time_split=_time_split(second, reports, is_open=bool(options.rate)),
        workers=WorkerTable("Generators", ("sent/s", "users"), list(map(_row, reports))),
        settings=settings,
        is_a_service=not test.is_the_game,
    )


def search_so_far(steps: Sequence[Row]) -> Trials:
    """The steps of a search for capacity, and their latency against their rate."""
    lines: dict[str, list[CurvePoint]] = {"held": [], "failed": [], "invalid": []}
    for step in sorted(steps, key=lambda each: each["rate"]):
        if (p99_ms := step["p99_ms"]) is not None:
            lines[step_verdict(step)].append(
                CurvePoint(step["rate"], number(step["rate"]), p99_ms, None, 1)
            )
    chart = CurveChart("p99 latency against the rate", "requests a second", False, lines)
    outcomes = [(f"{number(step['rate'])} a second", step_in_words(step)) for step in steps]
    return Trials("Search for capacity", "Steps", P99, None, outcomes, [chart] if steps else [])


def _tiles(test: LoadResult) -> list[Tile]:
    row, mean = test.timeline[-1], number(test.served_per_second)
    missed = test.refused + test.unsent
    score = "-" if test.score is None else f"{test.score:,.0f}"
    return [
        Tile(f"Served/s, last {CURRENT_S} s", number(test.current(SERVED.key)), f"mean {mean}"),
        Tile("p50 ms, last second", number(row["p50_ms"]), f"{number(test.p50_ms)} over the test"),
        Tile("p99 ms, last second", number(row["p99_ms"]), f"{number(test.p99_ms)} over the test"),
        Tile("Score", score, counted(test.boards, "board"))
        if test.is_the_game
        else Tile(
            "Requests",
            f"{test.requests:,}",
            counted(len({each["endpoint"] for each in test.endpoints}), "name"),
        ),
        Tile("Failed", f"{test.errors:,}", small_percent(test.error_rate), test.errors > 0),
        Tile(
            "Refused or unsent" if test.is_the_game else "Unsent",
            f"{missed:,}",
            f"{test.unsent:,} unsent" * test.is_the_game,
            missed > 0,
        ),
    ]


def _time_split(second: LoadStats, reports: list[GeneratorReport], is_open: bool) -> TimeSplit:
    times, parts = second.requests.answered(), {}
    if told := times.overhead.count:
        sums_s = {
            _INJECTED: times.injected_s,
            "queueing for a handler": second.queued.answered().latency.total_s,
            "the server": times.server_overhead_s,
            "sockets and network": times.overhead.total_s - times.server_overhead_s,
        }
        parts = {name: 1000 * seconds / told for name, seconds in sums_s.items() if seconds > 0}
    overhead = times.overhead.total_s / (times.latency.total_s or 1)
    if second.unsent or any(each.busy_s >= SATURATED * each.span_s for each in reports):
        limit = "the generator", "It is saturated. Add --processes, or lower the load."
    elif reason := handlers_as_limit(second):
        limit = "handlers", reason
    elif second.requests.count(Outcome.REFUSED):
        limit = "the board cap", "Deals are being refused. Raise APP__MAX_BOARDS on the server."
    elif (failed := second.requests.count(Outcome.FAILED)) > MOST_FAILED * second.requests.count():
        limit = "failures", f"{failed:,} of the last second's requests failed."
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
    return WorkerRow(str(report.worker + 1), report.node, round(cpu, 3), (sent, report.users))
