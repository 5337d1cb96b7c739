"""Board shapes. A cell is its row-major index, `y * width + x`."""

import re
from dataclasses import dataclass
from functools import lru_cache

from sweep_core.errors import InputError

Cell = int
CellTable = tuple[tuple[Cell, ...], ...]

# What a byte holds, which is also the limit of the .mbf format.
MAX_SIDE = 255


@dataclass(frozen=True, slots=True)
class Shape:
    """A board's size and number of mines."""

    width: int
    height: int
    mines: int

    def __post_init__(self) -> None:
        size = f"{self.width}x{self.height}"
        if not (1 <= self.width <= MAX_SIDE and 1 <= self.height <= MAX_SIDE):
            raise InputError(f"a board's sides are 1 to {MAX_SIDE} cells, not {size}")
        if not 0 <= self.mines <= self.cells:
            raise InputError(f"a {size} board holds 0 to {self.cells} mines, not {self.mines}")

    def __str__(self) -> str:
        return f"{self.width}x{self.height}/{self.mines}"

    @property
    def cells(self) -> int:
        return self.width * self.height

    @property
    def neighbours(self) -> CellTable:
        """For each cell, those touching it: three at a corner, five on an edge, else eight."""
        return _neighbours(self.width, self.height)

    @property
    def blocks(self) -> CellTable:
        """For each cell, the 3x3 block around it: its neighbours and itself."""
        return _blocks(self.width, self.height)

    def contains(self, x: int, y: int) -> bool:
        return 0 <= x < self.width and 0 <= y < self.height

    def cell(self, x: int, y: int) -> Cell:
        return y * self.width + x

    def xy(self, cell: Cell) -> tuple[int, int]:
        return cell % self.width, cell // self.width


@lru_cache(maxsize=16)
def _blocks(width: int, height: int) -> CellTable:
    rows = [tuple(range(y * width, (y + 1) * width)) for y in range(height)]
    strips = [[row[max(x - 1, 0) : x + 2] for x in range(width)] for row in rows]
    beyond_edge: list[tuple[Cell, ...]] = [()] * width
    padded = [beyond_edge, *strips, beyond_edge]
    return tuple(
        above + level + below
        for y in range(height)
        for above, level, below in zip(*padded[y : y + 3], strict=True)
    )


@lru_cache(maxsize=16)
def _neighbours(width: int, height: int) -> CellTable:
    return tuple(
        tuple(other for other in block if other != cell)
        for cell, block in enumerate(_blocks(width, height))
    )


BEGINNER = Shape(9, 9, 10)
INTERMEDIATE = Shape(16, 16, 40)
EXPERT = Shape(30, 16, 99)

NAMED_SHAPES = {
    "beginner": BEGINNER,
    "small": BEGINNER,
    "intermediate": INTERMEDIATE,
    "medium": INTERMEDIATE,
    "expert": EXPERT,
    "large": Shape(24, 24, 99),
    "mega": Shape(40, 40, 150),
}


def parse_shape(text: str) -> Shape:
    """Parse a board's name, or `WxH/M`."""
    typed = text.strip().lower()
    if typed in NAMED_SHAPES:
        return NAMED_SHAPES[typed]
    if match := re.fullmatch(r"(\d{1,9})\s*[x\u00d7]\s*(\d{1,9})\s*[/x\u00d7]\s*(\d{1,9})", typed):
        return Shape(*map(int, match.groups()))
    raise InputError(f"{text!r} is not a board; use {', '.join(NAMED_SHAPES)} or WxH/M")
