"""Rating cells by their windows, and learning from rewards.

A cell's rating is the sum of its windows' weights, and its expected reward is
`REWARD * tanh(rating / 2)`. With rewards of plus or minus `REWARD`, a rating is thus the log-odds
of the good one. Windows live in an open-addressed table: `keys` (0 where free) beside `values`.
"""

from math import exp, inf, sqrt, tanh

import numpy as np

from sweep_core.game.geometry import Cell, Shape
from sweep_core.game.position import COVERED, FLAGGED
from sweep_core.solver.kernels.compiler import Bytes, Floats, Ints, kernel
from sweep_farm.learner.rewards import REWARD
from sweep_farm.learner.weights import WINDOW, Windows
from sweep_farm.learner.windows import (
    MOST_WINDOWS,
    SHOWN,
    load_view,
    mark,
    padded_board,
    place_of,
    read_windows,
)

WEIGHT, EVIDENCE = range(2)

MARK_BELOW = -5.0  # about 150 to 1
TRUST_ABOVE = 6.0
LEARNING_RATE = 0.4
NO_CELL = -1
_NOTHING_TO_LEARN = 1e-4
_TIE_BREAK = 1e-9


@kernel
def slot_of(keys: Ints, key: int) -> int:
    """Where `key` is, or else the free slot where it belongs."""
    last = len(keys) - 1
    slot = key * 0x2545F4914F6CDD1D >> 36 & last
    while keys[slot] != 0 and keys[slot] != key:
        slot = slot + 1 & last
    return slot


@kernel
def insert(keys: Ints, new_keys: Ints) -> Ints:
    slots = np.empty(len(new_keys), np.int64)
    for index in range(len(new_keys)):
        slots[index] = slot_of(keys, new_keys[index])
        keys[slots[index]] = new_keys[index]
    return slots


@kernel
def _rating(keys: Ints, values: Floats, windows: Ints, count: int) -> float:
    rating = 0.0
    for index in range(count):
        rating += values[slot_of(keys, windows[index]), WEIGHT]
    return rating


@kernel
def rate_cells(
    keys: Ints, values: Floats, view: Bytes, width: int, padded: Ints, ratings: Floats, until: int
) -> None:
    """Rate every covered cell, marking the surely bad ones and rating again while that goes on.

    A marked cell keeps the rating that got it marked. Stopping short of marking the cell `until`
    leaves `padded` as it was when that cell got its rating.
    """
    windows = np.empty(MOST_WINDOWS, np.int64)
    load_view(padded, view, width)
    cell = unchanged = 0
    while unchanged < len(view):
        unchanged += 1
        if padded[place_of(cell, width), SHOWN] == COVERED:
            count = read_windows(padded, cell, width, windows)
            ratings[cell] = _rating(keys, values, windows, count)
            if ratings[cell] < MARK_BELOW:
                if cell == until:
                    return
                mark(padded, cell, width)
                unchanged = 1
        elif view[cell] != COVERED and view[cell] != FLAGGED:
            ratings[cell] = -inf
        cell = cell + 1 if cell + 1 < len(view) else 0


@kernel
def pick_best(ratings: Floats, width: int, picks: Ints) -> int:
    """Write every trusted cell, or else the best one, and return how many there are."""
    count, best = 0, -inf
    for cell in range(len(ratings)):
        if ratings[cell] > TRUST_ABOVE:
            picks[count] = cell
            count += 1
        elif count == 0 and ratings[cell] + 2 * _TIE_BREAK > best:
            # Cells far from any number all rate alike; of those, corners go first, then edges.
            sides = (cell % width in (0, width - 1)) + (not width <= cell < len(ratings) - width)
            if ratings[cell] + sides * _TIE_BREAK > best:
                picks[0], best = cell, ratings[cell] + sides * _TIE_BREAK
    return max(count, 1)


@kernel
def pick_uncertain(ratings: Floats, draw: float) -> int:
    """Pick a covered cell by `draw`, from 0 to 1. The less sure its rating, the likelier it is."""
    total, picked = 0.0, NO_CELL
    for rating in ratings:
        total += _uncertainty(rating)
    total *= draw
    for cell in range(len(ratings)):
        if total >= 0 and ratings[cell] > -inf:
            picked = cell
            total -= _uncertainty(ratings[cell])
    return picked


@kernel
def _uncertainty(rating: float) -> float:
    """A cell's weight in exploration. It favours bad cells, as ordinary play tries good ones."""
    return exp(-abs(rating + 2) / 2)


@kernel
def update_weights(
    keys: Ints, values: Floats, padded: Ints, width: int, cell: int, reward: float, room: int
) -> int:
    """Move a cell's expected reward toward the one it gave, and return how many windows are new.

    Each window's step shrinks with the squared errors that it has seen (AdaGrad).
    """
    windows = np.empty(MOST_WINDOWS, np.int64)
    count, discovered = read_windows(padded, cell, width, windows), 0
    error = (reward / REWARD - tanh(_rating(keys, values, windows, count) / 2)) / 2
    if abs(error) < _NOTHING_TO_LEARN:
        return 0
    for index in range(count):
        slot = slot_of(keys, windows[index])
        if keys[slot] == 0:
            if discovered == room:
                continue
            keys[slot] = windows[index]
            discovered += 1
        values[slot, EVIDENCE] += error * error
        values[slot, WEIGHT] += LEARNING_RATE * error / sqrt(values[slot, EVIDENCE] + 1)
    return discovered


class WeightTable:
    """The windows' hash table. It takes up to `room` more, and is never over half full."""

    def __init__(self, windows: Windows, room: int = 0) -> None:
        size = 2 << (len(windows) + room).bit_length()
        self.room = room
        self.keys, self.values = np.zeros(size, np.int64), np.zeros((size, 2))
        slots = insert(self.keys, windows["key"].copy())
        self.values[slots, WEIGHT] = windows["weight"]
        self.values[slots, EVIDENCE] = windows["evidence"]

    def changes_since(self, earlier: Floats) -> Windows:
        """How the windows differ from those in `earlier`, a copy of `values`."""
        slots = np.flatnonzero(self.values[:, EVIDENCE] > earlier[:, EVIDENCE])
        changes = np.empty(len(slots), WINDOW)
        changes["key"] = self.keys[slots]
        changes["weight"], changes["evidence"] = (self.values[slots] - earlier[slots]).T
        return changes


class BoardRater:
    """Rates a board's cells. The other methods refer to the view last passed to `rate`."""

    def __init__(self, table: WeightTable, shape: Shape) -> None:
        self.ratings = np.empty(shape.cells)
        self._table, self._width = table, shape.width
        self._padded = padded_board(shape.width, shape.height)
        self._picks = np.empty(shape.cells, np.int64)

    def rate(self, view: bytearray, until: Cell = NO_CELL) -> None:
        table, cells = self._table, np.frombuffer(view, np.uint8)
        rate_cells(table.keys, table.values, cells, self._width, self._padded, self.ratings, until)

    def best(self) -> list[Cell]:
        count = pick_best(self.ratings, self._width, self._picks)
        cells: list[Cell] = self._picks[:count].tolist()
        return cells

    def uncertain(self, draw: float) -> Cell:
        return pick_uncertain(self.ratings, draw)

    def learn(self, cell: Cell, reward: float) -> None:
        table = self._table
        table.room -= update_weights(
            table.keys, table.values, self._padded, self._width, cell, reward, table.room
        )
