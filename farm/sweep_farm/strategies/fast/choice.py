"""Which moves to send now: the hits that are worth more than the time they would add."""

import numpy as np

from sweep_core.solver.kernels.compiler import Floats, Ints, kernel
from sweep_farm.strategies.fast.sheet import FLAGGED, HIT_IN_FLIGHT, Sheet
from sweep_farm.strategies.fast.weights import BOARD_FEATURES, HASTE, Terms
from sweep_farm.strategies.fast.worth import Worth, appraise, discount_around, lean

# Moments at which the wait for moves in flight is sampled.
_MOMENTS = 12
# Each pass over the cells takes those worth at least this share of the best one.
_PASS = 0.7


@kernel
def choose(
    sheet: Sheet, terms: Terms, weights: Floats, age_s: float, flawless: bool, moves: Ints
) -> tuple[int, int]:
    """Marks the moves on the sheet and writes them to `moves`: so many hits, then so many flags."""
    worth = appraise(sheet, terms, weights, age_s, flawless)
    points = np.empty(len(moves))
    hits = _rank_hits(sheet, terms, worth, moves, points)
    flag_points, waiting = 0.0, age_s < terms.patience_s
    for cell in range(len(moves)):
        flag_points += max(worth.flag_gain[cell], 0.0)
        waiting |= sheet.mark[cell] == HIT_IN_FLIGHT
    # While the flags are still to be sent, a hit adds no time of its own.
    if hits and age_s >= terms.patience_s and flag_points < 0.6 * terms.bonus:
        price = terms.second_price * lean(weights[HASTE], worth.features, BOARD_FEATURES)
        hits = _affordable(sheet, terms, age_s, points[:hits], price)
    for index in range(hits):
        sheet.mark[moves[index]], sheet.sent_s[moves[index]] = HIT_IN_FLIGHT, age_s
    count = hits
    if age_s >= terms.flag_at_s or not (hits or waiting):
        for cell in range(len(moves)):
            if worth.flag_gain[cell] > 0 and sheet.mark[cell] != HIT_IN_FLIGHT:
                sheet.mark[cell], sheet.sent_s[cell], moves[count] = FLAGGED, age_s, cell
                count += 1
    return hits, count - hits


@kernel
def _rank_hits(sheet: Sheet, terms: Terms, worth: Worth, moves: Ints, points: Floats) -> int:
    """Best first. Each hit that is taken leaves less doubt for its neighbours to clear."""
    candidates, left = np.empty(len(moves), np.int64), 0
    for cell in range(len(moves)):
        candidates[left] = cell
        left += worth.gain[cell] > -np.inf
    hits, bar = 0, np.inf
    while left:
        kept, best = 0, 0.0
        for index in range(left):
            cell = candidates[index]
            doubt = terms.own_doubt * worth.doubt[cell]
            for slot in range(sheet.degree[cell]):
                other = sheet.neighbours[cell, slot]
                doubt += worth.doubt[other]
            total = worth.gain[cell] + worth.curiosity[cell] * doubt
            if total >= bar:
                moves[hits], points[hits], worth.doubt[cell] = cell, total, 0.0
                hits += 1
                discount_around(sheet, cell, worth.doubt, terms.overlap)
            elif total > 0:
                candidates[kept], best = cell, max(best, total)
                kept += 1
        left, bar = kept, best * _PASS
    return hits


@kernel
def _affordable(sheet: Sheet, terms: Terms, now_s: float, points: Floats, price: float) -> int:
    """How many of the ranked hits to send. A check waits for the slowest move, so each one more
    adds a little time, and none at all while an earlier move is sure to outlast it."""
    step_s = terms.hit_high_s / _MOMENTS
    # By moment, the chances that the moves in flight, and the new ones, have all been answered.
    old_done, new_done = np.empty(_MOMENTS), np.empty(_MOMENTS)
    for moment in range(_MOMENTS):
        old_done[moment] = new_done[moment] = 1
    for cell in range(len(sheet.mark)):
        if sheet.mark[cell] == HIT_IN_FLIGHT:
            low_s, high_s = terms.hit_low_s, terms.hit_high_s
        elif sheet.mark[cell] == FLAGGED:
            low_s, high_s = terms.flag_low_s, terms.flag_high_s
        else:
            continue
        out_s = now_s - sheet.sent_s[cell]
        if out_s < high_s:
            for moment in range(_MOMENTS):
                at_s = out_s + (moment + 0.5) * step_s
                old_done[moment] *= _answered_by(at_s, max(low_s, out_s), high_s)
    best, count, total = 0.0, 0, 0.0
    for index in range(len(points)):
        total += points[index]
        added_s = 0.0
        for moment in range(_MOMENTS):
            at_s = (moment + 0.5) * step_s
            new_done[moment] *= _answered_by(at_s, terms.hit_low_s, terms.hit_high_s)
            added_s += old_done[moment] * (1 - new_done[moment]) * step_s
        if total - price * added_s > best:
            best, count = total - price * added_s, index + 1
    return count


@kernel
def _answered_by(at_s: float, low_s: float, high_s: float) -> float:
    return min(max((at_s - low_s) / (high_s - low_s + 1e-12), 0.0), 1.0)
