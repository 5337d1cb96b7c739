"""Exact mine probabilities from clues, by counting the layouts that fit them."""

from math import inf, isnan
from typing import NamedTuple

import numpy as np

from sweep_core.solver.clues import Clue, ContradictionError
from sweep_core.solver.kernels.compiler import Bytes, Floats, Ints
from sweep_core.solver.kernels.count import count_layouts
from sweep_core.solver.kernels.table import CELLS, MINES, SIZE

# In nodes of the sweep: about a tenth of a second and 150 MB at worst. An expert game needs
# hundreds.
BUDGET = 2_000_000


class Count(NamedTuple):
    """`p` is by cell, and is 0 or 1 only where that is proven. The logarithm is natural."""

    p: Floats
    log_layouts: float


def count_table(table: Ints, known: Bytes, mines: int, budget: int = BUDGET) -> Count | None:
    """Probabilities on a board of `mines` mines, known ones included; None past the budget."""
    p = np.empty(len(known))
    log_layouts, _ = count_layouts(table, known, mines, budget, p)
    if log_layouts == -inf:
        raise ContradictionError
    return None if isnan(log_layouts) else Count(p, log_layouts)


def table_clues(table: Ints) -> list[Clue]:
    return [Clue(tuple(row[CELLS : CELLS + row[SIZE]]), row[MINES]) for row in table.tolist()]
