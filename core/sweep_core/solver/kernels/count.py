"""Exact mine probabilities: settle, plan, sweep forwards, share out the total, sweep back."""

import numpy as np

from sweep_core.solver.kernels.compiler import Bytes, Floats, Ints, kernel
from sweep_core.solver.kernels.plan import plan_sweep
from sweep_core.solver.kernels.sweep import EDGES_END, NODES_END, sweep_backwards, sweep_forwards
from sweep_core.solver.kernels.table import CELLS, UNKNOWN, settle
from sweep_core.solver.kernels.total import share_total

_FIRST_CAPACITY = 1024
# Far enough above `TINY` that the weights raised to it change no digit of the answer.
_TRUSTED = 1e-60


@kernel
def count_layouts(
    clues: Ints, given: Bytes, mines: int, budget: int, p: Floats
) -> tuple[float, int]:
    """Fills `p` by cell. Returns the log of the number of layouts, and the work done in edges.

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
