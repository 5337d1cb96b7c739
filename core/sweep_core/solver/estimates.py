"""Past the counting budget: count a window of the board at a time, then ask CP-SAT.

Leaving out the clues beyond a window only allows more layouts, so what a window proves holds on
the whole board. Its probabilities are close, because a clue's influence fades with distance.
"""

from itertools import product

import numpy as np

from sweep_core.game.geometry import Cell
from sweep_core.solver.clues import ContradictionError
from sweep_core.solver.kernels.compiler import Floats
from sweep_core.solver.kernels.table import CELLS, MINE, SAFE, UNKNOWN
from sweep_core.solver.knowledge import Knowledge, count_table, table_clues

PROVER_SECONDS = 5.0

_TILE = 8
_MARGINS = (4, 2, 1)
_WINDOW_BUDGET = 30_000
# An estimate must never read as a proof.
_EPSILON = 1e-9
# Of scaling every cell's odds alike, towards the mine total.
_SCALING_ROUNDS = 20


def estimate(knowledge: Knowledge) -> Floats:
    """Estimate probabilities by cell from windows, and record their proofs in `knowledge`."""
    shape, table, known = knowledge.shape, knowledge.table, knowledge.known
    p = np.full(shape.cells, knowledge.mines_left / max(knowledge.unknown, 1))
    grid = p.reshape(shape.height, shape.width)
    y, x = np.divmod(table[:, CELLS], shape.width)  # a clue's first cell says where it is
    for top, left in product(range(0, shape.height, _TILE), range(0, shape.width, _TILE)):
        distance = np.maximum.reduce([top - y, y - top - _TILE, left - x, x - left - _TILE])
        for margin in _MARGINS:
            nearby = table[distance <= margin]
            if counted := count_table(nearby, known, shape.mines, _WINDOW_BUDGET):
                tile = np.s_[top : top + _TILE, left : left + _TILE]
                grid[tile] = counted.p.reshape(grid.shape)[tile]
                break
    knowledge.learn(p)
    _check_the_total(knowledge)
    return with_proofs(p, knowledge)


def _check_the_total(knowledge: Knowledge) -> None:
    """Check the mine total, which no window can, against clues that share no cell."""
    taken: set[Cell] = set()
    mines = 0
    for clue in table_clues(knowledge.table):
        if taken.isdisjoint(clue.cells):
            taken.update(clue.cells)
            mines += clue.mines
    if not mines <= knowledge.mines_left <= mines + knowledge.unknown - len(taken):
        raise ContradictionError


def prove_with_cpsat(knowledge: Knowledge) -> None:
    """Record in `knowledge` what CP-SAT proves within `PROVER_SECONDS`."""
    from sweep_core.solver.cpsat import prove

    proof = prove(*knowledge.problem(), PROVER_SECONDS)
    knowledge.known[list(proof.safe)] = SAFE
    knowledge.known[list(proof.mines)] = MINE
    knowledge.settle()


def with_proofs(p: Floats, knowledge: Knowledge) -> Floats:
    """Adjust `p` to be 0 or 1 for the known cells only, and to add up to the mine total."""
    whole, unknown = knowledge.known.astype(np.float64), knowledge.known == UNKNOWN
    unproven = p[unknown].clip(_EPSILON, 1 - _EPSILON)
    wanted_odds = knowledge.mines_left / max(knowledge.unknown - knowledge.mines_left, 1)
    for _ in range(_SCALING_ROUNDS if knowledge.unknown else 0):
        odds = unproven / (1 - unproven) * wanted_odds * (1 - unproven).sum() / unproven.sum()
        unproven = (odds / (1 + odds)).clip(_EPSILON, 1 - _EPSILON)
    whole[unknown] = unproven
    return whole
