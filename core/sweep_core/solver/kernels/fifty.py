"""50/50s: two ways to fill a few cells that nothing but a guess among them can tell apart.

Two cells side by side, or the diagonals of a square, are one if their walls, the cells that would
see the difference, are all mines. Before that is certain it has a chance, which counting gives.
"""

import numpy as np

from sweep_core.solver.kernels.compiler import Bytes, Floats, Ints, kernel
from sweep_core.solver.kernels.count import count_layouts
from sweep_core.solver.kernels.table import MINE, SAFE, UNKNOWN

_MOST_UNKNOWN_WALLS = 3
_WORTH_COUNTING = 0.002


@kernel
def find_fifty_fifties(
    table: Ints,
    known: Bytes,
    mines: int,
    width: int,
    p: Floats,
    log_layouts: float,
    budget: int,
    ruled_out: Floats,
) -> int:
    """Find a cell that is a mine only as part of a 50/50, which waiting cannot improve; or -1.

    Adds to `ruled_out`, by cell, the chances of the later 50/50s that surviving it would rule out:
    of those with at most one wall unknown, and in a second column of the rest.
    """
    height, scratch = len(known) // width, np.empty(len(known), np.float64)
    pattern = np.empty(12, np.int64)  # the cells that swap, mine and safe by turns; then the walls
    for corner in range(len(known)):
        if known[corner] != UNKNOWN:
            continue
        top, left = corner // width, corner % width
        for kind in range(1, 4):
            across, down = kind & 1, kind >> 1
            if left + across >= width or top + down >= height:
                continue
            size = 4 if across and down else 2
            pattern[0], pattern[1] = corner, corner + (1 if across else width)
            pattern[2], pattern[3] = corner + width + 1, corner + width
            chance = 1.0
            for index in range(size):
                cell = pattern[index]
                chance *= (1 - p[cell] if index & 1 else p[cell]) * (known[cell] == UNKNOWN)
            if chance == 0:
                continue

            end = size
            for y in range(max(top - 1, 0), min(top + down + 2, height)):
                for x in range(max(left - 1, 0), min(left + across + 2, width)):
                    sees_all_or_half = (across and left <= x <= left + 1) or (
                        down and top <= y <= top + 1
                    )
                    if not sees_all_or_half and known[y * width + x] != MINE:
                        chance *= p[y * width + x]
                        pattern[end] = y * width + x
                        end += 1
            if end > size + _MOST_UNKNOWN_WALLS or chance < _WORTH_COUNTING or budget < 0:
                continue

            for index in range(end):
                known[pattern[index]] = SAFE if index < size and index & 1 else MINE
            log_matching, work = count_layouts(table, known, mines, max(budget, 1), scratch)
            budget -= work
            chance = 0.0 if np.isnan(log_matching) else np.exp(log_matching - log_layouts)
            for index in range(end):
                known[pattern[index]] = UNKNOWN
                ruled_out[pattern[index], int(end > size + 1)] += chance
            for index in range(size):
                if chance > p[pattern[index]] * (1 - 1e-9):
                    return int(pattern[index])
    return -1
