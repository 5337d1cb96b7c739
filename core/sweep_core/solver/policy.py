"""What it takes to play the classic game. Importing this loads nothing heavy."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from sweep_core.game.geometry import Cell, Shape
from sweep_core.game.layout import FirstClick
from sweep_core.game.position import Position

# From the weakest to the strongest.
POLICY_NAMES = ("random", "rules", "safest", "best")


class Decision(NamedTuple):
    """Either cells proven safe, with a `risk` of 0, or one guess and its chance of being a mine.

    That chance is the policy's own belief: exact only where it counted the layouts.
    `mines` are those proven so far, flagged or not. `reveal` is empty once only mines are left.
    """

    reveal: tuple[Cell, ...]
    mines: tuple[Cell, ...] = ()
    risk: float = 0.0


class Policy(ABC):
    """A way to play. It keeps nothing between calls, so games and threads can share one."""

    def first_click(self, shape: Shape, rule: FirstClick = FirstClick.SAFE) -> Cell:
        """A corner is likeliest to open. Where an opening is promised, a wider one is better."""
        if rule is not FirstClick.OPENING:
            return 0
        inset = 3 if shape.cells > 16 * 16 else 2
        return shape.cell(min(inset, (shape.width - 1) // 2), min(inset, (shape.height - 1) // 2))

    @abstractmethod
    def choose(self, position: Position) -> Decision:
        """What to reveal next."""
