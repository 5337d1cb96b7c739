"""Proofs by OR-Tools CP-SAT: slow beside the other engines, but it takes any clue at any size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ortools.sat.python import cp_model

from sweep_core.game.geometry import Cell
from sweep_core.solver.clues import Clue, ContradictionError, Proof

DEFAULT_SECONDS = 10.0
# Up to here one model of everything is quicker than a model for each part and then that one.
_FEW_CLUES = 60


class _TimedSolver:
    """A CP-SAT solver whose solves share one time limit."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.solver = cp_model.CpSolver()
        parameters = self.solver.parameters
        parameters.num_workers = 1
        # Otherwise Ctrl-C is swallowed, and the next one kills the process without clean-up.
        parameters.catch_sigint_signal = False
        # On models this plain, these cost more than the search they would save.
        parameters.cp_model_presolve = False
        parameters.symmetry_level = 0
        parameters.cp_model_probing_level = 0

    def feasible(self, model: cp_model.CpModel) -> bool | None:
        """Whether the model has a solution, or None when time has run out."""
        if self.seconds <= 0:
            return None
        self.solver.parameters.max_time_in_seconds = self.seconds
        status = self.solver.solve(model)
        self.seconds -= self.solver.wall_time
        if status == cp_model.INFEASIBLE:
            return False
        return True if status in (cp_model.OPTIMAL, cp_model.FEASIBLE) else None


def prove(
    clues: Sequence[Clue], total: Clue | None = None, seconds: float = DEFAULT_SECONDS
) -> Proof:
    """Prove every cell that the clues settle, or those found within `seconds`.

    The total is passed apart because it ties together clues that are quicker to prove separately.
    """
    timed = _TimedSolver(seconds)
    whole = [*clues, total] if total else clues
    if len(clues) <= _FEW_CLUES:
        return _backbone(whole, timed)
    proofs = [_backbone(part, timed) for part in sorted(_components(clues), key=len)]
    if total and (proof := _backbone(whole, timed)).complete:
        return proof
    return Proof(
        [cell for proof in proofs for cell in proof.safe],
        [cell for proof in proofs for cell in proof.mines],
        complete=not total and all(proof.complete for proof in proofs),
    )


def conflict(clues: Sequence[Clue], seconds: float = DEFAULT_SECONDS) -> list[int]:
    """Indices of clues that cannot all hold, a minimal set if time allows. Empty if none."""
    timed, model = _TimedSolver(seconds), cp_model.CpModel()
    _, constraints = _add_constraints(model, clues)
    switches = [model.new_bool_var("") for _ in clues]
    for constraint, switch in zip(constraints, switches, strict=True):
        constraint.only_enforce_if(switch)

    def infeasible(indices: Sequence[int]) -> bool:
        model.clear_assumptions()
        model.add_assumptions([switches[index] for index in indices])
        return timed.feasible(model) is False

    if not infeasible(range(len(clues))):
        return []
    blamed = set(timed.solver.sufficient_assumptions_for_infeasibility())
    core = [index for index, switch in enumerate(switches) if switch.index in blamed]
    for candidate in core[::-1]:
        if timed.seconds <= 0:
            break
        if infeasible(others := [index for index in core if index != candidate]):
            core = others
    return core


def _backbone(clues: Sequence[Clue], timed: _TimedSolver) -> Proof:
    """Prove the cells that are alike in every layout.

    It finds a layout, then asks for one that differs in a cell not yet seen both ways, until none.
    """
    model = cp_model.CpModel()
    groups, _ = _add_constraints(model, clues)
    if (found := timed.feasible(model)) is False:
        raise ContradictionError
    if found is None:
        return Proof([], [], complete=False)
    first = list(timed.solver.response_proto.solution)
    fixed = [(cells, count) for cells, count in groups if first[count.index] in (0, len(cells))]
    while fixed:
        model.clear_hints()  # type: ignore[no-untyped-call]
        for cells, count in fixed:
            model.add_hint(count, len(cells) - first[count.index])
        signs = [-1 if first[count.index] else 1 for _, count in fixed]
        change = cp_model.LinearExpr.weighted_sum([count for _, count in fixed], signs)
        model.add(change > -sum(first[count.index] for _, count in fixed))
        if (found := timed.feasible(model)) is None:
            return Proof([], [], complete=False)
        if not found:
            break
        other = list(timed.solver.response_proto.solution)
        fixed = [group for group in fixed if other[group[1].index] == first[group[1].index]]
    return Proof(
        [cell for cells, count in fixed if not first[count.index] for cell in cells],
        [cell for cells, count in fixed if first[count.index] for cell in cells],
    )


def _add_constraints(
    model: cp_model.CpModel, clues: Sequence[Clue]
) -> tuple[list[tuple[list[Cell], cp_model.IntVar]], list[cp_model.Constraint]]:
    """Add the clues. Cells in the same clues are interchangeable, so they share one variable."""
    alike: defaultdict[tuple[int, ...], list[Cell]] = defaultdict(list)
    for cell, indices in _clues_by_cell(clues).items():
        alike[tuple(indices)].append(cell)
    groups = [(cells, model.new_int_var(0, len(cells), "")) for cells in alike.values()]
    terms: list[list[cp_model.IntVar]] = [[] for _ in clues]
    for named_by, (_, count) in zip(alike, groups, strict=True):
        for index in named_by:
            terms[index].append(count)
    return groups, [
        model.add_linear_constraint(cp_model.LinearExpr.sum(counts), clue.mines, clue.most)
        for clue, counts in zip(clues, terms, strict=True)
    ]


def _clues_by_cell(clues: Sequence[Clue]) -> dict[Cell, list[int]]:
    indices: defaultdict[Cell, list[int]] = defaultdict(list)
    for index, clue in enumerate(clues):
        for cell in clue.cells:
            indices[cell].append(index)
    return indices


def _components(clues: Sequence[Clue]) -> Iterator[list[Clue]]:
    """Sets of clues that share no cell with one another."""
    by_cell, seen = _clues_by_cell(clues), set()
    for start in range(len(clues)):
        if start in seen:
            continue
        seen.add(start)
        part = [clues[start]]
        for clue in part:
            linked = {index for cell in clue.cells for index in by_cell.pop(cell, ())} - seen
            seen |= linked
            part += [clues[index] for index in linked]
        yield part
