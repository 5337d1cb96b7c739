"""Exact mine probabilities from clues, by counting the layouts that fit them."""

from collections.abc import Sequence
from math import inf, isnan
from typing import NamedTuple

import numpy as np

from sweep_core.solver.clues import Clue, ContradictionError
from sweep_core.solver.kernels.compiler import Bytes, Floats, Ints, one_process_at_a_time
from sweep_core.solver.kernels.count import count_layouts
from sweep_core.solver.kernels.table import CELLS, MINE, MINES, SAFE, SIZE, UNKNOWN

__all__ = ["BUDGET", "MINE", "SAFE", "UNKNOWN", "Count", "count", "count_table", "warm_up"]

# In nodes of the sweep: about a tenth of a second and 150 MB at worst. An expert game needs
# hundreds.
BUDGET = 2_000_000
# The ways to fill a wider box could leave the range of a float.
MAX_CLUE_CELLS = 12


class Count(NamedTuple):
    """`p` is by cell, and is 0 or 1 only where that is proven. The logarithm is natural."""

    p: Floats
    log_layouts: float


def count(
    clues: Sequence[Clue],
    cells: int,
    mines: int,
    known: bytes | bytearray | None = None,
    budget: int = BUDGET,
) -> Count | None:
    """Probabilities on a board of `cells` cells and `mines` mines, or None past the budget.

    `known` says of each cell whether it is `SAFE`, a `MINE` or `UNKNOWN`; clues and the total
    include known mines. An inexact or very wide clue cannot be counted, and gives None too.
    """
    widest = max((len(clue.cells) for clue in clues), default=0)
    if widest > MAX_CLUE_CELLS or not all(clue.exact for clue in clues):
        return None
    padding = (0,) * widest
    rows = [(need, len(named), *named, *padding[len(named) :]) for named, need, _ in clues]
    table = np.array(rows, np.int64).reshape(len(rows), CELLS + widest)
    given = np.full(cells, UNKNOWN, np.uint8) if known is None else np.array(bytearray(known))
    if len(given) != cells or (table[:, CELLS:].view(np.uint64) >= cells).any():
        raise ValueError(f"the clues or the known cells do not fit a board of {cells} cells")
    if any(len(set(clue.cells)) < len(clue.cells) for clue in clues):
        raise ValueError("a clue names a cell twice")
    return count_table(table, given, mines, budget)


def count_table(table: Ints, known: Bytes, mines: int, budget: int = BUDGET) -> Count | None:
    """`count`, for clues that are already in the kernels' form."""
    p = np.empty(len(known))
    log_layouts, _ = count_layouts(table, known, mines, budget, p)
    if log_layouts == -inf:
        raise ContradictionError
    return None if isnan(log_layouts) else Count(p, log_layouts)


def table_clues(table: Ints) -> list[Clue]:
    return [Clue(tuple(row[CELLS : CELLS + row[SIZE]]), row[MINES]) for row in table.tolist()]


def warm_up() -> None:
    """Compiles or loads what `count` needs and no more, so that no later call has to."""
    with one_process_at_a_time():
        count([Clue((0, 1), 1)], cells=3, mines=1)
