"""The classic game with rewards, for the learner and the Gymnasium environment."""

from random import Random

from sweep_core.errors import InputError
from sweep_core.game.classic import ClassicGame
from sweep_core.game.geometry import Cell, Shape
from sweep_core.game.layout import FirstClick, Layout
from sweep_core.game.position import COVERED

REWARD = 10.0


def check_playable(shape: Shape, rule: FirstClick = FirstClick.SAFE) -> None:
    """Refuse a board too full to keep the first-click rule wherever the click falls."""
    middle = shape.cell(shape.width // 2, shape.height // 2)
    if shape.mines + max(len(rule.protected(shape, middle)), 1) > shape.cells:
        raise InputError(f"a {shape} board has too few safe cells for the first-click rule {rule}")


class RewardedGame:
    """A game whose mines are laid at the first move, and hidden from the caller."""

    def __init__(self, shape: Shape, rng: Random, rule: FirstClick = FirstClick.SAFE) -> None:
        self.view = bytearray([COVERED]) * shape.cells
        self.won = self.over = False
        self._shape, self._rng, self._rule = shape, rng, rule
        self._game: ClassicGame | None = None

    def reveal(self, cell: Cell) -> float:
        """Reveal a cell, and return +10 if safe, -10 if a mine, and 0 if nothing changed."""
        if (game := self._game) is None:
            protected = self._rule.protected(self._shape, cell)
            game = self._game = ClassicGame(Layout.random(self._shape, self._rng, protected))
            self.view = game.view
        if self.over or not game.reveal(cell):
            return 0.0
        self.won, self.over = game.won, game.over
        return -REWARD if game.lost else REWARD
