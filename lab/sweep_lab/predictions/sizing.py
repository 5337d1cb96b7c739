"""Finds the workers, shards and boards that a target score needs."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil, log

from sweep_core.schedule import stages
from sweep_core.settings import MAX_BOARDS, Settings
from sweep_farm.simulator.forecast import Forecast, Question, forecast
from sweep_farm.simulator.hardware import Costs
from sweep_farm.strategies.heuristics import useful_boards

# The share of its capacity that a process is planned to give: the rest would take far more boards.
_HEADROOM = 0.7
_TRIES = 8
# Aim a little high, so that sampling error seldom leaves the answer short; stop when this near.
_AIM, _NEAR = 1.05, 1.12
_EFFORT_S = 0.6


def plan_for(
    score: float,
    settings: Settings,
    question: Question,
    costs: Costs,
    report: Callable[[float], None] = lambda _: None,
    *,
    is_a_rate: bool = False,
) -> Forecast | None:
    """Find the fewest processes, then about the fewest boards, that reach `score`.

    Returns that cluster's forecast, or None if no cluster would do. With `is_a_rate`, the time that
    the last boards take after the deadline counts against the score.
    """

    def earned(answer: Forecast) -> float:
        return answer["points_per_second"] * question.duration_s if is_a_rate else answer["score"]

    def try_with(workers: int, shards: int, boards: int) -> Forecast:
        asked = replace(question, workers=workers, shards=shards, boards=boards, cores=None)
        return forecast(replace(settings, max_boards=boards), asked, costs, effort_s=_EFFORT_S)

    saturated = try_with(1, 1, min(useful_boards(settings, 1, asks=True), MAX_BOARDS))
    if earned(saturated) <= 0:
        return None
    pairs = score / earned(saturated) / _HEADROOM
    busy = saturated["worker_cpu"], saturated["server_cpu"]
    workers, shards = (max(ceil(pairs * cpu), 1) for cpu in busy)
    boards, enough, last = max(workers, shards), [], None
    # Each board keeps at least one handler busy, so more boards than handlers would only queue.
    most_boards = max(each.handlers or MAX_BOARDS for each in stages(settings))
    for attempt in range(_TRIES):
        if max(workers, shards) > most_boards:
            break
        answer = try_with(workers, shards, boards)
        report((attempt + 1) / _TRIES)
        if earned(answer) >= score:
            enough.append(answer)
        wanted = ceil(boards * _growth((boards, earned(answer)), last, _AIM * score))
        wanted = max(min(wanted, most_boards), workers, shards)
        if wanted == boards or score <= earned(answer) <= _NEAR * score:
            break
        boards, last = wanted, (boards, earned(answer))
    return min(enough, key=lambda answer: answer["boards_outstanding"], default=None)


def _growth(tried: tuple[int, float], last: tuple[int, float] | None, score: float) -> float:
    """The factor on boards that should give `score`, from two tries' boards and scores."""
    have, slope = max(tried[1], 1), 1.0
    if last:  # as CPUs fill, each board adds less
        slope = log(have / max(last[1], 1)) / log(tried[0] / last[0])
    return float((score / have) ** (1 / min(max(slope, 0.5), 1)))
