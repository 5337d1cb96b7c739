"""The report of one contest."""

from collections.abc import Sequence

from sweep_farm.driver.summary import RunSummary
from sweep_farm.strategy import ENGINE_NAMES
from sweep_farm.tracing.trace import BoardTrace
from sweep_lab.display.wording import counted, number, percent, sentence
from sweep_lab.reports.drawing import BOARD_PHASES, Record, over_time, percentiles, stacked_bars
from sweep_lab.reports.page import DataTable, Page, Section, settings_section, table_of
from sweep_lab.reports.phases import against_latency, phases_section, ramp_seconds, ramp_section
from sweep_lab.reports.traces import traces_section
from sweep_lab.workloads.run.parts import PART_NAMES, proved_in_words

_ENDPOINT_COLUMNS = {
    "endpoint": "endpoint",
    "ok": "answered",
    "unavailable": "503",
    "refused": "refused",
    "failed": "failed",
    "injected_ms": "injected, ms",
    **{f"{name}_ms": name for name in ("mean", "p50", "p90", "p99", "max")},
}


def run_page(
    s: RunSummary,
    timeline: Sequence[Record],
    warnings: list[str],
    advice: list[str],
    traces: Sequence[BoardTrace],
) -> Page:
    # The first row and the last span a sliver of a second, in which a rate means nothing.
    seconds = [row for row in timeline[:-1] if row["t_s"] >= 0.5]
    requests = {"requests_per_second": "sent"}
    if s.served_per_second is not None:
        requests["served_per_second"] = "served"
    options = {
        name: getattr(s, name) for name in ("strategy", "solver", "workers", "boards_outstanding")
    }
    is_confirmed = s.settings_source == "told" and not s.score_difference
    score, moves = {"points_per_second": ""}, {"p50_ms": "p50", "p99_ms": "p99"}
    if s.changes:
        moves["injected_ms"] = "a hit's mean injected wait"
    dealing = [row for row in timeline[:-1] if row["t_s"] < s.planned_duration_s + 0.5]
    ramps = ramp_seconds(s.settings, s.changes, dealing)
    return Page(
        title=f"Contest: {number(s.score)} points",
        subtitle=f"{s.strategy} for {number(s.duration_s)} s, with "
        f"{counted(s.workers, 'worker')}, {counted(s.boards_outstanding, 'board')} "
        f"outstanding and {counted(len(s.servers), 'server shard')}",
        warnings=list(map(sentence, warnings)),
        tiles={
            "points a second": s.points_per_second,
            "boards": s.boards,
            "perfect": percent(s.perfect_share),
            "requests a second": s.requests_per_second,
            "errors": s.errors,
        },
        findings=[
            f"The score was limited by {s.limited_by}. {s.limit_reason}",
            *(f"Try {each}." for each in advice),
            *filter(None, [s.strategy_reason]),
            *(["The server counted the same score."] if is_confirmed else []),
            *s.notes,
        ],
        sections=[
            Section("The strategy raised", listings=s.tracebacks),
            Section(
                "Failed requests", table=DataTable(("cause", "count"), list(s.failures.items()))
            ),
            phases_section(s.phases, s.changes),
            Section(
                "Second by second",
                "A board's points count in the second in which it is checked.",
                [
                    *over_time("Score", "points a second", seconds, score, s.changes),
                    *over_time("Requests", "a second", seconds, requests, s.changes),
                    *over_time("Hits and flags", "ms", seconds, moves, s.changes),
                ],
            ),
            ramp_section(against_latency("Score against latency", "points a second", ramps, score)),
            Section(
                "Latency",
                "As the workers saw it, the injected wait included.",
                percentiles("By endpoint", [(f"/{e['endpoint']}", e) for e in s.endpoints]),
                table_of(s.endpoints, _ENDPOINT_COLUMNS),
            ),
            _board_time(s),
            _proofs(s),
            traces_section(traces),
            _processors(s),
            settings_section(options | s.settings, f"Servers: {', '.join(s.servers)}"),
        ],
    )


def _board_time(s: RunSummary) -> Section:
    parts = {
        PART_NAMES.get(part) or f"injected at /{part}": ms
        for part, ms in sorted(s.time_ms.items(), key=lambda pair: -pair[1])
        if ms
    }
    phases = stacked_bars("The mean board", "ms", [("", s.board_ms)] if s.boards else [])
    bars = [(name, {"": ms}) for name, ms in parts.items()]
    text = f"{BOARD_PHASES} What it waited for is followed back from its check, reply by reply."
    figures = [*phases, *stacked_bars("What the mean board waited for", "ms", bars)]
    return Section("Where a board's time goes", text if parts else BOARD_PHASES, figures)


def _proofs(s: RunSummary) -> Section:
    bars = [(ENGINE_NAMES.get(e, e), {"": cells}) for e, cells in s.proved.items() if cells]
    return Section(
        "Who proved what",
        f"A cell counts for the engine that proved it first: {proved_in_words(s)}.",
        stacked_bars("Cells proved", "cells", bars),
    )


def _processors(s: RunSummary) -> Section:
    spent = {"server": s.server_cpu_s, "driver": s.driver_cpu_s, "worker": s.worker_cpu_s}
    rows: list[Record] = [{"what": name, "cpu_s": cpu_s} for name, cpu_s in spent.items()]
    rows += [
        {"what": f"worker, in {engine}", "cpu_s": s.solver_seconds.get(engine), "calls": calls}
        for engine, calls in s.solves.items()
    ]
    return Section(
        "CPU",
        f"Share of a core: the busiest worker {percent(s.worker_cpu)}, "
        f"the busiest server {percent(s.server_cpu)}.",
        table=table_of(rows, {"what": "spent by", "cpu_s": "seconds", "calls": "solver calls"}),
    )
