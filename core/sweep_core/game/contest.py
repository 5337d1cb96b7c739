"""The contest's game: no flood fill, no sudden death, and a score at the end."""

from typing import NamedTuple

from sweep_core.game.geometry import Cell
from sweep_core.game.layout import Layout

UNTOUCHED, HIT, FLAG = range(3)

# A multiple of a quarter, so floats add up totals exactly.
PERFECT_MULTIPLIER = 1.25


class AlreadyHitError(Exception):
    """A space that was hit takes no further move."""


class BoardScore(NamedTuple):
    """`points` is `won - lost`; `won` includes the board's own points and any perfect bonus."""

    points: float
    won: float
    lost: float
    perfect: bool


class ContestBoard:
    __slots__ = ("layout", "marks")

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.marks = bytearray(layout.shape.cells)

    def hit(self, cell: Cell) -> None:
        if self.marks[cell] == HIT:
            raise AlreadyHitError
        self.marks[cell] = HIT

    def toggle_flag(self, cell: Cell) -> bool:
        """Whether the space is flagged afterwards."""
        if self.marks[cell] == HIT:
            raise AlreadyHitError
        self.marks[cell] ^= FLAG
        return self.marks[cell] == FLAG

    def score(self) -> BoardScore:
        shape, values, is_mine = self.layout.shape, self.layout.values, self.layout.is_mine
        neighbours = shape.neighbours
        won: float = shape.width + shape.height
        lost, perfect = 0, True
        for cell, mark in enumerate(self.marks):
            if is_mine[cell]:
                stake, right = sum([values[other] for other in neighbours[cell]]), mark == FLAG
            else:
                stake, right = 0 if mark == UNTOUCHED else values[cell], mark == HIT
            if right:
                won += stake
            else:
                lost += stake
                perfect = False
        if perfect:
            won *= PERFECT_MULTIPLIER
        return BoardScore(won - lost, won, lost, perfect)
