"""The `Policy` that plays by learned weights."""

from math import tanh
from typing import Any

from sweep_core.game.geometry import Shape
from sweep_core.game.position import COVERED, EXPLODED, FLAGGED, Position
from sweep_core.solver import Decision, Policy
from sweep_farm.learner.ratings import BoardRater, WeightTable
from sweep_farm.learner.weights import Windows

_LEAST_RISK = 1e-12


class LearnedPolicy(Policy):
    """Reveals the best-rated cells. It proves nothing, so even a trusted cell has a risk."""

    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        self._table = WeightTable(windows)
        self.choose(Position(Shape(2, 1, 1), bytes([COVERED, COVERED])))  # loads the kernels

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._windows,)

    def choose(self, position: Position) -> Decision:
        cells = position.cells
        if sum(map(cells.count, (COVERED, FLAGGED, EXPLODED))) <= position.shape.mines:
            mines = [cell for cell, shown in enumerate(cells) if shown in (COVERED, FLAGGED)]
            return Decision((), tuple(mines))
        rater = BoardRater(self._table, position.shape)
        rater.rate(bytearray(cells))
        best = sorted(rater.best(), key=rater.ratings.item, reverse=True)
        risk = (1 - tanh(rater.ratings[best[-1]] / 2)) / 2
        return Decision(tuple(best), (), max(risk, _LEAST_RISK))
