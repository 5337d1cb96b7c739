"""The contest's game: no flood fill, no sudden death, and a score at the end."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple, assert_never

from sweep_core.game.geometry import Cell
from sweep_core.game.layout import Layout
from sweep_core.wire import Endpoint

UNTOUCHED, HIT, FLAG = range(3)

# A multiple of a quarter, so floats add up totals exactly.
PERFECT_MULTIPLIER = 1.25
# How often `is_space_a_mine` gives no answer, which is a 503 on the wire.
MINE_QUESTION_FAILURE_RATE = 0.5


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

    def hit(self, cell: Cell) -> int:
        """Reveal the space, and return its value."""
        if self.marks[cell] == HIT:
            raise AlreadyHitError
        self.marks[cell] = HIT
        return self.layout.values[cell]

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


# Applies a request to a space and returns its answer: a value, a truth, or None for no answer.
SpaceRule = Callable[[ContestBoard, Cell, Random], int | None]


def _is_space_a_mine(board: ContestBoard, cell: Cell, rng: Random) -> bool | None:
    return None if rng.random() < MINE_QUESTION_FAILURE_RATE else bool(board.layout.is_mine[cell])


def _rule_of(endpoint: Endpoint) -> SpaceRule | None:
    match endpoint:
        case Endpoint.HIT:
            return lambda board, cell, _: board.hit(cell)
        case Endpoint.FLAG:
            return lambda board, cell, _: board.toggle_flag(cell)
        case Endpoint.IS_SPACE_BLANK:
            return lambda board, cell, _: board.layout.values[cell] == 0
        case Endpoint.GET_SPACE_VALUE:
            return lambda board, cell, _: board.layout.values[cell]
        case Endpoint.IS_SPACE_A_MINE:
            return _is_space_a_mine
        case Endpoint.BOARD | Endpoint.CHECK | Endpoint.SCORE:
            return None
        case _:
            assert_never(endpoint)


# The server and the simulator both play by this table. An endpoint with no case above fails mypy,
# and this import.
SPACE_RULES = {endpoint: rule for endpoint in Endpoint if (rule := _rule_of(endpoint))}
