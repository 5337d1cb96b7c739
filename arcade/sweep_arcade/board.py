"""One side's board: the classic game, with undo, and mines laid at the first reveal.

A secret seed fixes the layout, so that the server can commit to it beforehand.
"""

import hashlib
import secrets
from dataclasses import replace

import numpy as np
from msgspec import Struct

from sweep_arcade.record import Action
from sweep_core.game.classic import ClassicGame
from sweep_core.game.geometry import Cell, Shape
from sweep_core.game.layout import FirstClick, Layout
from sweep_core.game.position import COVERED, EXPLODED, FLAGGED, Position


def new_seed() -> str:
    return secrets.token_hex(32)


def commitment(seed: str) -> str:
    return hashlib.sha256(seed.encode()).hexdigest()


def deal(shape: Shape, seed: str, first: Cell) -> Layout:
    """Lay mines on the cells with the lowest 64-bit draws from the seed's SHAKE-256 stream.

    `random.Random` would not do: its draws may change with Python, and a replay must not.
    """
    protected = FirstClick.OPENING.protected(shape, first)
    if shape.mines + len(protected) > shape.cells:
        protected = FirstClick.SAFE.protected(shape, first)
    draws = np.frombuffer(hashlib.shake_256(seed.encode()).digest(8 * shape.cells), ">u8")
    order = draws.argsort(kind="stable")[: shape.mines + len(protected)].tolist()
    return Layout(shape, [cell for cell in order if cell not in protected][: shape.mines])


class BoardSnapshot(Struct):
    view: bytes
    opening: Cell | None
    moves: list[tuple[Action, list[Cell]]]


class Board:
    def __init__(self, shape: Shape, seed: str, snapshot: BoardSnapshot | None = None) -> None:
        snapshot = snapshot or BoardSnapshot(bytes([COVERED]) * shape.cells, None, [])
        self.shape = shape
        self._seed = seed
        self._moves = snapshot.moves  # each with the cells it changed, for undo
        self._lay_mines(snapshot.opening, bytearray(snapshot.view))

    def snapshot(self) -> BoardSnapshot:
        return BoardSnapshot(bytes(self.game.view), self.opening, self._moves)

    def position(self) -> Position:
        return Position(self.shape, bytes(self.game.view))

    @property
    def layout(self) -> Layout | None:
        return None if self.opening is None else self.game.layout

    @property
    def revealed(self) -> int:
        """How many safe cells are open."""
        return self.shape.cells - self.shape.mines - self.game.safe_left

    @property
    def has_moves(self) -> bool:
        return bool(self._moves)

    def play(self, action: Action, cell: Cell) -> list[Cell]:
        """Play a move, and return the cells that it changed."""
        if action is Action.REVEAL:
            if self.opening is None and self.game.view[cell] == COVERED:
                self._lay_mines(cell, self.game.view)
            changed = self.game.reveal(cell)
        elif action is Action.FLAG:
            changed = self.game.toggle_flag(cell)
        else:
            changed = self.game.chord(cell)
        if changed:
            self._moves.append((action, changed))
        return changed

    def undo(self) -> list[Cell]:
        action, changed = self._moves.pop()
        if action is Action.FLAG:
            return self.game.toggle_flag(changed[0])
        for cell in changed:
            self.game.view[cell] = COVERED
        self._recount()
        if not self.revealed:  # so that the next reveal is a first click again, and safe
            self._lay_mines(None, self.game.view)
        return changed

    def _lay_mines(self, opening: Cell | None, view: bytearray) -> None:
        if opening is None:
            layout = Layout(replace(self.shape, mines=0), ())
        else:
            layout = deal(self.shape, self._seed, opening)
        self.opening = opening
        self.game = ClassicGame(layout)
        self.game.view = view
        self._recount()

    def _recount(self) -> None:
        count = self.game.view.count
        self.game.safe_left = count(COVERED) + count(FLAGGED) + count(EXPLODED) - self.shape.mines
        self.game.lost = EXPLODED in self.game.view
