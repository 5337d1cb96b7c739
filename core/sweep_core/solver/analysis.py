"""Analysing a position: every cell's chance of being a mine, or why no layout fits."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sweep_core.errors import InputError
from sweep_core.game.geometry import Cell
from sweep_core.game.position import COVERED, EXPLODED, Position
from sweep_core.solver.clues import Clue, ContradictionError
from sweep_core.solver.estimates import estimate, prove_with_cpsat, with_proofs
from sweep_core.solver.kernels.compiler import Floats
from sweep_core.solver.knowledge import BUDGET, Knowledge

_MOST_NAMED = 12
# A wrong total mostly conflicts with too many numbers to name, and narrowing those down is slow.
_TOTAL_SECONDS = 1.0


@dataclass(frozen=True, slots=True, eq=False)
class Analysis:
    """The mine probabilities and proven cells of a position.

    Attributes:
        p: Each cell's chance of being a mine. It is 0 or 1 only where that is proven.
        exact: False if the rest of `p` is an estimate.
        safe: The covered cells proven safe, flagged or not.
        mines: The covered cells proven to be mines, flagged or not.
    """

    p: Floats
    exact: bool
    safe: tuple[Cell, ...]
    mines: tuple[Cell, ...]


class ImpossiblePositionError(InputError, ContradictionError):
    """No layout of mines fits the position.

    Attributes:
        numbers: The revealed cells that conflict.
        with_total: Whether the mine total is part of the conflict.
    """

    numbers: tuple[Cell, ...] = ()
    with_total = False


def analyse(
    position: Position, solver: Literal["auto", "cpsat"] = "auto", budget: int = BUDGET
) -> Analysis:
    """Compute every cell's chance of being a mine, or raise `ImpossiblePositionError`.

    Args:
        position: The board as its player sees it. A flag counts as a covered cell.
        solver: With "cpsat", CP-SAT makes the proofs first, and counting only adds the risks.
        budget: The most states that exact counting may use. Past it, the risks are estimates.
    """
    try:
        knowledge = Knowledge(position, settled=solver != "cpsat")
        if solver == "cpsat":
            prove_with_cpsat(knowledge)
        return _exact_analysis(knowledge, budget) or _analysis_past_budget(knowledge, budget)
    except ContradictionError:
        raise _impossible_error(position) from None


def _exact_analysis(knowledge: Knowledge, budget: int) -> Analysis | None:
    counted = knowledge.count(budget)
    return counted and Analysis(counted.p, True, *knowledge.proven())


def _analysis_past_budget(knowledge: Knowledge, budget: int) -> Analysis:
    p = estimate(knowledge)
    # Each proof cuts a link between clues, and may leave parts small enough to count after all.
    if analysis := _exact_analysis(knowledge, budget):
        return analysis
    prove_with_cpsat(knowledge)
    return _exact_analysis(knowledge, budget) or Analysis(
        with_proofs(p, knowledge), False, *knowledge.proven()
    )


def _impossible_error(position: Position) -> ImpossiblePositionError:
    from sweep_core.solver.cpsat import conflict

    shape, view = position.shape, position.cells
    covered = {cell for cell, shown in enumerate(view) if COVERED <= shown < EXPLODED}
    numbers, clues = [], []
    for cell in np.flatnonzero(np.frombuffer(view, np.uint8) < COVERED).tolist():
        around = shape.neighbours[cell]
        need = view[cell] - sum(view[other] == EXPLODED for other in around)
        if need or not covered.isdisjoint(around):
            numbers.append(cell)
            clues.append(Clue(tuple(covered.intersection(around)), need))
    total = Clue(tuple(covered), shape.mines - view.count(EXPLODED))
    # The total is blamed only if the numbers agree among themselves.
    indices = conflict(clues) or conflict([*clues, total], _TOTAL_SECONDS) or range(len(clues) + 1)
    blamed = tuple(numbers[index] for index in indices if index < len(clues))
    with_total = len(clues) in indices
    error = ImpossiblePositionError(
        f"impossible position: no layout fits {_describe_conflict(position, blamed, with_total)}"
    )
    error.numbers, error.with_total = blamed, with_total
    return error


def _describe_conflict(position: Position, blamed: tuple[Cell, ...], with_total: bool) -> str:
    shape = position.shape
    total = f"the total of {shape.mines} mine{'' if shape.mines == 1 else 's'}"
    if with_total and len(blamed) > _MOST_NAMED:
        return f"its numbers and {total}, which should count flagged mines too"
    names = [f"the {position.cells[cell]} at {shape.xy(cell)}" for cell in blamed[:_MOST_NAMED]]
    if len(blamed) > _MOST_NAMED:
        names.append(f"{len(blamed) - _MOST_NAMED} more")
    *others, last = [*names, total] if with_total else names
    return f"{', '.join(others)} and {last}" if others else last
