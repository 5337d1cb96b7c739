"""What a contest would score, in the words of a run's summary."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sweep_core.settings import Settings
from sweep_farm.simulator.hardware import TYPICAL, Cluster, Costs
from sweep_farm.simulator.sample import Sampler
from sweep_farm.tuning import choose_strategy

_Z_95 = 1.96


@dataclass(frozen=True)
class Question:
    """`boards` is at most the cap, and `cores` is for processes that share one machine."""

    strategy: str = "perfect"
    solver: str = "auto"
    workers: int = 1
    shards: int = 1
    boards: int | None = None
    cores: int | None = None
    duration_s: float = 600


def forecast(
    settings: Settings,
    question: Question,
    costs: Costs = TYPICAL,
    *,
    effort_s: float = 1,
    precision: float = 0.01,
    seed: int = 0,
    report: Callable[[float], None] = lambda _: None,
) -> dict[str, Any]:
    """Simulates for about `effort_s` of CPU, or less if the standard error is within `precision`.

    `report` is told the share of that effort spent.
    """
    boards = min(question.boards or settings.max_boards, settings.max_boards)
    pick = choose_strategy(
        question.strategy,
        settings,
        solver=question.solver,
        workers=question.workers,
        shards=question.shards,
        boards=boards,
    )
    seats = pick.boards if question.boards is None else boards
    cluster = Cluster(seats, question.workers, question.shards, question.cores)
    sampler = Sampler(pick.load(settings), settings, cluster, costs, seed)
    outcome = sampler.settle(precision, effort_s, report)
    kept = outcome.kept_over(question.duration_s)
    rate, margin = kept * outcome.points_per_second, kept * _Z_95 * outcome.standard_error
    return {
        "points_per_second": round(rate, 2),
        "points_per_second_interval": [round(rate - margin, 2), round(rate + margin, 2)],
        "score": int(rate * question.duration_s),
        "duration_s": question.duration_s,
        "points_per_board": round(outcome.points_per_board, 2),
        "perfect_share": round(outcome.perfect_share, 4),
        "requests_per_second": round(
            kept * outcome.requests_per_board * outcome.boards_per_second, 2
        ),
        "board_ms": {phase: round(1000 * s, 3) for phase, s in outcome.phases_s.items()},
        "worker_cpu": round(outcome.worker_cpu, 4),
        "server_cpu": round(outcome.server_cpu, 4),
        "limited_by": outcome.limited_by,
        "strategy": pick.name,
        "strategy_reason": pick.reason,
        "workers": cluster.workers,
        "shards": cluster.shards,
        "boards_outstanding": cluster.boards,
        "requests_in_flight": round(outcome.requests_in_flight),
        "boards_simulated": len(outcome.boards),
        "notes": [f"{warning}." for warning in sampler.engine.ledger.warnings],
        "tracebacks": [traceback for traceback, _ in outcome.failures.most_common(3)],
    }
