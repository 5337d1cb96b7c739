"""A position's clues and proven cells, and exact probabilities by counting its layouts."""

from collections.abc import Sequence
from math import inf, isnan
from typing import NamedTuple, Self

import numpy as np

from sweep_core.game.geometry import Cell, Shape
from sweep_core.game.position import COVERED, Position
from sweep_core.solver.clues import Clue, ContradictionError
from sweep_core.solver.kernels.compiler import Bytes, Floats, Ints
from sweep_core.solver.kernels.count import count_layouts
from sweep_core.solver.kernels.table import (
    CELLS,
    MINE,
    MINES,
    SAFE,
    SIZE,
    SOME,
    UNKNOWN,
    list_proven,
    read_view,
    settle,
)

# In nodes of the sweep: about a tenth of a second and 150 MB at worst. An expert game needs
# hundreds.
BUDGET = 2_000_000


class LayoutCount(NamedTuple):
    """Mine probabilities by cell (0 or 1 only if proven), and the natural log of the layouts."""

    p: Floats
    log_layouts: float


def count_table(table: Ints, known: Bytes, mines: int, budget: int = BUDGET) -> LayoutCount | None:
    """Count the layouts of `mines` mines, known ones included. None past the budget."""
    p = np.empty(len(known))
    log_layouts, _ = count_layouts(table, known, mines, budget, p)
    if log_layouts == -inf:
        raise ContradictionError
    return None if isnan(log_layouts) else LayoutCount(p, log_layouts)


def table_clues(table: Ints) -> list[Clue]:
    return [Clue(tuple(row[CELLS : CELLS + row[SIZE]]), row[MINES]) for row in table.tolist()]


def clue_table(clues: Sequence[Clue]) -> Ints:
    """Clues as the kernels take them. One that is not exact must be of at least one mine."""
    widest = max((len(clue.cells) for clue in clues), default=0)
    rows = [
        (mines if exact else SOME, len(cells), *cells, *[0] * (widest - len(cells)))
        for cells, mines, exact in clues
    ]
    return np.array(rows, np.int64).reshape(len(rows), CELLS + widest)


class Knowledge:
    """What is proven about a position. `table` holds the open clues, over unknown cells only."""

    __slots__ = ("known", "mines_left", "shape", "table", "unknown", "view")

    def __init__(self, position: Position, settled: bool = True) -> None:
        self.shape = position.shape
        self.view = np.frombuffer(bytes(position.cells), np.uint8)
        if len(self.view) != self.shape.cells:
            raise ValueError(f"a {self.shape} position cannot have {len(self.view)} cells")
        self.table, self.known = read_view(self.view, self.shape.width)
        if settled:
            self.settle()

    @classmethod
    def of_clues(cls, shape: Shape, clues: Sequence[Clue], known: Bytes) -> Self:
        """That of a covered board, whose clues come from elsewhere than its numbers."""
        knowledge = cls(Position(shape, bytes([COVERED]) * shape.cells), settled=False)
        knowledge.table, knowledge.known = clue_table(clues), known.copy()
        knowledge.settle()
        return knowledge

    def settle(self) -> None:
        """Extend `known` with all that single clues and the mine total prove."""
        rows, self.unknown, self.mines_left = settle(self.table, self.known, self.shape.mines)
        if rows < 0:
            raise ContradictionError
        self.table = self.table[:rows]

    def count(self, budget: int = BUDGET) -> LayoutCount | None:
        """Count exact probabilities and record what they prove. None past the budget."""
        if counted := count_table(self.table, self.known, self.shape.mines, budget):
            self.learn(counted.p)
        return counted

    def learn(self, p: Floats) -> None:
        """Record as known the cells whose probability is 0 or 1."""
        self.known[p == 0] = SAFE
        self.known[p == 1] = MINE
        self.settle()

    def problem(self) -> tuple[list[Clue], Clue]:
        """The open clues and the mine total, as CP-SAT takes them."""
        unknown = tuple(np.flatnonzero(self.known == UNKNOWN).tolist())
        mines_left = self.shape.mines - int((self.known == MINE).sum())
        return table_clues(self.table), Clue(unknown, mines_left)

    def proven(self) -> tuple[tuple[Cell, ...], tuple[Cell, ...]]:
        """The covered cells known to be safe, and those known to be mines."""
        safe, mines = list_proven(self.view, self.known)
        return tuple(safe.tolist()), tuple(mines.tolist())
