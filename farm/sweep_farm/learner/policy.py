"""Playing by what was learned."""

from math import tanh
from typing import Any

from sweep_core.game.geometry import Shape
from sweep_core.game.position import COVERED, EXPLODED, FLAGGED, Position
from sweep_core.solver import Decision, Policy
from sweep_farm.learner.memory import Windows
from sweep_farm.learner.table import Reader, Table

_LEAST_RISK = 1e-12


class LearnedPolicy(Policy):
    """It proves nothing, so its risk is never 0, even where it trusts several cells at once."""

    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        self._table = Table(windows)
        self.choose(Position(Shape(2, 1, 1), bytes([COVERED, COVERED])))  # loads the kernels

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._windows,)

    def choose(self, position: Position) -> Decision:
        cells = position.cells
        if sum(map(cells.count, (COVERED, FLAGGED, EXPLODED))) <= position.shape.mines:
            mines = [cell for cell, shown in enumerate(cells) if shown in (COVERED, FLAGGED)]
            return Decision((), tuple(mines))
        reader = Reader(self._table, position.shape)
        reader.survey(bytearray(cells))
        best = sorted(reader.best(), key=reader.ratings.item, reverse=True)
        risk = (1 - tanh(reader.ratings[best[-1]] / 2)) / 2
        return Decision(tuple(best), (), max(risk, _LEAST_RISK))
