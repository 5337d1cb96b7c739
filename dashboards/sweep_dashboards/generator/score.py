"""The dashboard of score against latency."""

from sweep_dashboards.generator import promql as q
from sweep_dashboards.generator.panels import (
    SHARD,
    STRATEGY,
    Measure,
    PanelRows,
    over_time,
    page_json,
    stat_panel,
    table_panel,
    xy_by_labels,
    xy_by_time,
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


def _newest_contest() -> PanelRows:
    score, boards = q.latest(q.farm("score")), q.latest(q.farm("boards_checked_total"))
    points = q.ratio(score, q.latest(q.farm("elapsed_seconds_total")))
    perfect = q.ratio(q.latest(q.farm("boards_perfect_total")), boards)
    latency = q.ratio(
        *(q.latest(q.farm(f"latency_seconds_{p}", q.OF_MOVES)) for p in ("sum", "count"))
    )
    yield [
        stat_panel(Measure("Score", score, "locale"), "Points on the boards checked so far."),
        stat_panel(Measure(POINTS, points), "The score over the time played."),
        stat_panel(Measure(LATENCY, latency, "s"), "The mean round trip of hits and flags."),
        stat_panel(Measure("Boards", boards, "locale"), "Boards checked so far."),
        stat_panel(Measure("Perfect", perfect, "percentunit"), "Boards without a mistake or gap."),
        stat_panel(
            Measure("Alerts", 'count(ALERTS{alertstate="firing"}) or vector(0)'),
            "Alerts firing now. Prometheus lists them at /alerts.",
        ),
    ]


def _farm() -> PanelRows:
    def recorded(name: str) -> str:
        return f"contest:sweepfarm_farm_{name}{{{q.OF_STRATEGY}}}"

    def of_trials(name: str) -> str:
        last = f"last_over_time({q.farm(name)}[$__range])"
        # A plain run has no `trial` label, and a table has no column for a label that no row has.
        named = f'label_replace({last}, "trial", "run", "trial", "")'
        return f"max by ({', '.join(TRIAL_LABELS)}) ({named})"

    points = Measure(POINTS, q.total(recorded("points:rate5s")))
    latency = Measure(LATENCY, f"avg({recorded('move_latency_seconds:mean5s')})", "s")
    injected = Measure("Injected", f"avg({q.farm('injected_latency_seconds', q.OF_MOVES)})", "s")
    trial_points = Measure(POINTS, of_trials("trial_points_per_second"))
    trial_latency = Measure(LATENCY, of_trials("trial_move_latency_seconds"), "s")
    yield [
        xy_by_time(
            "Score against latency",
            "A point is the last five seconds of play, or less at a trial's start. A schedule "
            "that ramps a latency traces the whole curve in one run.",
            latency,
            points,
        ),
        xy_by_labels(
            "Score against latency, by trial",
            "A point is a whole run, or a whole trial of an experiment.",
            trial_latency,
            trial_points,
        ),
    ]
    yield [
        over_time(
            "Score and latency over time",
            "Over the last five seconds. The gap between the move latency and the injected "
            "wait is what queueing, the network, the server and the workers add.",
            points,
            latency,
            injected,
        ),
        over_time(
            "Running score",
            "Each contest counts from zero.",
            Measure("{{strategy}}", q.total(q.farm("score"), "strategy")),
        ),
    ]
    yield [
        table_panel(
            "Trials",
            "Every run and trial in the time range, with its settings. Times are in UTC.",
            TRIAL_LABELS,
            trial_latency,
            trial_points,
        )
    ]


def _server() -> PanelRows:
    net = f"{q.rate(q.server('points_won_total'))} - {q.rate(q.server('points_lost_total'))}"
    points = Measure(POINTS, net)
    latency = Measure(LATENCY, q.mean(q.server("latency_seconds", q.OF_MOVES)), "s")
    meaning = "Points over the chosen shards, and the time from a move's arrival to its reply."
    yield [
        xy_by_time("Server: score against latency", meaning, latency, points),
        over_time("Server: score and latency over time", meaning, points, latency),
    ]


def _load_test() -> PanelRows:
    points = Measure(POINTS, q.total(f"deriv({q.load('score')}{q.WINDOW})"))
    latency = Measure(LATENCY, q.mean(q.load("latency_seconds", q.OF_MOVES)), "s")
    meaning = "Locust's points, and the time from when a move was due to its reply."
    yield [
        xy_by_time("Load test: score against latency", meaning, latency, points),
        over_time("Load test: score and latency over time", meaning, points, latency),
    ]
