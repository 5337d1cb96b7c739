"""Classic Minesweeper: zeros flood, a mine ends the game, revealing every safe cell wins it."""

from collections.abc import Iterable

from sweep_core.game.geometry import Cell
from sweep_core.game.layout import Layout
from sweep_core.game.position import COVERED, EXPLODED, FLAGGED, Position


class ClassicGame:
    """One game in play. A move returns the cells it changed: none if the rules forbid it."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.shape = layout.shape
        self.view = bytearray([COVERED]) * layout.shape.cells
        self.safe_left = layout.shape.cells - layout.shape.mines
        self.lost = False

    @property
    def won(self) -> bool:
        return self.safe_left == 0 and not self.lost

    @property
    def over(self) -> bool:
        return self.lost or self.safe_left == 0

    def position(self) -> Position:
        return Position(self.shape, bytes(self.view))

    def reveal(self, cell: Cell) -> list[Cell]:
        return [] if self.lost else self._open([cell])

    def toggle_flag(self, cell: Cell) -> list[Cell]:
        if self.lost or self.view[cell] not in (COVERED, FLAGGED):
            return []
        self.view[cell] = FLAGGED if self.view[cell] == COVERED else COVERED
        return [cell]

    def chord(self, cell: Cell) -> list[Cell]:
        """Reveal around a number that has exactly that many flags beside it, right or wrong."""
        around = self.shape.neighbours[cell]
        flags = sum(self.view[other] == FLAGGED for other in around)
        if self.lost or flags == 0 or flags != self.view[cell]:
            return []
        return self._open(around)

    def _open(self, cells: Iterable[Cell]) -> list[Cell]:
        view, blocks = self.view, self.shape.blocks
        values, is_mine = self.layout.values, self.layout.is_mine
        opened = [cell for cell in cells if view[cell] == COVERED]
        for cell in opened:
            view[cell] = EXPLODED if is_mine[cell] else values[cell]
        exploded = sum(is_mine[cell] for cell in opened)
        for cell in opened:  # Grows as zeros flood; flags stop the flood.
            if view[cell] == 0:
                for other in blocks[cell]:
                    if view[other] == COVERED:
                        view[other] = values[other]
                        opened.append(other)
        self.safe_left -= len(opened) - exploded
        self.lost = exploded > 0
        return opened
