"""Where the mines are. Only hosts hold a layout; players are never handed one."""

from collections.abc import Collection, Iterable
from enum import StrEnum
from random import Random

from sweep_core.errors import InputError
from sweep_core.game.geometry import Cell, Shape


class FirstClick(StrEnum):
    """The first-click rule: no protection, no mine in the cell, or none in its 3x3 block."""

    NONE = "none"
    SAFE = "safe"
    OPENING = "opening"

    def protected(self, shape: Shape, cell: Cell) -> tuple[Cell, ...]:
        """The cells that hold no mine when `cell` is clicked first."""
        if self is FirstClick.OPENING:
            return shape.blocks[cell]
        return (cell,) if self is FirstClick.SAFE else ()


class Layout:
    """The mines of one board.

    By cell, `is_mine` is 0 or 1, and `values` counts the mines in its block, itself included.
    """

    __slots__ = ("is_mine", "shape", "values")

    def __init__(self, shape: Shape, mines: Iterable[Cell]) -> None:
        is_mine, values, blocks = bytearray(shape.cells), bytearray(shape.cells), shape.blocks
        for mine in set(mines):
            is_mine[mine] = 1
            for cell in blocks[mine]:
                values[cell] += 1
        if is_mine.count(1) != shape.mines:
            raise InputError(f"a {shape} board cannot have {is_mine.count(1)} distinct mines")
        self.shape = shape
        self.is_mine = bytes(is_mine)
        self.values = bytes(values)

    @classmethod
    def random(cls, shape: Shape, rng: Random, protected: Collection[Cell] = ()) -> "Layout":
        """Draw uniformly from the layouts that leave `protected` free of mines."""
        if shape.mines + len(protected) > shape.cells:
            raise InputError(f"a {shape} board has no room for {len(protected)} safe first cells")
        # Drawing spares and dropping the protected ones keeps the draw uniform, and keeps one
        # seed's layouts nearly alike whichever cell is clicked first.
        drawn = rng.sample(range(shape.cells), shape.mines + len(protected))
        return cls(shape, [cell for cell in drawn if cell not in protected][: shape.mines])

    @property
    def mines(self) -> list[Cell]:
        return [cell for cell, is_mine in enumerate(self.is_mine) if is_mine]
