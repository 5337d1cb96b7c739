"""Counting and propagation, on a plain list of clues as CP-SAT and brute force take it."""

import numpy as np

from sweep_core.solver.clues import Proof
from sweep_core.solver.kernels.table import UNKNOWN
from sweep_core.solver.knowledge import BUDGET, clue_table, count_table
from sweep_core.solver.propagation import Propagator


def count(clues, cells, mines, known=None, budget=BUDGET):
    given = np.frombuffer(bytearray([UNKNOWN] * cells if known is None else known), np.uint8)
    return count_table(clue_table(clues), given, mines, budget)


def propagate(clues, total=None):
    if total is None:
        propagator = Propagator(cell for clue in clues for cell in clue.cells)
    else:
        propagator = Propagator(total.cells, total.mines)
    for clue in clues:
        propagator.add(*clue)
    propagator.compare()
    return Proof(*propagator.take_news(), complete=not propagator.unknown)
