"""Mine Hunter: the classic game, but a wrong flag loses and flagging every mine wins."""

from sweep_core.game.classic import ClassicGame
from sweep_core.game.geometry import Cell
from sweep_core.game.layout import Layout
from sweep_core.game.position import COVERED


class HunterGame:
    """One game in play. A move on a dug or flagged cell is ignored, so flags are final."""

    def __init__(self, layout: Layout) -> None:
        self._classic = ClassicGame(layout)
        self.view = self._classic.view
        self.flags_left = layout.shape.mines
        self.lost = False

    @property
    def won(self) -> bool:
        return self.flags_left == 0 and not self.lost

    def dig(self, cell: Cell) -> None:
        self._classic.reveal(cell)
        self.lost |= self._classic.lost

    def flag(self, cell: Cell) -> None:
        if self.view[cell] == COVERED:
            self._classic.toggle_flag(cell)
            self.flags_left -= 1
            self.lost |= not self._classic.layout.is_mine[cell]
