"""What a hit on each cell is worth: the points it should bring, and the doubt it should clear."""

from typing import NamedTuple

import numpy as np

from sweep_core.solver.kernels.compiler import Floats, kernel
from sweep_farm.strategies.fast.sheet import HIT_IN_FLIGHT, NO_VALUE, UNTOUCHED, Sheet
from sweep_farm.strategies.fast.weights import (
    BOARD_FEATURES,
    CAUTION,
    CURIOSITY,
    FEATURES,
    Terms,
)

# Nobody would hit a cell more likely than this to be a mine.
_HOPELESS = 0.6
# The weights were fitted on this many cells, so doubt is measured for each so many.
_FITTED_CELLS = 81


class Worth(NamedTuple):
    """Points by cell. A hit is worth its `gain`, plus `curiosity` times the `doubt` around it."""

    gain: Floats
    curiosity: Floats
    doubt: Floats
    flag_gain: Floats
    features: Floats


@kernel
def appraise(sheet: Sheet, terms: Terms, weights: Floats, age_s: float, flawless: bool) -> Worth:
    p, mark = sheet.p, sheet.mark
    cells = len(p)
    worth = Worth(
        np.empty(cells), np.empty(cells), np.empty(cells), np.empty(cells), np.empty(FEATURES)
    )
    values, unseen = _expected_values(sheet), _unseen_shares(sheet, terms.overlap)
    variance = unseen_variance = safe_left = 0.0
    for cell in range(cells):
        variance += p[cell] * (1 - p[cell])
        if mark[cell] < HIT_IN_FLIGHT:
            unseen_variance += p[cell] * (1 - p[cell]) * unseen[cell]
            safe_left += 1 - p[cell]
    features = worth.features
    features[0] = 1
    features[1] = min(age_s / (terms.hit_low_s + terms.hit_high_s + 1e-9), 2.0) - 1
    features[2] = np.log(variance * _FITTED_CELLS / cells / 2.5 + 0.2)
    features[3] = 2 * (variance - unseen_variance) / (variance + 0.1) - 1
    features[4] = 0.5 if flawless and cells < 2 * _FITTED_CELLS else -0.5
    bonus = terms.bonus * np.exp(-terms.bonus_fade * variance) if flawless else 0.0

    for cell in range(cells):
        worth.gain[cell] = worth.flag_gain[cell] = -np.inf
        worth.curiosity[cell] = worth.doubt[cell] = 0
        if mark[cell] >= HIT_IN_FLIGHT:
            continue
        risk, weight = p[cell], 0.0
        for slot in range(sheet.degree[cell]):
            other = sheet.neighbours[cell, slot]
            # If this cell is a mine, a value that is not yet known will be higher for it.
            weight += values[other] + (1 - risk) * terms.crowding * (sheet.value[other] == NO_VALUE)
        value = values[cell] - risk
        worth.doubt[cell] = risk * (1 - risk) * (value + weight) * unseen[cell]
        flag_gain = 2 * risk * weight - (1 - risk) * value - terms.request_price
        if mark[cell] == UNTOUCHED:
            worth.flag_gain[cell] = flag_gain
        if risk > (_HOPELESS if age_s >= terms.patience_s else 0):
            continue
        caution = 1.0
        if _describe(sheet, cell, unseen, features) or risk > 0:
            worth.curiosity[cell] = lean(weights[CURIOSITY], features, FEATURES)
            caution = lean(weights[CAUTION], features, FEATURES)
        # Against leaving it flagged, or against the better of a flag and nothing.
        gain = 2 * ((1 - risk) * value - caution * risk * weight) - terms.request_price
        if mark[cell] == UNTOUCHED:
            gain += terms.request_price + min(flag_gain, 0.0)
        worth.gain[cell] = gain + bonus * (
            (1 - risk) * terms.bonus_share / (safe_left + 0.01) - terms.bonus_risk * risk
        )
    return worth


@kernel
def lean(weights: Floats, features: Floats, count: int) -> float:
    """A multiplier that the first `count` features push up or down."""
    total = 0.0
    for index in range(count):
        total += weights[index] * features[index]
    return float(np.exp(total))


@kernel
def _describe(sheet: Sheet, cell: int, unseen: Floats, features: Floats) -> bool:
    """Fills in the cell's own features. Returns whether any neighbour is in doubt."""
    noise = unseen_noise = clues = 0.0
    no_new_mine = 1.0
    for slot in range(sheet.degree[cell]):
        other = sheet.neighbours[cell, slot]
        risk = sheet.p[other]
        noise += risk * (1 - risk)
        unseen_noise += risk * (1 - risk) * unseen[other]
        no_new_mine *= 1 - risk if risk < 1 else 1.0
        clues += sheet.value[other] != NO_VALUE
    features[BOARD_FEATURES] = np.log(noise + 0.3)
    features[BOARD_FEATURES + 1] = 2 * no_new_mine - 1
    features[BOARD_FEATURES + 2] = 1 - unseen[cell]
    features[BOARD_FEATURES + 3] = min(8 * sheet.p[cell], 3.0) - 0.5
    features[BOARD_FEATURES + 4] = (7 - sheet.degree[cell]) / 3
    features[BOARD_FEATURES + 5] = min(clues, 2.0) - 0.7
    features[BOARD_FEATURES + 6] = 2 * unseen_noise / (noise + 0.01) - 1
    return noise > 0


@kernel
def _expected_values(sheet: Sheet) -> Floats:
    values = np.empty(len(sheet.p))
    for cell in range(len(values)):
        total = sheet.p[cell]
        for slot in range(sheet.degree[cell]):
            other = sheet.neighbours[cell, slot]
            total += sheet.p[other]
        values[cell] = total
    return values


@kernel
def _unseen_shares(sheet: Sheet, overlap: float) -> Floats:
    """How much of each cell's doubt the hits in flight will leave."""
    shares = np.empty(len(sheet.p))
    for cell in range(len(shares)):
        shares[cell] = 1
    for cell in range(len(shares)):
        if sheet.mark[cell] == HIT_IN_FLIGHT:
            discount_around(sheet, cell, shares, overlap)
    return shares


@kernel
def discount_around(sheet: Sheet, cell: int, amounts: Floats, factor: float) -> None:
    for slot in range(sheet.degree[cell]):
        other = sheet.neighbours[cell, slot]
        amounts[other] *= factor
