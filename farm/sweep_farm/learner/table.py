"""Windows laid out for the kernels, and one board as read through them."""

import numpy as np

from sweep_core.game.geometry import Cell, Shape
from sweep_core.solver.kernels.compiler import Floats
from sweep_farm.learner import values
from sweep_farm.learner.memory import WINDOW, Windows
from sweep_farm.learner.values import EVIDENCE, NO_CELL, WEIGHT
from sweep_farm.learner.windows import blank_sight


class Table:
    """Takes up to `room` windows more, and is never over half full."""

    def __init__(self, windows: Windows, room: int = 0) -> None:
        size = 2 << (len(windows) + room).bit_length()
        self.room = room
        self.keys, self.values = np.zeros(size, np.int64), np.zeros((size, 2))
        slots = values.insert(self.keys, windows["key"].copy())
        self.values[slots, WEIGHT] = windows["weight"]
        self.values[slots, EVIDENCE] = windows["evidence"]

    def changes_since(self, earlier: Floats) -> Windows:
        """How the windows differ from those in `earlier`, a copy of `values`."""
        slots = np.flatnonzero(self.values[:, EVIDENCE] > earlier[:, EVIDENCE])
        changes = np.empty(len(slots), WINDOW)
        changes["key"] = self.keys[slots]
        changes["weight"], changes["evidence"] = (self.values[slots] - earlier[slots]).T
        return changes


class Reader:
    """Every method but `survey` speaks of the view that was last surveyed."""

    def __init__(self, table: Table, shape: Shape) -> None:
        self.ratings = np.empty(shape.cells)
        self._table, self._width = table, shape.width
        self._sight = blank_sight(shape.width, shape.height)
        self._picks = np.empty(shape.cells, np.int64)

    def survey(self, view: bytearray, until: Cell = NO_CELL) -> None:
        table, cells = self._table, np.frombuffer(view, np.uint8)
        values.survey(
            table.keys, table.values, cells, self._width, self._sight, self.ratings, until
        )

    def best(self) -> list[Cell]:
        count = values.pick_best(self.ratings, self._width, self._picks)
        cells: list[Cell] = self._picks[:count].tolist()
        return cells

    def doubtful(self, luck: float) -> Cell:
        return values.pick_doubtful(self.ratings, luck)

    def learn(self, cell: Cell, reward: float) -> None:
        table = self._table
        table.room -= values.learn(
            table.keys, table.values, self._sight, self._width, cell, reward, table.room
        )
