"""Solves a board's last few cells by listing every layout. It needs no compilation."""

from collections.abc import Sequence
from functools import cache
from math import comb

import numpy as np
from numpy.typing import NDArray

from sweep_core.solver.clues import Clue, ContradictionError, Proof

_MOST_CELLS = 64
_MOST_LAYOUTS = 20_000


def can_list(cells: int, mines: int) -> bool:
    return cells <= _MOST_CELLS and comb(cells, mines) <= _MOST_LAYOUTS


def prove_by_listing(clues: Sequence[Clue], total: Clue) -> Proof:
    bit = {cell: 1 << index for index, cell in enumerate(total.cells)}
    layouts = _layouts(len(total.cells), total.mines)
    for cells, mines, exact in clues:
        found = np.bitwise_count(layouts & sum([bit[cell] for cell in cells]))
        layouts = layouts[found == mines if exact else found >= mines]
    if not len(layouts):
        raise ContradictionError
    ever, always = int(np.bitwise_or.reduce(layouts)), int(np.bitwise_and.reduce(layouts))
    return Proof(
        [cell for cell in total.cells if not bit[cell] & ever],
        [cell for cell in total.cells if bit[cell] & always],
    )


@cache
def _layouts(cells: int, mines: int) -> NDArray[np.uint64]:
    """Every way to set `mines` of `cells` bits."""
    if mines in (0, cells):
        return np.array([(1 << mines) - 1], dtype=np.uint64)
    last = 1 << (cells - 1)
    return np.concatenate([_layouts(cells - 1, mines), _layouts(cells - 1, mines - 1) | last])
