"""Proofs by OR-Tools CP-SAT, which takes any clue at any size.

`probe` is one solve without search, and finds nearly all that can be proven. `prove` then searches
for layouts, as witnesses that the other cells can be either way.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ortools.sat.python import cp_model

from sweep_core.game.geometry import Cell
from sweep_core.solver.clues import Clue, ContradictionError, Proof

DEFAULT_SECONDS = 10.0
# Up to here, one model of all the clues is quicker than several smaller ones.
_FEW_CLUES = 60
# Up to here, probing first would save fewer solves than it costs.
_FEW_CELLS = 24
# Past this, a search needs the linear relaxation: clauses alone are slow to add up many mines.
_FEW_BOXES = 40

# Parsing stops at a name that OR-Tools has dropped, so those that only save time come last.
_PARAMETERS = """
    num_workers: 1
    # Otherwise Ctrl-C is swallowed, and the next one kills the process without clean-up.
    catch_sigint_signal: false
    # A tightened domain is a proof only if no layout was dropped along the way.
    keep_all_feasible_solutions_in_presolve: true
    # On models this plain, the rest cost more than the search that they would save.
    cp_model_presolve: false
    symmetry_level: 0
    linearization_level: 0
    use_sat_inprocessing: false
    use_implied_bounds: false
    auto_detect_greater_than_at_least_one_of: false
    transitive_precedences_work_limit: 0
"""
_PROBING = """
    cp_model_probing_level: 2
    stop_after_root_propagation: true
    fill_tightened_domains_in_response: true
"""
_SEARCHING = "cp_model_probing_level: 0"


@dataclass(slots=True)
class _TimeLimit:
    """The seconds that are left to several solves."""

    seconds: float


def probe(clues: Sequence[Clue], seconds: float = DEFAULT_SECONDS) -> Proof:
    """Prove the cells that CP-SAT fixes by propagating, and by trying each one both ways."""
    return _probe(clues, _TimeLimit(seconds)) if clues else Proof([], [], complete=False)


def _probe(clues: Sequence[Clue], limit: _TimeLimit) -> Proof:
    model, solver = _Model(clues, limit), _tools.prober
    if model.solve(solver) is False:
        raise ContradictionError
    safe: list[Cell] = []
    mines: list[Cell] = []
    variables = solver.response_proto.tightened_variables
    for index in range(len(variables)):
        cells, domain = model.boxes[index], variables[index].domain
        if (fewest := domain[0]) == len(cells):
            mines += cells
        elif not fewest and not domain[len(domain) - 1]:
            safe += cells
    return Proof(safe, mines, complete=False)


def prove(
    clues: Sequence[Clue], total: Clue | None = None, seconds: float = DEFAULT_SECONDS
) -> Proof:
    """Prove every cell that the clues settle, or those found in `seconds` of CP-SAT's time.

    The total is passed apart because it ties together clues that are quicker to prove separately.
    """
    limit, totals = _TimeLimit(seconds), [total] if total else []
    if total and len(total.cells) <= _FEW_CELLS:
        return _Search([*clues, total], limit).proof
    proof = _probe([*clues, *totals] if len(clues) <= _FEW_CLUES else clues, limit)
    if limit.seconds <= 0:
        return proof
    clues, totals = _left_after(proof, clues), _left_after(proof, totals)
    if len(clues) > _FEW_CLUES:
        searches = [_Search(part, limit) for part in _parts(clues) if limit.seconds > 0]
        proof = _joined(proof, [search.proof for search in searches])
        if limit.seconds <= 0:
            return proof._replace(complete=False)
        if not (totals and proof.complete) or _is_slack(totals[0], searches):
            return proof
        clues, totals = _left_after(proof, clues), _left_after(proof, totals)
    return _joined(proof, [_Search([*clues, *totals], limit).proof])


def conflict(clues: Sequence[Clue], seconds: float = DEFAULT_SECONDS) -> list[int]:
    """Indices of clues that cannot all hold, a minimal set if time allows. Empty if none."""
    model = _Model(clues, _TimeLimit(seconds))
    proto, solver, first_switch = model.proto, model.searcher(), len(model.boxes)
    for index in range(len(clues)):
        proto.variables.add().domain.extend((0, 1))
        proto.constraints[index].enforcement_literal.append(first_switch + index)

    def infeasible(indices: Iterable[int]) -> bool:
        proto.assumptions.clear()
        proto.assumptions.extend([first_switch + index for index in indices])
        return model.solve(solver) is False

    if not infeasible(range(len(clues))):
        return []
    core = sorted(each - first_switch for each in solver.sufficient_assumptions_for_infeasibility())
    for candidate in core[::-1]:
        if model.limit.seconds <= 0:
            break
        if infeasible(others := [index for index in core if index != candidate]):
            core = others
    return core


class _Tools(threading.local):
    """A thread's model and solvers. Making them anew would take longer than a small proof."""

    def __init__(self) -> None:
        self.model = cp_model.CpModel()
        self.prober, self.searcher = cp_model.CpSolver(), cp_model.CpSolver()
        self.prober.parameters.parse_text_format(_PROBING + _PARAMETERS)
        self.searcher.parameters.parse_text_format(_SEARCHING + _PARAMETERS)


_tools = _Tools()


class _Model:
    """Clues as a CP-SAT model, which replaces the thread's last one.

    Cells in exactly the same clues are interchangeable. They form a box, with one variable for its
    mines. The model is written as text, since one parse is quicker than a call for each constraint.
    """

    def __init__(self, clues: Sequence[Clue], limit: _TimeLimit) -> None:
        boxes: defaultdict[tuple[int, ...], list[Cell]] = defaultdict(list)
        for cell, indices in _clues_by_cell(clues).items():
            boxes[tuple(indices)].append(cell)
        terms: list[list[int]] = [[] for _ in clues]
        for box, named_by in enumerate(boxes):
            for index in named_by:
                terms[index].append(box)
        self.boxes, self.limit, self.proto = list(boxes.values()), limit, _tools.model.proto
        text = [f"variables{{domain:[0,{len(cells)}]}}" for cells in self.boxes]
        text += [
            _linear(summed, [1] * len(summed), clue.mines, max(clue.most, clue.mines))
            for clue, summed in zip(clues, terms, strict=True)
        ]
        self.proto.parse_text_format("".join(text))

    def searcher(self) -> cp_model.CpSolver:
        """The thread's solver for a search, set up for a model of this size."""
        _tools.searcher.parameters.linearization_level = int(len(self.boxes) > _FEW_BOXES)
        return _tools.searcher

    def solve(self, solver: cp_model.CpSolver) -> bool | None:
        """Whether the model has a solution; None if the solver stopped before it knew."""
        solver.parameters.max_time_in_seconds = max(self.limit.seconds, 0)
        status = solver.solve(_tools.model)
        self.limit.seconds -= solver.wall_time
        if status == cp_model.MODEL_INVALID:
            raise ValueError(f"CP-SAT refused the model: {solver.solution_info()}")
        return None if status == cp_model.UNKNOWN else status != cp_model.INFEASIBLE


class _Search:
    """Finds the cells that are alike in every layout.

    It takes one layout, then asks for one that differs in a box not yet seen both ways, trying to
    change them all, until there is none.

    Attributes:
        cells: How many the clues mention.
        mine_counts: Of each layout that it found.
    """

    def __init__(self, clues: Sequence[Clue], limit: _TimeLimit) -> None:
        self._model = _Model(clues, limit)
        self._sizes = list(map(len, self._model.boxes))
        self.cells, self.mine_counts = sum(self._sizes), list[int]()
        self.proof = self._run()

    def _run(self) -> Proof:
        model, sizes, solver = self._model, self._sizes, self._model.searcher()
        empty = full = list(range(len(sizes)))
        while found := model.solve(solver):
            solution = solver.response_proto.solution
            counts = [solution[box] for box in range(len(sizes))]
            self.mine_counts.append(sum(counts))
            empty = [box for box in empty if not counts[box]]
            full = [box for box in full if counts[box] == sizes[box]]
            if not (empty or full):
                break
            self._require_a_change(empty, full)
        if found is None:
            return Proof([], [], complete=False)
        if not self.mine_counts:
            raise ContradictionError
        safe, mines = ([c for box in each for c in model.boxes[box]] for each in (empty, full))
        return Proof(safe, mines)

    def _require_a_change(self, empty: list[int], full: list[int]) -> None:
        boxes, held = empty + full, sum([self._sizes[box] for box in full])
        signs, hints = [1] * len(empty) + [-1] * len(full), [1] * len(empty) + [0] * len(full)
        self._model.proto.clear_solution_hint()
        self._model.proto.merge_text_format(
            _linear(boxes, signs, 1 - held, self.cells)
            + f"solution_hint{{vars:{boxes} values:{hints}}}"
        )


def _linear(variables: list[int], factors: list[int], least: int, most: int) -> str:
    return f"constraints{{linear{{vars:{variables} coeffs:{factors} domain:[{least},{most}]}}}}"


def _is_slack(total: Clue, searches: Sequence[_Search]) -> bool:
    """Whether the cells in no clue can make up the total for every layout found, and still vary."""
    interior = len(total.cells) - sum(search.cells for search in searches)
    fewest, most = (sum(end(each.mine_counts) for each in searches) for end in (min, max))
    return most < total.mines < fewest + interior


def _joined(first: Proof, others: Sequence[Proof]) -> Proof:
    return Proof(
        [cell for proof in (first, *others) for cell in proof.safe],
        [cell for proof in (first, *others) for cell in proof.mines],
        all(proof.complete for proof in others),
    )


def _left_after(proof: Proof, clues: Iterable[Clue]) -> list[Clue]:
    """What the clues still say once the proven cells are taken out of them."""
    mines, left = set(proof.mines), dict[Clue, None]()
    proven = mines.union(proof.safe)
    for clue in clues:
        if not proven.isdisjoint(clue.cells):
            cells = tuple([cell for cell in clue.cells if cell not in proven])
            clue = Clue(cells, clue.mines - len(mines.intersection(clue.cells)), clue.exact)
        if clue.mines > 0 or (clue.exact and (clue.cells or clue.mines)):
            left[clue] = None
    return list(left)


def _clues_by_cell(clues: Sequence[Clue]) -> dict[Cell, list[int]]:
    indices: defaultdict[Cell, list[int]] = defaultdict(list)
    for index, clue in enumerate(clues):
        for cell in clue.cells:
            indices[cell].append(index)
    return indices


def _parts(clues: Sequence[Clue]) -> Iterator[list[Clue]]:
    """Sets of clues that share no cell. The hardest come last, and small ones are put together."""
    part: list[Clue] = []
    for component in sorted(_components(clues), key=len):
        if part and len(part) + len(component) > _FEW_CLUES:
            yield part
            part = []
        part += component
    yield part


def _components(clues: Sequence[Clue]) -> Iterator[list[Clue]]:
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
