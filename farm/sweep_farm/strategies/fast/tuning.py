"""How `fast` is set for one server. Light to import."""

from dataclasses import dataclass

from sweep_core.game.contest import PERFECT_MULTIPLIER
from sweep_core.game.geometry import Shape
from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_farm.strategies.fast.weights import Terms
from sweep_farm.strategy import StrategyFactory


@dataclass(frozen=True)
class Tuning:
    spacing: float = 2.7
    """Cells between the opening hits; 0 for none."""
    haste: float = 0.152
    """What one hit's latency costs, as a share of a solved board's points."""
    request_price: float = 0
    """What a request costs, as a share of a solved board's points for each cell."""
    flag_after: float = 1.45
    """Hit latencies until every doubtful cell is flagged."""
    asks: bool = False
    """Ask every cell whether it is blank, and risk nothing until the answers are in."""

    def __str__(self) -> str:
        opening = "blank questions" if self.asks else f"hits {self.spacing:g} cells apart"
        thrift = f", a request priced at {self.request_price:g}" if self.request_price else ""
        return f"guessing (opens with {opening}{thrift})"

    def load(self, settings: Settings) -> StrategyFactory:
        from sweep_farm.strategies.fast.strategy import load_fast

        return load_fast(settings, self)

    def terms(self, settings: Settings) -> Terms:
        hit, flag = settings.latency[Endpoint.HIT], settings.latency[Endpoint.FLAG]
        points, hit_s = solved_points(settings.shape), max(hit.mean_ms / 1000, 1e-6)
        patience_s = settings.latency[Endpoint.IS_SPACE_BLANK].high_ms / 1000 + 2e-3
        patience_s *= self.asks
        slower_flags_s = (flag.high_ms - hit.high_ms) / 1000
        flag_at_s = patience_s + self.flag_after * hit_s - slower_flags_s
        return Terms(
            hit_low_s=hit.low_ms / 1000,
            hit_high_s=hit.high_ms / 1000,
            flag_low_s=flag.low_ms / 1000,
            flag_high_s=flag.high_ms / 1000,
            second_price=self.haste * points / hit_s,
            request_price=self.request_price * points / settings.shape.cells,
            bonus=(PERFECT_MULTIPLIER - 1) * points,
            flag_at_s=flag_at_s,
            patience_s=patience_s,
        )


def solved_points(shape: Shape) -> float:
    """A board's mean points with every mine flagged and every other cell hit, bonus apart."""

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
