"""The interface of a classic-game player. Importing this loads nothing heavy."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from sweep_core.game.geometry import Cell, Shape
from sweep_core.game.layout import FirstClick
from sweep_core.game.position import Position

# From the weakest to the strongest.
POLICY_NAMES = ("random", "rules", "safest", "best")


class Decision(NamedTuple):
    """A policy's next move.

    Attributes:
        reveal: Cells proven safe, or one guess. Empty once only mines are left.
        mines: The mines proven so far, flagged or not.
        risk: 0 for proven cells, else the guess's chance of being a mine. That is the policy's
            own belief, and exact only where it counted the layouts.
    """

    reveal: tuple[Cell, ...]
    mines: tuple[Cell, ...] = ()
    risk: float = 0.0


class Policy(ABC):
    """A way to play. It keeps nothing between calls, so games and threads can share one."""

    def first_click(self, shape: Shape, rule: FirstClick = FirstClick.SAFE) -> Cell:
        """Choose the first cell: a corner, the likeliest to open, unless an opening is promised.

        Args:
            shape: The board's size and number of mines.
            rule: The first-click rule. Under `OPENING`, a cell further in opens more.
        """
        if rule is not FirstClick.OPENING:
            return 0
        inset = 3 if shape.cells > 16 * 16 else 2
        return shape.cell(min(inset, (shape.width - 1) // 2), min(inset, (shape.height - 1) // 2))

    @abstractmethod
    def choose(self, position: Position) -> Decision:
        """Decide what to reveal next.

        Args:
            position: The board as the player sees it.
        """
