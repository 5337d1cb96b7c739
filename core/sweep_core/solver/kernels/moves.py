"""Which cells are worth a move. A dead one is not: it has one number to show, so it tells nothing.

`row` is scratch space for one row of a table.
"""

import numpy as np

from sweep_core.solver.kernels.compiler import Bytes, Floats, Ints, kernel
from sweep_core.solver.kernels.table import CELLS, SIZE, UNKNOWN, write_neighbours

# The safety that a next move gives up for each unit of its chance of showing a zero.
_ZERO_BONUS = 0.1


@kernel
def is_dead(cell: int, table: Ints, known: Bytes, width: int, p: Floats, row: Ints) -> bool:
    """Whether the cell plainly has one number to show: whole clues make up all that it sees.

    Leaves the cell's unknown neighbours in `row`.
    """
    write_neighbours(row, cell, width, known)
    expected, uncovered = p[cell], int(0 < p[cell] < 1)
    for column in range(CELLS, CELLS + row[SIZE]):
        expected += p[row[column]]
        uncovered += 0 < p[row[column]] < 1
    if uncovered == (p[cell] > 0):
        return True
    if abs(expected - np.floor(expected + 0.5)) > 1e-9:
        return False
    x, y, seen = cell % width, cell // width, 0
    for clue in range(len(table)):
        mask = size = 0
        for column in range(CELLS, CELLS + table[clue, SIZE]):
            other = table[clue, column]
            if 0 < p[other] < 1:
                across, down = other % width - x + 1, other // width - y + 1
                if not (0 <= across < 3 and 0 <= down < 3):
                    size = 0
                    break
                mask |= 1 << 3 * down + across
                size += 1
        if size and not mask & seen:
            seen |= mask
            uncovered -= size
    return uncovered == 0


@kernel
def describe_cells(table: Ints, known: Bytes, width: int, p: Floats, kinds: Floats) -> None:
    """Fills `kinds` by cell: 0 if known or dead, and equal for interior cells that look alike."""
    row = np.empty(CELLS + 8, np.int64)
    for cell in range(len(known)):
        kinds[cell] = 0.0
        if known[cell] == UNKNOWN and not is_dead(cell, table, known, width, p, row):
            for column in range(CELLS, CELLS + row[SIZE]):
                kinds[cell] += 1 + np.sqrt(p[row[column]])
    for clue in range(len(table)):
        for column in range(CELLS, CELLS + table[clue, SIZE]):
            if kinds[table[clue, column]]:
                kinds[table[clue, column]] = -1.0 - table[clue, column]


@kernel
def next_move(
    table: Ints, known: Bytes, width: int, p: Floats, row: Ints
) -> tuple[int, int, float, float]:
    """A quick choice of move (-1 if all are dead), the safe moves, and the two lowest risks."""
    move, appeal, safe, lowest, second = -1, 0.0, 0, 1.0, 1.0
    for start in range(0, len(known), width):
        for cell in range(start, start + width):
            risk = p[cell]
            if known[cell] != UNKNOWN or risk == 1:
                continue
            if risk > 0:
                outclassed = risk >= second and (1 - risk) * (1 + _ZERO_BONUS) <= appeal
                # Of a run of cells that are alike, the ends have the fewest neighbours to fear.
                mid_run = start < cell < start + width - 1 and p[cell - 1] == risk == p[cell + 1]
                if safe or outclassed or mid_run:
                    continue
            if is_dead(cell, table, known, width, p, row):
                continue
            zero = 1.0
            for column in range(CELLS, CELLS + row[SIZE]):
                if p[row[column]] < 1:
                    zero *= 1 - p[row[column]]
            safe += risk == 0
            lowest, second = min(lowest, risk), min(second, max(lowest, risk))
            its_appeal = (1 - risk) * (1 + _ZERO_BONUS * zero) + (1.0 if risk == 0 else 0.0)
            if its_appeal > appeal:
                move, appeal = cell, its_appeal
    return move, safe, lowest, second
