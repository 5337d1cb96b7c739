"""Every cell's chance of being a mine."""

from dataclasses import dataclass

from sweep_core.game.geometry import Cell
from sweep_core.game.position import Position
from sweep_core.solver.counting import BUDGET, count_table
from sweep_core.solver.estimates import estimate, prove_the_rest, with_proofs
from sweep_core.solver.kernels.compiler import Floats
from sweep_core.solver.knowledge import Knowledge


@dataclass(frozen=True, slots=True, eq=False)
class Analysis:
    """`p` is by cell, and is 0 or 1 only where that is proven. Unless `exact`, the rest of it are
    estimates. `safe` and `mines` are the covered cells that are proven, flagged or not."""

    p: Floats
    exact: bool
    safe: tuple[Cell, ...]
    mines: tuple[Cell, ...]


def analyse(position: Position, budget: int = BUDGET) -> Analysis:
    knowledge, mines = Knowledge(position), position.shape.mines
    if counted := count_table(knowledge.table, knowledge.known, mines, budget):
        knowledge.learn(counted.p)
        return Analysis(counted.p, True, *knowledge.proven())
    p = estimate(knowledge)
    prove_the_rest(knowledge)
    return Analysis(with_proofs(p, knowledge), False, *knowledge.proven())
