"""Each built-in strategy's options as plain data, which a worker can receive and load.

The solvers are imported only by `load`, so that choosing a strategy stays quick.
"""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

from sweep_core.game.contest import PERFECT_MULTIPLIER
from sweep_core.game.geometry import Shape
from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_farm.strategies.baselines import Blind, Serial
from sweep_farm.strategies.fast.weights import NEARLY_ALL, Params, answered_shares
from sweep_farm.strategies.queries import QueryBudget
from sweep_farm.strategy import StrategyFactory


class StrategyConfig(Protocol):
    """A picklable description of a strategy. Its `str` says how it plays."""

    def load(self, settings: Settings) -> StrategyFactory: ...


@dataclass(frozen=True)
class BlindConfig:
    def __str__(self) -> str:
        return "blind (flag every cell)"

    def load(self, settings: Settings) -> StrategyFactory:
        return Blind


@dataclass(frozen=True)
class PerfectConfig:
    budget: QueryBudget
    cpsat_only: bool = False

    def __str__(self) -> str:
        return f"perfect ({self.budget})"

    def load(self, settings: Settings) -> StrategyFactory:
        from sweep_farm.strategies.perfect import load_perfect

        return load_perfect(settings, self.budget, self.cpsat_only)


@dataclass(frozen=True)
class SerialConfig:
    inner: StrategyConfig

    def __str__(self) -> str:
        return f"{self.inner}, one request at a time"

    def load(self, settings: Settings) -> StrategyFactory:
        return partial(Serial, inner=self.inner.load(settings))


@dataclass(frozen=True)
class FastConfig:
    spacing: float = 2.7
    """Cells between the opening hits; 0 for none."""
    time_cost: float = 0.152
    """What one hit's latency costs, as a share of a solved board's points."""
    request_price: float = 0
    """What a request costs, as a share of a solved board's points for each cell."""
    flag_after: float = 1.45
    """Hit latencies until every doubtful cell is flagged."""
    asks: bool = False
    """Ask every cell whether it is blank, and risk nothing until the answers are in."""

    def __str__(self) -> str:
        opening = "blank questions" if self.asks else f"hits {self.spacing:g} cells apart"
        price = f", a request priced at {self.request_price:g}" if self.request_price else ""
        return f"guessing (opens with {opening}{price})"

    def load(self, settings: Settings) -> StrategyFactory:
        from sweep_farm.strategies.fast.strategy import load_fast

        return load_fast(settings.shape, self.params(settings), self.spacing, self.request_price)

    def params(self, settings: Settings) -> Params:
        hit, flag = settings.latency[Endpoint.HIT], settings.latency[Endpoint.FLAG]
        points, hit_s = solved_points(settings.shape), max(hit.mean, 1e-6)
        blank = settings.latency[Endpoint.IS_SPACE_BLANK]
        asking_s = (blank.quantile(NEARLY_ALL) + 2e-3) * self.asks
        hit_span_s, flag_span_s = hit.quantile(NEARLY_ALL), flag.quantile(NEARLY_ALL)
        flag_at_s = asking_s + self.flag_after * hit_s - (flag_span_s - hit_span_s)
        return Params(
            hit_mean_s=hit_s,
            hit_span_s=hit_span_s,
            flag_span_s=flag_span_s,
            answered=answered_shares(hit, flag),
            second_price=self.time_cost * points / hit_s,
            request_price=self.request_price * points / settings.shape.cells,
            bonus=(PERFECT_MULTIPLIER - 1) * points,
            flag_at_s=flag_at_s,
            asking_s=asking_s,
        )


def solved_points(shape: Shape) -> float:
    """A board's mean points with every mine flagged and every other cell hit, before the bonus."""

    def spans(length: int) -> list[int]:
        return [min(middle + 2, length) - max(middle - 1, 0) for middle in range(length)]

    across, down = spans(shape.width), spans(shape.height)
    blocks = sum(across) * sum(down)
    squares = sum(n * n for n in across) * sum(n * n for n in down)
    neighbours, neighbours_squared = blocks - shape.cells, squares - 2 * blocks + shape.cells
    mine, another = shape.mines / shape.cells, (shape.mines - 1) / max(shape.cells - 1, 1)
    values = mine * neighbours * (1 - another)
    weights = mine * (neighbours + another * neighbours_squared)
    return shape.width + shape.height + values + weights
