"""Exact mine probabilities: settle, plan, sweep forwards, share out the total, sweep back.

The mine total is all that ties the components to each other and to the interior.
"""

from math import lgamma

import numpy as np

from sweep_core.solver.kernels.compiler import Bytes, Floats, Ints, kernel
from sweep_core.solver.kernels.sweep import (
    EDGES_END,
    ENDS_COMPONENT,
    FIRST_NODE,
    NODES_END,
    TINY,
    plan_sweep,
    share,
    sweep_backwards,
    sweep_forwards,
)
from sweep_core.solver.kernels.table import CELLS, UNKNOWN, settle

_FIRST_CAPACITY = 1024
# Far enough above `TINY` that the weights raised to it change no digit of the answer.
_TRUSTED = 1e-60

# A component: its last nodes (a state there is just its mines), its fewest mines, and the start
# and length of the distribution of spare mines, above their fewest, in the components before it.
_FIRST, _END, _FEWEST, _START, _LENGTH = range(5)


@kernel
def count_layouts(
    clues: Ints, given: Bytes, mines: int, budget: int, p: Floats
) -> tuple[float, int]:
    """Fill `p` by cell, and return the log of the number of layouts and the work done in edges.

    The log is -inf if there is no layout, and NaN if counting takes more nodes than `budget` or
    more range than a float has.
    """
    columns = clues.shape[1]
    table, known = np.empty((len(clues), columns), np.int64), np.empty(len(given), np.uint8)
    for row in range(len(clues)):
        for column in range(columns):
            table[row, column] = clues[row, column]
    for cell in range(len(given)):
        known[cell] = given[cell]
    work = len(clues) + len(given) // 8
    rows, unknown, mines = settle(table, known, mines)
    if rows < 0:
        return -np.inf, work
    step_of = np.empty(len(known), np.int64)
    steps, checks, fits = plan_sweep(table[:rows], mines, step_of)
    if not fits:
        return np.nan, work
    interior = unknown
    for cell in range(len(known)):
        interior -= step_of[cell] >= 0

    # Weighing each mine by the same odds changes no probability, as every layout has as many. It
    # moves the bulk of the weight to where the total wants it, and so out of underflow's reach.
    log_odds, correction = np.log((mines + 0.5) / (unknown - mines + 0.5)), 4.0
    capacity = min(_FIRST_CAPACITY + 8 * len(steps), budget)
    layers = np.empty((len(steps), 3), np.int64)
    ways = np.empty((len(steps), columns - CELLS + 1), np.float64)
    while correction > 0.01:
        states, edges = np.empty(capacity, np.int64), np.empty((2 * capacity, 3), np.int64)
        weights, odds = np.empty(capacity, np.float64), np.exp(log_odds)
        log_scale = sweep_forwards(steps, checks, mines, odds, states, weights, edges, layers, ways)
        if log_scale == -np.inf:
            return -np.inf, work
        if np.isnan(log_scale):
            work += capacity
            if capacity == budget:
                break
            capacity = min(8 * capacity, budget)
            continue

        work += layers[-1, EDGES_END] if rows else 0
        worth = np.empty(layers[-1, NODES_END] if rows else 0, np.float64)
        for node in range(len(worth)):
            worth[node] = 0.0
        total, log_rest, interior_p, too_many = share_total(
            steps, layers, states, weights, worth, interior, mines, odds, 4 * budget
        )
        if not total > 0:
            return np.log(total), work
        if total < _TRUSTED:
            log_odds += -correction if too_many else correction
            correction /= 2
            continue

        step_p = np.empty(len(steps), np.float64)
        if not sweep_backwards(steps, weights, worth, edges, layers, ways, step_p):
            break
        for cell in range(len(known)):
            if known[cell] != UNKNOWN:
                p[cell] = known[cell]
            else:
                p[cell] = step_p[step_of[cell]] if step_of[cell] >= 0 else interior_p
        return np.log(total) + log_scale + log_rest - mines * log_odds, work
    return np.nan, work


@kernel
def share_total(
    steps: Ints,
    layers: Ints,
    states: Ints,
    weights: Floats,
    worth: Floats,
    interior: int,
    mines: int,
    odds: float,
    budget: int,
) -> tuple[float, float, float, bool]:
    """Gives each component's last nodes their `worth`: the ways to place the other mines.

    Returns the weight of all layouts (0 if none, NaN past the budget), the log of what was scaled
    away, the interior's probability, and whether these `odds` expect too many mines.
    """
    parts = np.empty((len(steps) + 1, 5), np.int64)
    count, start, length, spare = 0, 0, 1, mines
    for step in range(len(steps)):
        if steps[step, ENDS_COMPONENT]:
            fewest, most = mines, 0
            for node in range(layers[step, FIRST_NODE], layers[step, NODES_END]):
                fewest, most = min(fewest, states[node]), max(most, states[node])
            parts[count, _FIRST] = layers[step, FIRST_NODE]
            parts[count, _END] = layers[step, NODES_END]
            parts[count, _FEWEST], parts[count, _START] = fewest, start
            parts[count, _LENGTH] = length
            count += 1
            if most > fewest:
                start, length = start + length, length + most - fewest
            spare -= fewest
    if start > budget:
        return np.nan, 0.0, 0.0, False
    low, high = max(spare - interior, 0), min(spare, length - 1)
    if low > high:
        return 0.0, 0.0, 0.0, False

    before = np.empty(start + 3 * length, np.float64)
    for index in range(len(before)):
        before[index] = 0.0
    before[0] = 1.0
    for part in range(count):
        here, size = parts[part, _START], parts[part, _LENGTH]
        if parts[part, _END] - parts[part, _FIRST] > 1:
            for node in range(parts[part, _FIRST], parts[part, _END]):
                there = here + size + states[node] - parts[part, _FEWEST]
                for index in range(size):
                    if before[here + index] > 0:
                        before[there + index] += max(before[here + index] * weights[node], TINY)

    # By spare mines used so far, the ways to place the rest: at first, all in the interior.
    after, earlier = start + length, start + 2 * length
    rest = spare - low
    log_ways = lgamma(interior + 1.0) - lgamma(rest + 1.0) - lgamma(interior - rest + 1.0)
    log_ways += rest * np.log(odds)
    peak = 0.0
    for used in range(low, high):
        rest = spare - used
        ratio = rest / (odds * (interior - rest + 1))
        before[after + used + 1] = before[after + used] + np.log(ratio)
        peak = max(peak, before[after + used + 1])
    total = mine = safe = 0.0
    expected = interior * odds / (1 + odds)
    for used in range(length):
        expected += used * before[start + used]
        if low <= used <= high:
            before[after + used] = max(np.exp(before[after + used] - peak), TINY)
            flow = before[after + used] * before[start + used]
            total += flow
            mine += flow * (spare - used)
            safe += flow * (interior - spare + used)

    for part in range(count - 1, -1, -1):
        here, size = parts[part, _START], parts[part, _LENGTH]
        if parts[part, _END] - parts[part, _FIRST] == 1:
            worth[parts[part, _FIRST]] = 1.0
            continue
        for index in range(size):
            before[earlier + index] = 0.0
        for node in range(parts[part, _FIRST], parts[part, _END]):
            there, ways = after + states[node] - parts[part, _FEWEST], 0.0
            for index in range(size):
                if before[there + index] > 0:
                    ways += before[here + index] * before[there + index]
                    before[earlier + index] += max(before[there + index] * weights[node], TINY)
            worth[node] = ways
        after, earlier = earlier, after
    return total, log_ways + peak, share(mine, safe), expected > spare
