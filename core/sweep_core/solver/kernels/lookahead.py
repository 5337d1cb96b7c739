"""Look-ahead for a guess: each number it could show, the move after that, and so on.

A dead cell has one number to show, so it is never worth a move. `row` is scratch space for one row
of a table.

The three costs below were fitted once, by a regression on how expert games ended after each of
several guesses. That program was not kept: judge a change to them with `sweepfarm bench`.
"""

import numpy as np

from sweep_core.solver.kernels.compiler import Bytes, Floats, Ints, kernel
from sweep_core.solver.kernels.count import count_layouts
from sweep_core.solver.kernels.table import CELLS, MINES, SAFE, SIZE, UNKNOWN, write_neighbours

# What the risk of a further guess costs: at once, and later, when it might have come anyway.
_NEXT_GUESS, _LATER_GUESS = 0.93, 0.5
# The second-safest cell's share of that risk, as in JSMinesweeper. One safe-looking cell alone
# promises less than two.
_SECOND_SAFEST = 0.2
# What lies beyond the last move searched costs this, divided by the safe moves in hand.
_UNSEEN = 0.04

# A line of play is followed while it is this likely and has no more safe moves than this in hand.
_LIKELY, _PLENTY = 0.02, 3
_NEGLIGIBLE = 0.003

# The safety that a next move gives up for each unit of its chance of showing a zero.
_ZERO_BONUS = 0.1


@kernel
def expected_loss(
    clues: Ints,
    rows: int,
    known: Bytes,
    mines: int,
    width: int,
    p_by_depth: Floats,
    log_layouts: float,
    cell: int,
    depth: int,
    moves: int,
    reach: float,
    limit: float,
    work_left: Ints,
) -> float:
    """The share of the game's chances that the moves after `cell` cost, given that it is safe.

    The position is the first `rows` of `clues` and `p_by_depth[depth]`; both have room for `moves`
    moves. The loss is weighed by `reach`, the chance of getting here, and is left unfinished once
    it passes `limit`. If `work_left[0]` runs out, it is infinite.
    """
    p, after = p_by_depth[depth], p_by_depth[depth + 1]
    asked, table = clues[rows], clues[: rows + 1]
    write_neighbours(asked, cell, width, known)
    expected = 0.0
    for column in range(CELLS, CELLS + asked[SIZE]):
        expected += p[asked[column]]
    below, above = int(expected), int(expected) + 1
    row = np.empty(CELLS + 8, np.int64)

    loss, untried = 0.0, 1.0
    known[cell] = SAFE
    while loss < limit and untried * reach > _NEGLIGIBLE and (below >= 0 or above <= asked[SIZE]):
        # The likeliest numbers come first, so that a poor move is dropped soonest.
        if below >= 0 and (above > asked[SIZE] or expected - below < above - expected):
            asked[MINES], below = below, below - 1
        else:
            asked[MINES], above = above, above + 1
        log_matching, work = count_layouts(table, known, mines, max(work_left[0], 1), after)
        work_left[0] -= work
        if log_matching == -np.inf:
            continue
        if np.isnan(log_matching) or work_left[0] < 0:
            loss = np.inf
            break
        chance = np.exp(log_matching - log_layouts) / (1 - p[cell])
        untried -= chance
        chance *= reach

        move, safe, lowest, second = next_move(table, known, width, after, row)
        if move < 0:
            continue
        if not safe:
            risk = lowest + _SECOND_SAFEST * max(min(second, 0.5) - lowest, 0.0)
            loss += chance * risk * (_LATER_GUESS if depth else _NEXT_GUESS)
        if depth + 1 == moves or safe > _PLENTY or chance < _LIKELY:
            loss += chance * _UNSEEN / max(safe, 1)
        else:
            loss += expected_loss(
                clues,
                rows + 1,
                known,
                mines,
                width,
                p_by_depth,
                log_matching,
                move,
                depth + 1,
                moves,
                chance,
                limit - loss,
                work_left,
            )
    known[cell] = UNKNOWN
    return loss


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
