"""The types that every engine shares: clues in, a proof out."""

from collections.abc import Sequence
from typing import NamedTuple

from sweep_core.game.geometry import Cell


class Clue(NamedTuple):
    """A constraint: `cells` hold exactly `mines` mines or, if not `exact`, at least that many."""

    cells: tuple[Cell, ...]
    mines: int
    exact: bool = True

    @property
    def most(self) -> int:
        return self.mines if self.exact else len(self.cells)


class Proof(NamedTuple):
    """Cells that are alike in every layout. Unless `complete`, there may be more of them."""

    safe: Sequence[Cell]
    mines: Sequence[Cell]
    complete: bool = True


class ContradictionError(Exception):
    """No layout fits the clues."""

    def __init__(self, message: str = "no layout of mines fits the clues") -> None:
        super().__init__(message)
