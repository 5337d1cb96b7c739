"""Farm and solver."""

from sweep_dashboards.generator.panels import STRATEGY, Measure, Panel, over_time, page_json, spread
from sweep_dashboards.generator.promql import (
    OF_MOVES,
    buckets,
    farm,
    farm_rate,
    mean,
    quantile,
    rate,
    ratio,
    total,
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


def _workers() -> list[list[Panel]]:
    alive = total(farm("workers_alive"))
    cpu = ratio(farm_rate(farm("worker_cpu_seconds_total")), alive)
    return [
        [
            over_time(
                "Workers",
                "Fewer than were asked for: a worker died, or the cluster is still growing.",
                Measure("Alive", alive),
                Measure("Asked for", total(farm("workers_wanted"))),
            ),
            over_time(
                "CPU a worker",
                "A worker can use about one core. Near 100%, add workers.",
                Measure("Mean", cpu, "percentunit"),
            ),
            over_time(
                "Memory",
                "Resident memory of all workers.",
                Measure("Workers", total(farm("worker_memory_bytes")), "bytes"),
            ),
            over_time(
                "Faults",
                "In this contest so far, by kind. The run's summary explains each.",
                Measure("{{fault}}", total(farm("faults_total"), "fault")),
            ),
        ]
    ]


def _boards() -> list[list[Panel]]:
    checked, perfect = farm("boards_checked_total"), farm("boards_perfect_total")
    return [
        [
            over_time(
                "Boards in play",
                "Dealt and not yet checked.",
                Measure("{{strategy}}", total(farm("boards_open"), "strategy")),
            ),
            over_time(
                "Boards a second",
                "A perfect board has no mistake and no gap.",
                Measure("Checked", farm_rate(checked)),
                Measure("Perfect", farm_rate(perfect)),
            ),
            over_time(
                "Points a board",
                "In this contest so far.",
                Measure(
                    "{{strategy}}",
                    ratio(total(farm("score"), "strategy"), total(checked, "strategy")),
                ),
            ),
        ]
    ]


def _requests() -> list[list[Panel]]:
    requests, moves = farm("requests_total"), farm("latency_seconds", OF_MOVES)
    return [
        [
            over_time(
                "Requests by endpoint",
                "Requests that ended, over all workers.",
                Measure(BY_ENDPOINT, farm_rate(requests, "endpoint"), "reqps"),
            ),
            over_time(
                "Requests by outcome",
                "Only a failed request is an error. Unavailable is the game's own 503.",
                Measure("{{outcome}}", farm_rate(requests, "outcome"), "reqps"),
            ),
        ],
        [
            over_time(
                "Mean latency",
                "Round trips as the workers see them.",
                Measure(BY_ENDPOINT, mean(farm("latency_seconds"), "endpoint"), "s"),
            ),
            over_time(
                "Move latency",
                "Round trips of hits and flags.",
                Measure("p50", quantile(0.5, moves), "s"),
                Measure("p99", quantile(0.99, moves), "s"),
            ),
            spread(
                Measure("Spread of move latency", buckets(moves), "s"),
                "Hits and flags. Whatever lies above the injected range is overhead.",
            ),
        ],
    ]


def _solver() -> list[list[Panel]]:
    calls, seconds = farm("solves_total"), farm("solver_seconds_total")
    return [
        [
            over_time(
                "Solver calls a second",
                "Propagation answers first, then exact counting, then CP-SAT.",
                Measure(BY_ENGINE, farm_rate(calls, "engine"), "ops"),
            ),
            over_time(
                "Solver CPU",
                "Over all workers; 100% is one core.",
                Measure(BY_ENGINE, farm_rate(seconds, "engine"), "percentunit"),
            ),
            over_time(
                "Time a call",
                "The mean CPU time of a call.",
                Measure(BY_ENGINE, ratio(rate(seconds, "engine"), rate(calls, "engine")), "s"),
            ),
        ]
    ]
