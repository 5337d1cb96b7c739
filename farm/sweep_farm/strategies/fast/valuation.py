"""Values a hit on each cell: the points it should bring, and the doubt it should clear.

A cell's doubt is the variance of whether it is a mine, times the points at stake on it.
"""

from typing import NamedTuple

import numpy as np

from sweep_core.solver.kernels.compiler import Floats, kernel
from sweep_farm.strategies.fast.arrays import HIT_IN_FLIGHT, NO_VALUE, UNTOUCHED, BoardArrays
from sweep_farm.strategies.fast.weights import (
    BOARD_FEATURES,
    FEATURES,
    INFO_VALUE,
    MINE_COST,
    Params,
)

# Nobody would hit a cell more likely than this to be a mine.
_MOST_RISK = 0.6
# The weights were fitted on this many cells, so doubt is measured for each so many.
_FITTED_CELLS = 81


class Valuation(NamedTuple):
    """Points by cell. A hit is worth its `gain`, plus `info_value` times the `doubt` around it."""

    gain: Floats
    info_value: Floats
    doubt: Floats
    flag_gain: Floats
    features: Floats


@kernel
def evaluate(
    arrays: BoardArrays, params: Params, weights: Floats, age_s: float, no_mine_hit: bool
) -> Valuation:
    p, mark = arrays.p, arrays.mark
    cells = len(p)
    valuation = Valuation(
        np.empty(cells), np.empty(cells), np.empty(cells), np.empty(cells), np.empty(FEATURES)
    )
    values, unseen = _expected_values(arrays), _unseen_shares(arrays, params.overlap)
    variance = unseen_variance = safe_left = 0.0
    for cell in range(cells):
        variance += p[cell] * (1 - p[cell])
        if mark[cell] < HIT_IN_FLIGHT:
            unseen_variance += p[cell] * (1 - p[cell]) * unseen[cell]
            safe_left += 1 - p[cell]
    features = valuation.features
    features[0] = 1
    features[1] = min(age_s / (2 * params.hit_mean_s), 2.0) - 1
    features[2] = np.log(variance * _FITTED_CELLS / cells / 2.5 + 0.2)
    features[3] = 2 * (variance - unseen_variance) / (variance + 0.1) - 1
    features[4] = 0.5 if no_mine_hit and cells < 2 * _FITTED_CELLS else -0.5
    bonus = params.bonus * np.exp(-params.bonus_fade * variance) if no_mine_hit else 0.0

    for cell in range(cells):
        valuation.gain[cell] = valuation.flag_gain[cell] = -np.inf
        valuation.info_value[cell] = valuation.doubt[cell] = 0
        if mark[cell] >= HIT_IN_FLIGHT:
            continue
        risk, weight = p[cell], 0.0
        for slot in range(arrays.degree[cell]):
            other = arrays.neighbours[cell, slot]
            # If this cell is a mine, a value that is not yet known will be higher for it.
            is_unknown = arrays.value[other] == NO_VALUE
            weight += values[other] + (1 - risk) * params.crowding * is_unknown
        value = values[cell] - risk
        valuation.doubt[cell] = risk * (1 - risk) * (value + weight) * unseen[cell]
        flag_gain = 2 * risk * weight - (1 - risk) * value - params.request_price
        if mark[cell] == UNTOUCHED:
            valuation.flag_gain[cell] = flag_gain
        if risk > (_MOST_RISK if age_s >= params.asking_s else 0):
            continue
        mine_cost = 1.0
        if _cell_features(arrays, cell, unseen, features) or risk > 0:
            valuation.info_value[cell] = multiplier(weights[INFO_VALUE], features, FEATURES)
            mine_cost = multiplier(weights[MINE_COST], features, FEATURES)
        # Against leaving it flagged, or against the better of a flag and nothing.
        gain = 2 * ((1 - risk) * value - mine_cost * risk * weight) - params.request_price
        if mark[cell] == UNTOUCHED:
            gain += params.request_price + min(flag_gain, 0.0)
        valuation.gain[cell] = gain + bonus * (
            (1 - risk) * params.bonus_share / (safe_left + 0.01) - params.bonus_risk * risk
        )
    return valuation


@kernel
def multiplier(weights: Floats, features: Floats, count: int) -> float:
    """The exponential of the weighted sum of the first `count` features."""
    total = 0.0
    for index in range(count):
        total += weights[index] * features[index]
    return float(np.exp(total))


@kernel
def _cell_features(arrays: BoardArrays, cell: int, unseen: Floats, features: Floats) -> bool:
    """Fill in the cell's own features, and return whether any neighbour is in doubt."""
    noise = unseen_noise = clues = 0.0
    no_new_mine = 1.0
    for slot in range(arrays.degree[cell]):
        other = arrays.neighbours[cell, slot]
        risk = arrays.p[other]
        noise += risk * (1 - risk)
        unseen_noise += risk * (1 - risk) * unseen[other]
        no_new_mine *= 1 - risk if risk < 1 else 1.0
        clues += arrays.value[other] != NO_VALUE
    features[BOARD_FEATURES] = np.log(noise + 0.3)
    features[BOARD_FEATURES + 1] = 2 * no_new_mine - 1
    features[BOARD_FEATURES + 2] = 1 - unseen[cell]
    features[BOARD_FEATURES + 3] = min(8 * arrays.p[cell], 3.0) - 0.5
    features[BOARD_FEATURES + 4] = (7 - arrays.degree[cell]) / 3
    features[BOARD_FEATURES + 5] = min(clues, 2.0) - 0.7
    features[BOARD_FEATURES + 6] = 2 * unseen_noise / (noise + 0.01) - 1
    return noise > 0


@kernel
def _expected_values(arrays: BoardArrays) -> Floats:
    values = np.empty(len(arrays.p))
    for cell in range(len(values)):
        total = arrays.p[cell]
        for slot in range(arrays.degree[cell]):
            other = arrays.neighbours[cell, slot]
            total += arrays.p[other]
        values[cell] = total
    return values


@kernel
def _unseen_shares(arrays: BoardArrays, overlap: float) -> Floats:
    """How much of each cell's doubt the hits in flight will leave."""
    shares = np.empty(len(arrays.p))
    for cell in range(len(shares)):
        shares[cell] = 1
    for cell in range(len(shares)):
        if arrays.mark[cell] == HIT_IN_FLIGHT:
            discount_around(arrays, cell, shares, overlap)
    return shares


@kernel
def discount_around(arrays: BoardArrays, cell: int, amounts: Floats, factor: float) -> None:
    for slot in range(arrays.degree[cell]):
        other = arrays.neighbours[cell, slot]
        amounts[other] *= factor
