"""A classic position as clues, with what has been proven about it so far."""

import numpy as np

from sweep_core.game.geometry import Cell
from sweep_core.game.position import Position
from sweep_core.solver.clues import ContradictionError
from sweep_core.solver.counting import BUDGET, Count, count_table
from sweep_core.solver.kernels.compiler import Floats
from sweep_core.solver.kernels.table import MINE, SAFE, list_proven, read_view, settle


class Knowledge:
    """`table` holds the clues that are still open, and they name only unknown cells."""

    __slots__ = ("known", "mines_left", "shape", "table", "unknown", "view")

    def __init__(self, position: Position, settled: bool = True) -> None:
        self.shape = position.shape
        self.view = np.frombuffer(bytes(position.cells), np.uint8)
        if len(self.view) != self.shape.cells:
            raise ValueError(f"a {self.shape} position cannot have {len(self.view)} cells")
        self.table, self.known = read_view(self.view, self.shape.width)
        if settled:
            self.settle()

    def settle(self) -> None:
        """Follows `known` to all that single clues and the total make of it."""
        rows, self.unknown, self.mines_left = settle(self.table, self.known, self.shape.mines)
        if rows < 0:
            raise ContradictionError
        self.table = self.table[:rows]

    def count(self, budget: int = BUDGET) -> Count | None:
        """Exact probabilities, whose proofs are taken in; or None past the budget."""
        if counted := count_table(self.table, self.known, self.shape.mines, budget):
            self.learn(counted.p)
        return counted

    def learn(self, p: Floats) -> None:
        """Takes in the cells whose probability is 0 or 1."""
        self.known[p == 0] = SAFE
        self.known[p == 1] = MINE
        self.settle()

    def proven(self) -> tuple[tuple[Cell, ...], tuple[Cell, ...]]:
        """The covered cells known to be safe, and those known to be mines."""
        safe, mines = list_proven(self.view, self.known)
        return tuple(safe.tolist()), tuple(mines.tolist())
