"""Heuristics that fit a strategy's options to a server's settings, without simulating."""

from math import ceil, inf, log2

from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_farm.strategies.clues import BLANK, FLAG, HIT, MINE, VALUE
from sweep_farm.strategies.configs import FastConfig
from sweep_farm.strategies.queries import QueryBudget

# CPU for one request on the busier side, solving included.
_REQUEST_S = 27e-6
# Hit latencies from a guessing board's first hit to its last, and the points it keeps.
_ROUNDS, _KEPT = 3.6, 0.85
# Where at least this share of cells is blank, blank questions alone solve most of a board.
_PLENTY_BLANK, _SOME_BLANK = 0.25, 0.05
# Beyond this, counting costs more CPU than the requests that it saves.
_MOST_CELLS_TO_COUNT = 5000


def budget_for(settings: Settings, boards_per_core: float) -> QueryBudget:
    """Choose the query budget for `perfect`: as many questions as the CPU has time for."""
    shape, wait_s = settings.shape, _mean_waits_s(settings)
    if wait_s[MINE] * max(log2(shape.cells) / 2, 1) < min(wait_s[VALUE], 2 * wait_s[BLANK]):
        return QueryBudget(0, 0, ask_mines=True)
    blank = (1 - shape.mines / shape.cells) ** 9 if wait_s[BLANK] < wait_s[VALUE] else 0
    asking_s = (wait_s[BLANK] + wait_s[VALUE]) / 2 if blank > _PLENTY_BLANK else wait_s[VALUE]
    load = _load(settings, boards_per_core, wait_s[HIT] + asking_s)
    if load < 0.1:
        return QueryBudget(1 if blank > _SOME_BLANK else 0, 1)
    if load < 0.4:
        return QueryBudget(1, 1.8) if blank > _SOME_BLANK else QueryBudget(0, 1)
    depth = 4 if load < 3 else 1
    if blank > _PLENTY_BLANK:
        return QueryBudget(round(min(1 + 2 * load, 4.5), 1), 0, depth=depth)
    return QueryBudget(0, round(min(1 + 0.6 * load, 4.5), 1), depth=depth)


def fast_configs_for(settings: Settings, boards_per_core: float) -> list[FastConfig]:
    """List the variants of `fast` that may be best on this server."""
    wait_s = _mean_waits_s(settings)
    play_s = max(_ROUNDS * wait_s[HIT], wait_s[FLAG])
    time_cost = round(_KEPT * wait_s[HIT] / (_fixed_s(settings) + play_s + 1e-9), 3)
    load = _load(settings, boards_per_core, play_s)
    configs: list[FastConfig] = []
    if settings.shape.cells > _MOST_CELLS_TO_COUNT and load > 5:
        return configs
    if load < 1.5:
        configs += [FastConfig(2.7, time_cost), FastConfig(4, time_cost, flag_after=2)]
    if load < 1 and wait_s[BLANK] < min(play_s, wait_s[VALUE]):
        configs.append(FastConfig(0, time_cost, flag_after=0, asks=True))
    if 0.4 < load < 3:
        configs.append(FastConfig(2.7, time_cost * 0.6, request_price=0.15, flag_after=2.5))
    if load > 0.8:
        configs.append(FastConfig(2.7, time_cost * 0.1, request_price=0.5, flag_after=inf))
    if load > 2:
        configs.append(FastConfig(4, 0, request_price=0.9, flag_after=inf))
    return configs


def useful_boards(settings: Settings, workers: int, asks: bool) -> int:
    """Enough boards to keep every worker busy several times over; more would only queue."""
    wait_s = _mean_waits_s(settings)
    play_s = 12 * wait_s[HIT] + wait_s[FLAG] + asks * (wait_s[BLANK] + 3 * wait_s[VALUE]) + 0.005
    return workers * (4 + ceil(4 / _load(settings, 1, play_s)))


def _load(settings: Settings, boards_per_core: float, play_s: float) -> float:
    """The share of a core that one request for each cell would take."""
    board_s = _fixed_s(settings) + play_s + 1e-9
    return boards_per_core * settings.shape.cells * _REQUEST_S / board_s


def _mean_waits_s(settings: Settings) -> dict[Endpoint, float]:
    return {endpoint: latency.mean for endpoint, latency in settings.latency.items()}


def _fixed_s(settings: Settings) -> float:
    wait_s = _mean_waits_s(settings)
    return wait_s[Endpoint.BOARD] + wait_s[Endpoint.CHECK]
