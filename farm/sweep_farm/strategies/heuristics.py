"""Heuristics that fit a strategy's options to a server's settings, without simulating."""

from dataclasses import replace
from math import ceil, inf, log2, sqrt
from typing import NamedTuple

from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_farm.policy import MOST_COPIES
from sweep_farm.strategies.clues import BLANK, FLAG, HIT, MINE, VALUE
from sweep_farm.strategies.configs import FastConfig
from sweep_farm.strategies.queries import QueryBudget

# CPU for one request on the busier side, solving included.
_REQUEST_S = 27e-6
# Hit latencies from a guessing board's first hit to its last, and the points it keeps.
_ROUNDS, _KEPT = 3.6, 0.85
# Where at least this share of cells is blank, blank questions alone solve most of a board.
_PLENTY_BLANK, _SOME_BLANK = 0.25, 0.05
# From this share, they learn more than value questions do in a second of a handler's time.
_ENOUGH_BLANK = 0.18
# For each unit of load, how many times over another board's burst of questions delays a board.
_DELAYED_TURNS = 50
# Beyond this, counting costs more CPU than the requests that it saves.
_MOST_CELLS_TO_COUNT = 5000


class Tier(NamedTuple):
    """A budget, the most hit latencies that its boards take, and the load at which it begins."""

    budget: QueryBudget
    hit_rounds: float
    from_load: float


# Each tier takes over about where it begins to beat the one before, so that more boards do not
# lower the score. `python -m benchmarks.budgets --crossings` measures the rounds and those loads.
BY_BLANKS = (
    Tier(QueryBudget(1, 1), 1.5, 0),
    Tier(QueryBudget(1, 1.8), 2.5, 0.14),
    Tier(QueryBudget(1.5, 0, depth=4), 5.5, 0.26),
    Tier(QueryBudget(2, 0, depth=4), 7, 0.56),
    Tier(QueryBudget(3, 0, depth=4), 8, 0.95),
    Tier(QueryBudget(4.5, 0, depth=1), 10, 2.3),
)
BY_VALUES = (
    Tier(QueryBudget(1, 1), 1.5, 0),
    Tier(QueryBudget(1, 1.8), 3.5, 0.22),
    Tier(QueryBudget(0, 1), 1.5, 0.39),
    Tier(QueryBudget(0, 1.5, depth=4), 3, 0.62),
    Tier(QueryBudget(0, 2.5, depth=4), 13, 1.1),
    Tier(QueryBudget(0, 3, depth=1), 16, 2),
    Tier(QueryBudget(0, 4.5, depth=1), 22, 3.1),
)
# Each question holds one of the server's handlers for its whole wait, so few handlers call for few.
_SPARSER_BLANKS = (
    QueryBudget(1, 1.8),
    QueryBudget(1, 0, depth=4),
    QueryBudget(1.5, 0, depth=4),
    QueryBudget(2, 0, depth=4),
    QueryBudget(3, 0, depth=1),
)
_SPARSER_VALUES = (
    QueryBudget(0, 1),
    QueryBudget(0, 1.5, depth=4),
    QueryBudget(0, 2, depth=4),
    QueryBudget(0, 3, depth=4),
    QueryBudget(0, 4.5, depth=1),
)


def budget_for(
    settings: Settings, boards: int, cores: float, cpsat_only: bool = False
) -> QueryBudget:
    """Choose the query budget for `perfect`: as many questions as CPU and handlers can serve."""
    shape, wait_s = settings.shape, _mean_waits_s(settings)
    if wait_s[MINE] * max(log2(shape.cells) / 2, 1) < min(wait_s[VALUE], 2 * wait_s[BLANK]):
        return QueryBudget(0, 0, ask_mines=True)
    blank = _blank_share(settings)
    budget = _budget_at(settings, boards / cores, cpsat_only)
    if not settings.handlers:
        return budget
    opener = BLANK if blank > _ENOUGH_BLANK else VALUE

    def handlers_for(each: QueryBudget) -> float:
        """About how many handlers its opening and its moves keep busy."""
        spacings = {BLANK: each.blank_spacing, VALUE: each.value_spacing, HIT: 1}
        held_s = sum(wait_s[name] / spacing**2 for name, spacing in spacings.items() if spacing)
        # A sparse opening is followed by more rounds of moves and questions.
        board_s = (_fixed_s(settings) + 3 * wait_s[HIT] + wait_s[opener]) * sqrt(
            spacings[opener] or 1
        )
        return boards * shape.cells * held_s / (board_s + 1e-9)

    sparser = _SPARSER_BLANKS if opener is BLANK else _SPARSER_VALUES
    room = min(settings.handlers, handlers_for(budget))
    affordable = (each for each in (budget, *sparser) if handlers_for(each) <= room)
    return next(affordable, min(sparser[-1], budget, key=handlers_for))


def cpu_load(settings: Settings, boards_per_core: float, tier: Tier) -> float:
    """The share of a core that one request a cell would take, on boards as slow as that tier's."""
    wait_s = _mean_waits_s(settings)
    is_plenty = _blank_share(settings) > _PLENTY_BLANK
    asking_s = wait_s[BLANK] + wait_s[VALUE] / 4 if is_plenty else wait_s[VALUE]
    return _load(settings, boards_per_core, tier.hit_rounds * wait_s[HIT] + asking_s)


def tiers_for(settings: Settings) -> tuple[Tier, ...]:
    return BY_BLANKS if _blank_share(settings) > _PLENTY_BLANK else BY_VALUES


def _blank_share(settings: Settings) -> float:
    """The share of the cells that are blank; 0 if asking that is no quicker than asking a value."""
    shape, wait_s = settings.shape, _mean_waits_s(settings)
    return (1 - shape.mines / shape.cells) ** 9 if wait_s[BLANK] < wait_s[VALUE] else 0


def _budget_at(settings: Settings, boards_per_core: float, cpsat_only: bool) -> QueryBudget:
    """The sparsest budget that the load on the CPU calls for."""
    budgets = [
        tier.budget
        for tier in tiers_for(settings)
        if tier.from_load <= cpu_load(settings, boards_per_core, tier)
        # For CP-SAT, each further round costs more in solves than it saves in requests.
        and not (cpsat_only and tier.budget.frugal)
    ]
    if _blank_share(settings) <= _SOME_BLANK and budgets[-1].blank_spacing:
        return QueryBudget(0, 1)
    return budgets[-1]


def with_copies(budget: QueryBudget, settings: Settings, boards: int, cores: float) -> QueryBudget:
    """Send each blank question several times, where the first answer gains more than that costs."""
    if (budget.blank_spacing, budget.value_spacing) != (1, 1) or settings.handlers:
        return budget
    wait = settings.latency[BLANK]
    sending_s = settings.shape.cells * _REQUEST_S
    load = _load(settings, boards / cores, settings.latency[HIT].mean + wait.mean)

    def cost_s(copies: int) -> float:
        """About the first answer's wait, and the delay that sending them all causes."""
        return wait.quantile(1 / (copies + 1)) + copies * sending_s * (1 + _DELAYED_TURNS * load)

    return replace(budget, copies=min(range(1, MOST_COPIES + 1), key=cost_s))


def fast_configs_for(settings: Settings, boards: int, cores: float) -> list[FastConfig]:
    """List the variants of `fast` that may be best on this server."""
    wait_s = _mean_waits_s(settings)
    play_s = max(_ROUNDS * wait_s[HIT], wait_s[FLAG])
    time_cost = round(_KEPT * wait_s[HIT] / (_fixed_s(settings) + play_s + 1e-9), 3)
    load = _load(settings, boards / cores, play_s)
    if settings.handlers:  # a handler is then to a move what a core is
        load = max(load, _load(settings, boards / settings.handlers, play_s, wait_s[HIT]))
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
    """Enough boards to keep the workers or handlers busy several times over; more only queue."""
    wait_s = _mean_waits_s(settings)
    play_s = 12 * wait_s[HIT] + wait_s[FLAG] + asks * (wait_s[BLANK] + 3 * wait_s[VALUE]) + 0.005
    for_the_cpu = workers * (4 + ceil(4 / _load(settings, 1, play_s)))
    return min(for_the_cpu, workers + settings.handlers) if settings.handlers else for_the_cpu


def _load(
    settings: Settings, boards_per_core: float, play_s: float, request_s: float = _REQUEST_S
) -> float:
    """The share of a core that one request for each cell would take."""
    board_s = _fixed_s(settings) + play_s + 1e-9
    return boards_per_core * settings.shape.cells * request_s / board_s


def _mean_waits_s(settings: Settings) -> dict[Endpoint, float]:
    return {endpoint: latency.mean for endpoint, latency in settings.latency.items()}


def _fixed_s(settings: Settings) -> float:
    wait_s = _mean_waits_s(settings)
    return wait_s[Endpoint.BOARD] + wait_s[Endpoint.CHECK]
