"""Look-ahead for a guess: each number it could show, the move after that, and so on.

A dead cell has one number to show, so it is never worth a move. `row` is scratch space for one row
of a table.

A guess is described by terms, such as the risk of the next guess. Each is a mean over the lines of
play, by their chances. A cell's doubt is the variance of whether it is a mine.
"""

from typing import NamedTuple

import numpy as np

from sweep_core.solver.kernels.compiler import Bytes, Floats, Ints, kernel
from sweep_core.solver.kernels.count import count_layouts
from sweep_core.solver.kernels.table import CELLS, MINES, SAFE, SIZE, UNKNOWN, write_neighbours

# The terms, which `guess_costs.py` names in words. The first three need no search.
OWN_RISK, NEAR_FIFTY, FAR_FIFTY = range(3)
NEXT_RISK, BOTH_RISKS, RUNNER_UP, LATER_RISK, SAFE_MOVES, UNSEEN, DOUBT, DEAD_DOUBT = range(3, 11)
TERMS = 11

# A line of play is followed while it is this likely and has no more safe moves than this in hand.
_LIKELY, _PLENTY = 0.02, 3
_NEGLIGIBLE = 0.003
# A cell that is safer than this is not looked at for being dead.
_LEAST_DEAD_RISK = 0.2

# The safety that a next move gives up for each unit of its chance of showing a zero.
_ZERO_BONUS = 0.1


class Search(NamedTuple):
    """A position, with room for `moves` more clues and rows of probabilities, and its `doubts`.

    A search stops early once its terms cost more than `limit`. It fails if `work_left[0]` falls
    below zero.
    """

    clues: Ints
    known: Bytes
    mines: int
    width: int
    p_by_depth: Floats
    doubts: tuple[float, float]
    moves: int
    costs: Floats
    limit: float
    work_left: Ints


@kernel
def add_terms(
    search: Search,
    rows: int,
    log_layouts: float,
    cell: int,
    depth: int,
    reach: float,
    terms: Floats,
) -> None:
    """Add to `terms` what follows `cell` if it is safe, weighed by the chance to `reach` it.

    The position is the first `rows` of the clues, and `p_by_depth[depth]`.
    """
    known, width, work_left = search.known, search.width, search.work_left
    p, after = search.p_by_depth[depth], search.p_by_depth[depth + 1]
    asked, table = search.clues[rows], search.clues[: rows + 1]
    write_neighbours(asked, cell, width, known)
    expected = 0.0
    for column in range(CELLS, CELLS + asked[SIZE]):
        expected += p[asked[column]]
    below, above = int(expected), int(expected) + 1
    row = np.empty(CELLS + 8, np.int64)

    untried = 1.0
    known[cell] = SAFE
    while untried * reach > _NEGLIGIBLE and (below >= 0 or above <= asked[SIZE]):
        if work_left[0] < 0 or cost_of(terms, search.costs) > search.limit:
            break
        # The likeliest numbers come first, so that a poor move is dropped soonest.
        if below >= 0 and (above > asked[SIZE] or expected - below < above - expected):
            asked[MINES], below = below, below - 1
        else:
            asked[MINES], above = above, above + 1
        log_matching, work = count_layouts(table, known, search.mines, max(work_left[0], 1), after)
        work_left[0] = -1 if np.isnan(log_matching) else work_left[0] - work
        if not log_matching > -np.inf:
            continue
        chance = np.exp(log_matching - log_layouts) / (1 - p[cell])
        untried -= chance
        chance *= reach

        move, safe, lowest, second = next_move(table, known, width, after, row)
        if depth:
            terms[LATER_RISK] += chance * lowest * (move >= 0)
        elif safe:
            terms[SAFE_MOVES] += chance * np.log(1 + safe)
        elif move >= 0:
            terms[NEXT_RISK] += chance * lowest
            terms[BOTH_RISKS] += chance * lowest * p[cell]
            terms[RUNNER_UP] += chance * max(min(second, 0.5) - lowest, 0.0)
        if move < 0 or depth + 1 == search.moves or safe > _PLENTY or chance < _LIKELY:
            doubt, dead_doubt = frontier_doubts(table, known, width, after)
            terms[UNSEEN] += chance / max(safe, 1) * (move >= 0)
            terms[DOUBT] += chance * (doubt - search.doubts[0])
            terms[DEAD_DOUBT] += chance * (dead_doubt - search.doubts[1])
        else:
            add_terms(search, rows + 1, log_matching, move, depth + 1, chance, terms)
    known[cell] = UNKNOWN


@kernel
def cost_of(terms: Floats, costs: Floats) -> float:
    total = 0.0
    for index in range(len(terms)):
        total += terms[index] * costs[index]
    return total


@kernel
def frontier_doubts(table: Ints, known: Bytes, width: int, p: Floats) -> tuple[float, float]:
    """The doubt of all cells beside a number, and that of the dead ones among them."""
    is_counted, row = np.zeros(len(known), np.uint8), np.empty(CELLS + 8, np.int64)
    doubt = dead_doubt = 0.0
    for clue in range(len(table)):
        for column in range(CELLS, CELLS + table[clue, SIZE]):
            cell = table[clue, column]
            if is_counted[cell] or not 0 < p[cell] < 1:
                continue
            is_counted[cell] = True
            doubt += p[cell] * (1 - p[cell])
            if p[cell] > _LEAST_DEAD_RISK + 1e-9 and is_dead(cell, table, known, width, p, row):
                dead_doubt += p[cell] * (1 - p[cell])
    return doubt, dead_doubt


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
    """Fills `kinds` by cell: 0 if known or dead, and equal for interior cells that are alike."""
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
    move, best_score, safe, lowest, second = -1, 0.0, 0, 1.0, 1.0
    for start in range(0, len(known), width):
        for cell in range(start, start + width):
            risk = p[cell]
            if known[cell] != UNKNOWN or risk == 1:
                continue
            if risk > 0:
                outclassed = risk >= second and (1 - risk) * (1 + _ZERO_BONUS) <= best_score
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
            score = (1 - risk) * (1 + _ZERO_BONUS * zero) + (1.0 if risk == 0 else 0.0)
            if score > best_score:
                move, best_score = cell, score
    return move, safe, lowest, second
