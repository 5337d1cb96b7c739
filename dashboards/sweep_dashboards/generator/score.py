"""Score against latency."""

from sweep_dashboards.generator.panels import (
    SHARD,
    STRATEGY,
    Measure,
    Panel,
    figure,
    moments,
    over_time,
    page_json,
    rows,
    rows_as_points,
)
from sweep_dashboards.generator.promql import (
    OF_MOVES,
    OF_STRATEGY,
    WINDOW,
    farm,
    latest,
    load,
    mean,
    rate,
    ratio,
    server,
    total,
)

LATENCY, POINTS = "Move latency", "Points a second"
TRIAL_LABELS = ("started", "trial", "strategy", "solver", "workers", "boards", "shards", "board")


def page() -> str:
    return page_json(
        "sweepfarm-score",
        "Score against latency",
        "What latency costs in points. A move is a hit or a flag.",
        [STRATEGY, SHARD],
        {
            "The newest contest": _newest_contest(),
            "As the farm sees it": _farm(),
            "As the server sees it, whoever plays": _server(),
            "As the load test sees it": _load_test(),
        },
    )


def _newest_contest() -> list[list[Panel]]:
    score, boards = latest(farm("score")), latest(farm("boards_checked_total"))
    points = ratio(score, latest(farm("elapsed_seconds_total")))
    perfect = ratio(latest(farm("boards_perfect_total")), boards)
    latency = ratio(*(latest(farm(f"latency_seconds_{p}", OF_MOVES)) for p in ("sum", "count")))
    return [
        [
            figure(Measure("Score", score, "locale"), "Points on the boards checked so far."),
            figure(Measure(POINTS, points), "The score over the time played."),
            figure(Measure(LATENCY, latency, "s"), "The mean round trip of hits and flags."),
            figure(Measure("Boards", boards, "locale"), "Boards checked so far."),
            figure(Measure("Perfect", perfect, "percentunit"), "Boards without a mistake or gap."),
            figure(
                Measure("Alerts", 'count(ALERTS{alertstate="firing"}) or vector(0)'),
                "Alerts firing now. Prometheus lists them at /alerts.",
            ),
        ]
    ]


def _farm() -> list[list[Panel]]:
    def recorded(name: str) -> str:
        return f"contest:sweepfarm_farm_{name}{{{OF_STRATEGY}}}"

    def of_trials(name: str) -> str:
        return f"max by ({', '.join(TRIAL_LABELS)}) (last_over_time({farm(name)}[$__range]))"

    points = Measure(POINTS, total(recorded("points:rate5s")))
    latency = Measure(LATENCY, f"avg({recorded('move_latency_seconds:mean5s')})", "s")
    injected = Measure("Injected", f"avg({farm('injected_latency_seconds', OF_MOVES)})", "s")
    trial_points = Measure(POINTS, of_trials("trial_points_per_second"))
    trial_latency = Measure(LATENCY, of_trials("trial_move_latency_seconds"), "s")
    return [
        [
            moments(
                "Score against latency",
                "A point is the last five seconds of play, or less at a trial's start.",
                latency,
                points,
            ),
            rows_as_points(
                "Score against latency, by trial",
                "A point is a whole run, or a whole trial of an experiment.",
                trial_latency,
                trial_points,
            ),
        ],
        [
            over_time(
                "Score and latency over time",
                "Over the last five seconds. The gap between the move latency and the injected "
                "wait is what the network, the server and the workers add.",
                points,
                latency,
                injected,
            ),
            over_time(
                "Running score",
                "Each contest counts from zero.",
                Measure("{{strategy}}", total(farm("score"), "strategy")),
            ),
        ],
        [
            rows(
                "Trials",
                "Every run and trial in the time range, with its settings. Times are in UTC.",
                TRIAL_LABELS,
                trial_latency,
                trial_points,
            )
        ],
    ]


def _server() -> list[list[Panel]]:
    net = f"{rate(server('points_won_total'))} - {rate(server('points_lost_total'))}"
    points = Measure(POINTS, net)
    latency = Measure(LATENCY, mean(server("latency_seconds", OF_MOVES)), "s")
    meaning = "Points over the chosen shards, and the time from a move's arrival to its reply."
    return [
        [
            moments("Server: score against latency", meaning, latency, points),
            over_time("Server: score and latency over time", meaning, points, latency),
        ]
    ]


def _load_test() -> list[list[Panel]]:
    points = Measure(POINTS, total(f"deriv({load('score')}{WINDOW})"))
    latency = Measure(LATENCY, mean(load("latency_seconds", OF_MOVES)), "s")
    meaning = "Locust's points, and the time from when a move was due to its reply."
    return [
        [
            moments("Load test: score against latency", meaning, latency, points),
            over_time("Load test: score and latency over time", meaning, points, latency),
        ]
    ]
