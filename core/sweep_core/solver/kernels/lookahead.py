"""Rating a guess by what it would lead to: each number it could show, and the position after it."""

import numpy as np

from sweep_core.solver.kernels.compiler import Bytes, Floats, Ints, kernel
from sweep_core.solver.kernels.count import count_layouts
from sweep_core.solver.kernels.table import CELLS, MINES, SAFE, SIZE, UNKNOWN, write_neighbours

_NEGLIGIBLE = 0.002


@kernel
def is_dead(cell: int, table: Ints, known: Bytes, width: int, p: Floats, row: Ints) -> bool:
    """Whether the cell plainly has one number to show: whole clues make up all that it sees."""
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
def prospects(table: Ints, known: Bytes, width: int, p: Floats, row: Ints, w: Floats) -> float:
    """How good a position is, from 0 to 1, by how surely its next moves go."""
    free, lowest, second = 0, 1.0, 1.0
    for cell in range(len(known)):
        worth_a_look = known[cell] == UNKNOWN and p[cell] < (1e-200 if free else second)
        if worth_a_look and not is_dead(cell, table, known, width, p, row):
            free += p[cell] == 0
            lowest, second = min(lowest, p[cell]), max(lowest, p[cell])
    if free:
        return float(1 - w[0] / free)
    if lowest == 1:
        return 1.0
    return float(w[1] * (1 - w[3] * ((1 - w[2]) * lowest + w[2] * min(second, 0.5))))


@kernel
def best_guess(
    table: Ints,
    known: Bytes,
    mines: int,
    width: int,
    p: Floats,
    log_layouts: float,
    budget: int,
    relief: Floats,
    w: Floats,
) -> int:
    """The cell with the best chance of surviving, times its prospects; -1 if every cell is dead."""
    clues = np.empty((len(table) + 1, CELLS + 8), np.int64)
    hope, after = np.empty(len(known), np.float64), np.empty(len(known), np.float64)
    row, asked = np.empty(CELLS + 8, np.int64), clues[len(table)]
    for cell in range(len(known)):
        hope[cell] = 0.0
        if known[cell] == UNKNOWN and not is_dead(cell, table, known, width, p, row):
            hope[cell] = 1 - p[cell] + w[4] * min(relief[cell], p[cell], 1 - p[cell])
        # Interior cells with alike surroundings are alike, and there are many. This tells them.
        after[cell] = -1.0
    for clue in range(len(table)):
        for column in range(CELLS + 8):
            clues[clue, column] = table[clue, column]
    likeness = np.empty(len(known), np.float64)
    for cell in range(len(known)):
        likeness[cell] = 0.0
        if hope[cell] > 0:
            write_neighbours(row, cell, width, known)
            likeness[cell] = row[SIZE]
            for column in range(CELLS, CELLS + row[SIZE]):
                likeness[cell] += np.sqrt(p[row[column]])
    for clue in range(len(table)):
        for column in range(CELLS, CELLS + table[clue, SIZE]):
            likeness[table[clue, column]] = -1.0 - table[clue, column]

    best, best_rating, floor = -1, 0.0, 0.0
    while budget > 0:
        cell = 0
        for other in range(len(known)):
            cell = other if hope[other] > hope[cell] else cell
        if hope[cell] <= max(best_rating, floor):
            break
        floor = max(floor, hope[cell] * w[5])
        rating = hope[cell]
        for other in range(len(known)):
            if abs(likeness[other] - likeness[cell]) < 1e-12 and hope[other] == rating:
                hope[other] = 0.0

        # The rating falls as numbers are tried, the likeliest first, until it is out of the race.
        scale, untried = rating / (1 - p[cell]), 1 - p[cell]
        write_neighbours(asked, cell, width, known)
        expected = 0.0
        for column in range(CELLS, CELLS + asked[SIZE]):
            expected += p[asked[column]]
        below = int(expected)
        above = below + 1
        known[cell] = SAFE
        while (
            rating > best_rating and untried > _NEGLIGIBLE and (below >= 0 or above <= asked[SIZE])
        ):
            if below >= 0 and (above > asked[SIZE] or expected - below < above - expected):
                asked[MINES], below = below, below - 1
            else:
                asked[MINES], above = above, above + 1
            log_matching, work = count_layouts(clues, known, mines, max(budget, 1), after)
            budget -= work
            if np.isnan(log_matching):
                rating = 0.0 if best >= 0 else rating
                break
            if log_matching > -np.inf:
                chance = np.exp(log_matching - log_layouts)
                untried -= chance
                rating -= scale * chance * (1 - prospects(clues, known, width, after, row, w))
        known[cell] = UNKNOWN
        if rating > best_rating:
            best, best_rating = cell, rating
    if best < 0:
        return best

    # A safer cell that must be safe if this one is shows its number at no added risk.
    known[best] = SAFE
    log_matching, _ = count_layouts(table, known, mines, max(budget, 1), after)
    known[best] = UNKNOWN
    if log_matching > -np.inf:
        for cell in range(len(known)):
            implied = known[cell] == UNKNOWN and after[cell] == 0 and p[cell] < p[best] - 1e-9
            if implied and not is_dead(cell, table, known, width, p, row):
                best = cell
    return best
