"""One board as arrays for the Numba kernels, and the update of its exact mine probabilities."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sweep_core.game.geometry import Shape
from sweep_core.solver.kernels.compiler import Bytes, Floats, Ints, kernel
from sweep_core.solver.kernels.count import count_layouts
from sweep_core.solver.kernels.table import CELLS, MINES, SIZE, UNKNOWN, settle

# What we have done to a cell. A hit is final, so the last two allow no further move.
UNTOUCHED, FLAGGED, HIT_IN_FLIGHT, HIT = range(4)
NO_VALUE = 255

_NODES_A_CELL = 100


class BoardArrays(NamedTuple):
    """A board, by cell. A row of `neighbours` holds `degree` of them, then the cell itself."""

    neighbours: Ints
    degree: Ints
    known: Bytes
    value: Bytes
    mark: Bytes
    sent_s: Floats
    p: Floats


def new_arrays(shape: Shape) -> BoardArrays:
    return BoardArrays(
        *_neighbour_rows(shape),
        np.full(shape.cells, UNKNOWN, np.uint8),
        np.full(shape.cells, NO_VALUE, np.uint8),
        np.full(shape.cells, UNTOUCHED, np.uint8),
        np.zeros(shape.cells),
        np.full(shape.cells, shape.mines / shape.cells),
    )


@lru_cache(maxsize=16)
def _neighbour_rows(shape: Shape) -> tuple[Ints, Ints]:
    rows = [row + (cell,) * (9 - len(row)) for cell, row in enumerate(shape.neighbours)]
    return np.array(rows, np.int64), np.array(list(map(len, shape.neighbours)), np.int64)


@kernel
def update_odds(arrays: BoardArrays, mines: int) -> bool:
    """Bring `p` and `known` up to date with the values. False if they contradict each other."""
    known, p = arrays.known, arrays.p
    table = _open_clues(arrays)
    rows = settle(table, known, mines)[0]
    while rows >= 0:
        log_layouts = count_layouts(table[:rows], known, mines, _NODES_A_CELL * len(p), p)[0]
        if log_layouts == -np.inf:
            break
        if not np.isnan(log_layouts):
            for cell in range(len(p)):
                if p[cell] == 0 or p[cell] == 1:
                    known[cell] = p[cell]
            return True
        if rows == 0:
            return True
        # Too tangled to count in time. Fewer clues give less exact odds, but never a false proof.
        rows = rows * 2 // 3
        for row in range(rows):
            for column in range(table.shape[1]):
                table[row, column] = table[row * 3 // 2, column]
    return False


@kernel
def _open_clues(arrays: BoardArrays) -> Ints:
    known, value, neighbours = arrays.known, arrays.value, arrays.neighbours
    table, rows = np.empty((len(known), CELLS + 9), np.int64), 0
    for middle in range(len(known)):
        if value[middle] == NO_VALUE:
            continue
        mines, size = np.int64(value[middle]), 0
        for slot in range(arrays.degree[middle] + 1):
            cell = neighbours[middle, slot]
            if known[cell] == UNKNOWN:
                table[rows, CELLS + size] = cell
                size += 1
            else:
                mines -= known[cell]
        table[rows, MINES], table[rows, SIZE] = mines, size
        rows += size > 0 or mines != 0
    return table[:rows]
