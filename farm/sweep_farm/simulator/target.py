"""The boards, workers and shards that a target score needs."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil
from typing import Any

from sweep_core.settings import MAX_BOARDS, Settings
from sweep_farm.simulator.forecast import Question, forecast
from sweep_farm.simulator.hardware import Costs

# Processes are added so that none is busier than this: queues grow steeply beyond it.
_BUSIEST = 0.8
_TRIES = 8
# Aimed a little high, so that sampling error seldom leaves the answer short; and good enough.
_AIM, _NEAR = 1.04, 1.12


def plan_for(
    score: float,
    settings: Settings,
    question: Question,
    costs: Costs,
    report: Callable[[float], None] = lambda _: None,
) -> dict[str, Any] | None:
    """The forecast for a cluster that is enough and little more, or None if no size would be."""
    asked = replace(question, workers=1, shards=1, boards=1, cores=None)
    enough = []
    for attempt in range(_TRIES):
        boards = asked.boards or 1
        answer = forecast(replace(settings, max_boards=boards), asked, costs, effort_s=0.7)
        report((attempt + 1) / _TRIES)
        if answer["score"] <= 0:
            return None
        if answer["score"] >= score:
            enough.append(answer)
            if answer["score"] <= _NEAR * score:
                break
        growth = _AIM * score / answer["score"]
        wanted = min(ceil(boards * growth), MAX_BOARDS)
        workers, shards = (
            min(ceil(count * busy * wanted / boards / _BUSIEST), wanted) or 1
            for count, busy in (
                (asked.workers, answer["worker_cpu"]),
                (asked.shards, answer["server_cpu"]),
            )
        )
        if (wanted, workers, shards) == (boards, asked.workers, asked.shards):
            break
        asked = replace(asked, boards=wanted, workers=workers, shards=shards)
    return min(enough, key=lambda answer: answer["score"], default=None)
