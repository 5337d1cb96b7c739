"""Chooses the moves to send now: the hits that are worth more than the time they would add."""

import numpy as np

from sweep_core.solver.kernels.compiler import Floats, Ints, kernel
from sweep_farm.strategies.fast.arrays import FLAGGED, HIT_IN_FLIGHT, BoardArrays
from sweep_farm.strategies.fast.valuation import Valuation, discount_around, evaluate, multiplier
from sweep_farm.strategies.fast.weights import BOARD_FEATURES, TIME_COST, Params

# Moments at which the wait for moves in flight is sampled.
_MOMENTS = 12
# Each pass over the cells takes those worth at least this share of the best one.
_PASS = 0.7


@kernel
def choose(
    arrays: BoardArrays,
    params: Params,
    weights: Floats,
    age_s: float,
    no_mine_hit: bool,
    moves: Ints,
) -> tuple[int, int]:
    """Write the next hits, then flags, to `moves`, mark them in `arrays`, and count each kind."""
    valuation = evaluate(arrays, params, weights, age_s, no_mine_hit)
    points = np.empty(len(moves))
    hits = _rank_hits(arrays, params, valuation, moves, points)
    flag_points, waiting = 0.0, age_s < params.asking_s
    for cell in range(len(moves)):
        flag_points += max(valuation.flag_gain[cell], 0.0)
        waiting |= arrays.mark[cell] == HIT_IN_FLIGHT
    # While the flags are still to be sent, a hit adds no time of its own.
    if hits and age_s >= params.asking_s and flag_points < 0.6 * params.bonus:
        scale = multiplier(weights[TIME_COST], valuation.features, BOARD_FEATURES)
        hits = _affordable(arrays, params, age_s, points[:hits], params.second_price * scale)
    for index in range(hits):
        arrays.mark[moves[index]], arrays.sent_s[moves[index]] = HIT_IN_FLIGHT, age_s
    count = hits
    if age_s >= params.flag_at_s or not (hits or waiting):
        for cell in range(len(moves)):
            if valuation.flag_gain[cell] > 0 and arrays.mark[cell] != HIT_IN_FLIGHT:
                arrays.mark[cell], arrays.sent_s[cell], moves[count] = FLAGGED, age_s, cell
                count += 1
    return hits, count - hits


@kernel
def _rank_hits(
    arrays: BoardArrays, params: Params, valuation: Valuation, moves: Ints, points: Floats
) -> int:
    """List the useful hits in `moves`, best first. Each leaves its neighbours less doubt."""
    candidates, left = np.empty(len(moves), np.int64), 0
    for cell in range(len(moves)):
        candidates[left] = cell
        left += valuation.gain[cell] > -np.inf
    hits, bar = 0, np.inf
    while left:
        kept, best = 0, 0.0
        for index in range(left):
            cell = candidates[index]
            doubt = params.own_doubt * valuation.doubt[cell]
            for slot in range(arrays.degree[cell]):
                other = arrays.neighbours[cell, slot]
                doubt += valuation.doubt[other]
            total = valuation.gain[cell] + valuation.info_value[cell] * doubt
            if total >= bar:
                moves[hits], points[hits], valuation.doubt[cell] = cell, total, 0.0
                hits += 1
                discount_around(arrays, cell, valuation.doubt, params.overlap)
            elif total > 0:
                candidates[kept], best = cell, max(best, total)
                kept += 1
        left, bar = kept, best * _PASS
    return hits


@kernel
def _affordable(
    arrays: BoardArrays, params: Params, now_s: float, points: Floats, price: float
) -> int:
    """Count how many of the ranked hits are worth the time they add.

    A check waits for the slowest move, so each one more adds a little time, and none at all while
    an earlier move is sure to outlast it.
    """
    step_s = params.hit_span_s / _MOMENTS
    # By moment, the chances that the moves in flight, and the new ones, have all been answered.
    old_done, new_done, one_done = np.empty(_MOMENTS), np.empty(_MOMENTS), np.empty(_MOMENTS)
    answered = params.answered
    for moment in range(_MOMENTS):
        old_done[moment] = new_done[moment] = 1
        one_done[moment] = _answered_by((moment + 0.5) / _MOMENTS, answered, 0)
    for cell in range(len(arrays.mark)):
        if arrays.mark[cell] == HIT_IN_FLIGHT:
            row, span_s = 0, params.hit_span_s
        elif arrays.mark[cell] == FLAGGED:
            row, span_s = 1, params.flag_span_s
        else:
            continue
        out_s = now_s - arrays.sent_s[cell]
        if out_s >= span_s:
            continue
        out, step = out_s / span_s, step_s / span_s
        still_out = 1 - _answered_by(out, answered, row) + 1e-12
        for moment in range(_MOMENTS):
            by_then = _answered_by(out + (moment + 0.5) * step, answered, row)
            if by_then == 1:
                break
            old_done[moment] *= 1 - (1 - by_then) / still_out
    best, count, total = 0.0, 0, 0.0
    for index in range(len(points)):
        total += points[index]
        added_s = 0.0
        for moment in range(_MOMENTS):
            new_done[moment] *= one_done[moment]
            added_s += old_done[moment] * (1 - new_done[moment]) * step_s
        if total - price * added_s > best:
            best, count = total - price * added_s, index + 1
    return count


@kernel
def _answered_by(share_of_span: float, answered: Floats, row: int) -> float:
    if not share_of_span < 1:
        return 1.0
    position = max(share_of_span, 0.0) * (answered.shape[1] - 1)
    step = int(position)
    low, high = answered[row, step], answered[row, step + 1]
    return float(low + (high - low) * (position - step))
