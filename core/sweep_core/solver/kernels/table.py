"""Clues as the kernels hold them, and what each proves by itself.

A table has a row for each clue: the `MINES` it needs (`SOME` for one or more), its `SIZE`, then
that many `CELLS`. Beside it, `known` says if each cell is `SAFE`, a `MINE` or `UNKNOWN`.
"""

import numpy as np

from sweep_core.game.position import COVERED, EXPLODED
from sweep_core.solver.kernels.compiler import Bytes, Ints, kernel

MINES, SIZE, CELLS = range(3)
SAFE, MINE, UNKNOWN = range(3)
SOME = 1 << 32


@kernel
def write_neighbours(row: Ints, cell: int, width: int, known: Bytes) -> int:
    """Fills `row` with the unknown cells around `cell`, and returns the known mines there."""
    y = cell // width
    x = cell - y * width
    size = mines = 0
    for start in range(max(y - 1, 0) * width, min((y + 2) * width, len(known)), width):
        for other in range(start + max(x - 1, 0), start + min(x + 2, width)):
            if known[other] == MINE:
                mines += 1
            elif known[other] == UNKNOWN and other != cell:
                row[CELLS + size] = other
                size += 1
    row[SIZE] = size
    return mines


@kernel
def read_view(view: Bytes, width: int) -> tuple[Ints, Bytes]:
    """Build the clue table and the `known` array of a classic position."""
    known = np.empty(len(view), np.uint8)
    numbers = 0
    for cell in range(len(view)):
        numbers += view[cell] < COVERED
        known[cell] = SAFE if view[cell] < COVERED else MINE if view[cell] == EXPLODED else UNKNOWN
    table = np.empty((numbers, CELLS + 8), np.int64)
    rows = 0
    for cell in range(len(view)):
        if view[cell] < COVERED:
            table[rows, MINES] = view[cell] - write_neighbours(table[rows], cell, width, known)
            rows += table[rows, SIZE] > 0 or table[rows, MINES] != 0
    return table[:rows], known


@kernel
def settle(table: Ints, known: Bytes, mines: int) -> tuple[int, int, int]:
    """Marks in `known` all that single clues and the total prove, and strikes it from the table.

    Returns the rows left at the top of the table (-1 for a contradiction), the unknown cells, and
    the mines among them.
    """
    rows, changed = len(table), True
    unknown = mines_left = 0
    while changed:
        kept, changed = 0, False
        for row in range(rows):
            need, size = table[row, MINES], 0
            for column in range(CELLS, CELLS + table[row, SIZE]):
                cell = table[row, column]
                table[kept, CELLS + size] = cell
                size += known[cell] == UNKNOWN
                need -= known[cell] == MINE
            if table[row, MINES] == SOME:
                if need < SOME:
                    continue
                need = SOME if size > 1 else 1
            if need < 0 or size < need < SOME:
                return -1, 0, 0
            if need != 0 and need != size:
                table[kept, MINES], table[kept, SIZE] = need, size
                kept += 1
            elif size > 0:
                changed = True
                for column in range(CELLS, CELLS + size):
                    known[table[kept, column]] = MINE if need else SAFE
        rows = kept
        if not changed:
            unknown, mines_left = 0, mines
            for cell in range(len(known)):
                unknown += known[cell] == UNKNOWN
                mines_left -= known[cell] == MINE
            if mines_left < 0 or mines_left > unknown:
                return -1, 0, 0
            if unknown > 0 and (mines_left == 0 or mines_left == unknown):
                changed = True
                for cell in range(len(known)):
                    if known[cell] == UNKNOWN:
                        known[cell] = MINE if mines_left else SAFE
    return rows, unknown, mines_left


@kernel
def list_proven(view: Bytes, known: Bytes) -> tuple[Ints, Ints]:
    """The covered cells known to be safe, and those known to be mines."""
    safe, mines = np.empty(len(view), np.int64), np.empty(len(view), np.int64)
    safe_count = mine_count = 0
    for cell in range(len(view)):
        safe[safe_count] = mines[mine_count] = cell
        covered = COVERED <= view[cell] < EXPLODED
        safe_count += covered and known[cell] == SAFE
        mine_count += covered and known[cell] == MINE
    return safe[:safe_count], mines[:mine_count]
