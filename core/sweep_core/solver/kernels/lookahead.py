"""What a move leads to: each number it could show, the move after that, and so on.

The three costs below were fitted once, by a regression on how expert games ended after each of
several guesses. That program was not kept: judge a change to them with `sweepfarm bench`.
"""

import numpy as np

from sweep_core.solver.kernels.compiler import Bytes, Floats, Ints, kernel
from sweep_core.solver.kernels.count import count_layouts
from sweep_core.solver.kernels.moves import next_move
from sweep_core.solver.kernels.table import CELLS, MINES, SAFE, SIZE, UNKNOWN, write_neighbours

# What the risk of a further guess costs: at once, and later, when it might have come anyway.
_NEXT_GUESS, _LATER_GUESS = 0.93, 0.5
# The second-safest cell's share of that risk, as in JSMinesweeper. One safe-looking cell alone
# promises less than two.
_SECOND_SAFEST = 0.2
# What lies beyond the last move looked at costs this, divided by the safe moves in hand.
_UNSEEN = 0.04

# A line of play is followed while it is this likely and has no more safe moves than this in hand.
_LIKELY, _PLENTY = 0.02, 3
_NEGLIGIBLE = 0.003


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
