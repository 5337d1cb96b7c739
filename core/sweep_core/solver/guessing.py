"""Choosing the guess that is likeliest to win the game, which is not always the safest."""

from math import exp, log

import numpy as np

from sweep_core.game.geometry import Cell
from sweep_core.solver.counting import Count
from sweep_core.solver.kernels.endgame import MAX_CELLS, list_layouts, search
from sweep_core.solver.kernels.fifty import find_fifty_fifties
from sweep_core.solver.kernels.lookahead import best_guess
from sweep_core.solver.kernels.table import UNKNOWN
from sweep_core.solver.knowledge import Knowledge

ENDGAME_LAYOUTS = 1000
SEARCH_BUDGET = 500_000
LOOK_AHEAD_BUDGET = 500_000
W = np.array([0.005, 1.0, 0.2, 1.0, 0.9, 0.9])


def choose_guess(knowledge: Knowledge, counted: Count) -> Cell | None:
    table, known, shape = knowledge.table, knowledge.known, knowledge.shape
    relief = np.zeros(shape.cells)
    seen = (table, known, shape.mines, shape.width, *counted, LOOK_AHEAD_BUDGET, relief)
    cell = find_fifty_fifties(*seen)
    if cell < 0 and counted.log_layouts < log(ENDGAME_LAYOUTS) and knowledge.unknown <= MAX_CELLS:
        cells, left = np.flatnonzero(known == UNKNOWN), knowledge.mines_left
        layouts = np.empty(round(exp(counted.log_layouts)) + 100, np.int64)
        if (found := list_layouts(table, cells, left, left, layouts)) > 0:
            cell, _ = search(layouts[:found], cells, known, shape.width, SEARCH_BUDGET)
    if cell < 0:
        cell = best_guess(*seen, W)
    return cell if cell >= 0 else None
