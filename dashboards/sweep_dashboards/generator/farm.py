"""The dashboard of the Ray workers and their solver."""

from sweep_dashboards.generator import promql as q
from sweep_dashboards.generator.panels import (
    STRATEGY,
    Measure,
    PanelRows,
    heatmap_panel,
    over_time,
    page_json,
)

BY_ENGINE, BY_ENDPOINT = "{{engine}}", "{{endpoint}}"


def page() -> str:
    return page_json(
        "sweepfarm-farm",
        "Farm and solver",
        "What the Ray workers do, and where their time goes.",
        [STRATEGY],
        {"Workers": _workers(), "Boards": _boards(), "Requests": _requests(), "Solver": _solver()},
    )


def _workers() -> PanelRows:
    alive = q.total(q.farm("workers_alive"))
    cpu = q.ratio(q.farm_rate(q.farm("worker_cpu_seconds_total")), alive)
    yield [
        over_time(
            "Workers",
            "Fewer than were asked for: a worker died, or the cluster is still growing.",
            Measure("Alive", alive),
            Measure("Asked for", q.total(q.farm("workers_wanted"))),
        ),
        over_time(
            "CPU a worker",
            "A worker can use about one core. Near 100%, add workers.",
            Measure("Mean", cpu, "percentunit"),
        ),
        over_time(
            "Memory",
            "Resident memory of all workers.",
            Measure("Workers", q.total(q.farm("worker_memory_bytes")), "bytes"),
        ),
        over_time(
            "Faults",
            "In this contest so far, by kind. The run's summary explains each.",
            Measure("{{fault}}", q.total(q.farm("faults_total"), "fault")),
        ),
    ]


def _boards() -> PanelRows:
    checked, perfect = q.farm("boards_checked_total"), q.farm("boards_perfect_total")
    yield [
        over_time(
            "Boards in play",
            "Dealt and not yet checked.",
            Measure("{{strategy}}", q.total(q.farm("boards_open"), "strategy")),
        ),
        over_time(
            "Boards a second",
            "A perfect board has no mistake and no gap.",
            Measure("Checked", q.farm_rate(checked)),
            Measure("Perfect", q.farm_rate(perfect)),
        ),
        over_time(
            "Points a board",
            "In this contest so far.",
            Measure(
                "{{strategy}}",
                q.ratio(q.total(q.farm("score"), "strategy"), q.total(checked, "strategy")),
            ),
        ),
    ]


def _requests() -> PanelRows:
    requests, moves = q.farm("requests_total"), q.farm("latency_seconds", q.OF_MOVES)
    served, failed = (q.farm("requests_total", which) for which in (q.OF_SERVED, q.OF_FAILED))
    yield [
        over_time(
            "Served load",
            "A request counts when it ends. The game answered those served; injected errors and "
            "a full queue are among the failures. The rest were refused or abandoned.",
            Measure("Sent", q.farm_rate(requests), "reqps"),
            Measure("Served", q.farm_rate(served), "reqps"),
            Measure("Failed", q.farm_rate(failed), "reqps"),
        ),
        over_time(
            "Requests by endpoint",
            "Requests that ended, over all workers.",
            Measure(BY_ENDPOINT, q.farm_rate(requests, "endpoint"), "reqps"),
        ),
        over_time(
            "Requests by outcome",
            "Only a failed request is an error. Unavailable is the game's own 503.",
            Measure("{{outcome}}", q.farm_rate(requests, "outcome"), "reqps"),
        ),
    ]
    yield [
        over_time(
            "Mean latency",
            "Round trips as the workers see them.",
            Measure(BY_ENDPOINT, q.mean(q.farm("latency_seconds"), "endpoint"), "s"),
        ),
        over_time(
            "Move latency",
            "Round trips of hits and flags.",
            Measure("p50", q.quantile(0.5, moves), "s"),
            Measure("p99", q.quantile(0.99, moves), "s"),
        ),
        heatmap_panel(
            Measure("Spread of move latency", q.buckets(moves), "s"),
            "Hits and flags. Each is its injected wait, any time in the queue, and overhead.",
        ),
    ]


def _solver() -> PanelRows:
    calls, seconds = q.farm("solves_total"), q.farm("solver_seconds_total")
    yield [
        over_time(
            "Cells proved a second",
            "By the engine that was first to prove each.",
            Measure(BY_ENGINE, q.farm_rate(q.farm("cells_proved_total"), "engine"), "short"),
        ),
        over_time(
            "Solver calls a second",
            "Propagation answers first, and CP-SAT proves the rest. Counting gives probabilities.",
            Measure(BY_ENGINE, q.farm_rate(calls, "engine"), "ops"),
        ),
    ]
    yield [
        over_time(
            "Solver CPU",
            "Over all workers; 100% is one core.",
            Measure(BY_ENGINE, q.farm_rate(seconds, "engine"), "percentunit"),
        ),
        over_time(
            "Time a call",
            "The mean CPU time of a call.",
            Measure(BY_ENGINE, q.ratio(q.rate(seconds, "engine"), q.rate(calls, "engine")), "s"),
        ),
    ]
