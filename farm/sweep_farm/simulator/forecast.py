"""Predicts what a contest would score, by simulating it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import hypot
from typing import TypedDict

from sweep_core.settings import Settings
from sweep_farm.policy import HELD_FEWER, Hedge, RequestPolicy, enough_boards
from sweep_farm.simulator.hardware import TYPICAL, Cluster, Costs
from sweep_farm.simulator.sample import Sampler
from sweep_farm.simulator.whole_run import PredictedPhase, RunSampler, RunStats
from sweep_farm.strategy import StrategyFactory
from sweep_farm.tracing.keeper import TraceKeeper
from sweep_farm.tuning import StrategyChoice, StrategySpec, choose_strategy, needs_retuning

_Z_95 = 1.96


@dataclass(frozen=True)
class Question:
    """The contest to predict.

    Args:
        strategy: A built-in's name, `path/to/file.py:Class`, or a class as `UserClass.of(cls)`.
        solver: "auto", or "cpsat" to leave every proof to CP-SAT.
        workers: Worker processes.
        shards: Server processes.
        boards: Boards to keep outstanding, up to the server's cap. None lets the strategy choose.
        cores: Cores that all the processes share. None gives each process its own.
        duration_s: For how long boards are dealt. Those still open then are played out.
        timeout_s: When a question or a deal is given up and sent again.
        hedge: When an unanswered question gets a copy, from `sweep_farm.policy.parse_hedge`.
    """

    strategy: StrategySpec = "perfect"
    solver: str = "auto"
    workers: int = 1
    shards: int = 1
    boards: int | None = None
    cores: int | None = None
    duration_s: float = 600
    timeout_s: float | None = None
    hedge: Hedge | None = None


class Forecast(TypedDict):
    """A predicted run. Keys that a run's summary also has mean the same there."""

    points_per_second: float
    points_per_second_interval: list[float]
    score: int
    duration_s: float
    planned_duration_s: float
    points_per_board: float
    perfect_share: float
    requests_per_second: float
    board_ms: dict[str, float]
    worker_cpu: float
    server_cpu: float
    limited_by: str
    strategy: str
    strategy_reason: str
    workers: int
    shards: int
    boards_outstanding: int
    requests_in_flight: int
    boards_simulated: int
    phases: list[PredictedPhase]
    notes: list[str]
    tracebacks: list[str]


class _Tuner:
    """Chooses the strategy as a run's driver does: at the start, and when settings move far."""

    def __init__(self, question: Question) -> None:
        self.first_choice: StrategyChoice | None = None
        self.policy = RequestPolicy(question.timeout_s, question.hedge)
        self.first_boards = 0
        self._question = question
        self._tuned: list[tuple[Settings, StrategyChoice]] = []  # the one in use comes first

    def choose(self, settings: Settings) -> tuple[StrategyFactory, Cluster]:
        asked, cap = self._question, settings.max_boards
        boards = min(asked.boards or cap, cap)
        tuned_for = replace(settings, schedule=())
        # A search takes seconds, and a schedule often comes back to settings that it has had.
        suited = (each for each in self._tuned if not needs_retuning(each[0], tuned_for))
        if tuned := next(suited, None):
            self._tuned.remove(tuned)
        else:
            choice = choose_strategy(
                asked.strategy,
                tuned_for,
                solver=asked.solver,
                workers=asked.workers,
                shards=asked.shards,
                boards=boards,
                policy=self.policy,
            )
            tuned = tuned_for, choice
            self.first_choice = self.first_choice or choice
        self._tuned.insert(0, tuned)
        slots = tuned[1].boards if asked.boards is None else boards
        self.first_boards = self.first_boards or slots
        return tuned[1].load(settings), Cluster(slots, asked.workers, asked.shards, asked.cores)


def _boards_held(start: Callable[[Cluster], Sampler], cluster: Cluster) -> int:
    """How many boards workers keep open, once they have seen how long the first ones queue."""
    processes = max(cluster.workers, cluster.shards)
    if cluster.boards <= enough_boards(0, processes):
        return cluster.boards
    first = start(cluster).play(1)
    unqueued = cluster.boards * (1 - first.phases_s["cpu"] / first.board_s)
    return min(enough_boards(unqueued, processes), cluster.boards)


def forecast(
    settings: Settings,
    question: Question,
    costs: Costs = TYPICAL,
    *,
    effort_s: float = 1,
    precision: float = 0.01,
    seed: int = 0,
    report: Callable[[float], None] = lambda _: None,
    traces: TraceKeeper | None = None,
) -> Forecast:
    """Predict a contest's score by playing it in virtual time.

    Args:
        settings: The server's board, latencies, errors and limits, and their schedule.
        question: The strategy, the cluster and the duration.
        costs: What requests cost in CPU. The default is a Cortex-A78 core's.
        effort_s: About how many seconds of CPU to simulate for.
        precision: Stop sooner once the standard error is this share of the score.
        seed: Seeds the layouts and latencies.
        report: Called now and then with the share of the effort spent.
        traces: Is offered the trace of every board that is played.
    """
    tuner = _Tuner(question)
    sampler: Sampler | RunSampler
    if settings.schedule or settings.handlers:
        sampler = RunSampler(
            tuner.choose, settings, question.duration_s, costs, seed, tuner.policy, traces
        )
    else:
        factory, cluster = tuner.choose(settings)
        start = partial(Sampler, factory, settings, costs=costs, seed=seed, policy=tuner.policy)
        if question.boards is None:
            cluster = replace(cluster, boards=_boards_held(start, cluster))
        sampler = start(cluster, traces=traces)
    stats = sampler.play_until(precision, effort_s, report)
    choice, cluster = tuner.first_choice, stats.cluster
    assert choice
    played, played_s = stats.played_out(question.duration_s)
    played = max(played * (1 - stats.opening_s(costs) / played_s), min(played, cluster.boards))
    kept = played / played_s / stats.boards_per_second
    rate = kept * stats.points_per_second
    ending_error = rate * stats.ending_error(question.duration_s)
    margin = _Z_95 * hypot(kept * stats.standard_error, ending_error)
    notes = [f"{warning}." for warning in sampler.warnings]
    if isinstance(sampler, Sampler) and cluster.boards < tuner.first_boards:
        notes.append(f"About {cluster.boards:,} boards are held open. {HELD_FEWER}")
    return {
        "points_per_second": round(rate, 2),
        "points_per_second_interval": [round(rate - margin, 2), round(rate + margin, 2)],
        "score": int(played * stats.points_per_board),
        "duration_s": round(played_s, 3),
        "planned_duration_s": question.duration_s,
        "points_per_board": round(stats.points_per_board, 2),
        "perfect_share": round(stats.perfect_share, 4),
        "requests_per_second": round(stats.requests_per_board * played / played_s, 2),
        "board_ms": {phase: round(1000 * s, 3) for phase, s in stats.phases_s.items()},
        "worker_cpu": round(stats.worker_cpu, 4),
        "server_cpu": round(stats.server_cpu, 4),
        "limited_by": stats.limited_by,
        "strategy": choice.name,
        "strategy_reason": choice.reason,
        "workers": cluster.workers,
        "shards": cluster.shards,
        "boards_outstanding": tuner.first_boards,
        "requests_in_flight": round(stats.requests_in_flight),
        "boards_simulated": len(stats.boards),
        "phases": stats.phases if isinstance(stats, RunStats) else [],
        "notes": notes,
        "tracebacks": [traceback for traceback, _ in stats.failures.most_common(3)],
    }
