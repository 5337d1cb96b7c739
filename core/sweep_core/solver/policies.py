"""The built-in policies, from the weakest to the strongest."""

from zlib import crc32

import numpy as np

from sweep_core.errors import InputError
from sweep_core.game.geometry import Cell, Shape
from sweep_core.game.position import COVERED, EXPLODED, Position
from sweep_core.solver.estimates import estimate, prove_with_cpsat, with_proofs
from sweep_core.solver.guessing import choose_guess
from sweep_core.solver.kernels.compiler import Floats, one_process_at_a_time
from sweep_core.solver.kernels.table import UNKNOWN
from sweep_core.solver.knowledge import Knowledge, LayoutCount
from sweep_core.solver.policy import POLICY_NAMES, Decision, Policy


class RandomPolicy(Policy):
    """Reveals any covered cell."""

    def choose(self, position: Position) -> Decision:
        covered = [cell for cell, shown in enumerate(position.cells) if COVERED <= shown < EXPLODED]
        mines = position.shape.mines - position.cells.count(EXPLODED)
        if len(covered) <= mines:
            return Decision((), tuple(covered))
        return Decision((_random_cell(covered, position),), (), mines / len(covered))


class RulesPolicy(Policy):
    """Reveals what single numbers prove, or else any cell not known to be a mine."""

    def choose(self, position: Position) -> Decision:
        knowledge = Knowledge(position)
        return _without_guessing(knowledge) or self._when_stuck(knowledge, position)

    def _when_stuck(self, knowledge: Knowledge, position: Position) -> Decision:
        cell = _random_cell(np.flatnonzero(knowledge.known == UNKNOWN).tolist(), position)
        return Decision((cell,), knowledge.proven()[1], knowledge.mines_left / knowledge.unknown)


class SafestPolicy(RulesPolicy):
    """Reveals all that can be proven, or else the cell least likely to be a mine."""

    def _when_stuck(self, knowledge: Knowledge, position: Position) -> Decision:
        if counted := knowledge.count():
            p = counted.p
        else:
            p = estimate(knowledge)
            if not _without_guessing(knowledge):
                prove_with_cpsat(knowledge)
                p = with_proofs(p, knowledge)
        if decision := _without_guessing(knowledge):
            return decision
        cell = self._guess(knowledge, counted) if counted else _safest(knowledge, p)
        return Decision((cell,), knowledge.proven()[1], float(p[cell]))

    def _guess(self, knowledge: Knowledge, counted: LayoutCount) -> Cell:
        return _safest(knowledge, counted.p)


class BestPolicy(SafestPolicy):
    """Guesses to win the game, not merely to survive the move."""

    def _guess(self, knowledge: Knowledge, counted: LayoutCount) -> Cell:
        cell = choose_guess(knowledge, counted)
        return _safest(knowledge, counted.p) if cell is None else cell


class CpsatPolicy(Policy):
    """Has CP-SAT make every proof, and leaves the guesses to another policy.

    Proofs only add to one another, so their order does not matter: it comes to the positions at
    which `guesser` alone would guess, and wins the same games. That holds even if CP-SAT runs
    out of time, since `guesser` proves what is left before it guesses.
    """

    def __init__(self, guesser: SafestPolicy) -> None:
        self._guesser = guesser

    def choose(self, position: Position) -> Decision:
        knowledge = Knowledge(position, settled=False)
        prove_with_cpsat(knowledge)
        return _without_guessing(knowledge) or self._guesser.choose(position)


def _without_guessing(knowledge: Knowledge) -> Decision | None:
    safe, mines = knowledge.proven()
    return Decision(safe, mines) if safe or not knowledge.unknown else None


def _safest(knowledge: Knowledge, p: Floats) -> Cell:
    # Rounded, so that equal risks are equal on every machine and the first of them is taken.
    return int(np.where(knowledge.known == UNKNOWN, p.round(12), 2).argmin())


def _random_cell(cells: list[Cell], position: Position) -> Cell:
    """Pick a cell with the position as the seed, so that a game plays the same on any worker."""
    return cells[crc32(position.cells) % len(cells)]


_POLICIES: dict[str, Policy] = dict(
    zip(POLICY_NAMES, (RandomPolicy(), RulesPolicy(), SafestPolicy(), BestPolicy()), strict=True)
)


def policy_named(name: str, solver: str = "auto") -> Policy:
    """Return a built-in policy, or raise `InputError`.

    Args:
        name: One of `POLICY_NAMES`, in any letter case.
        solver: With "cpsat", CP-SAT makes every proof. Only `safest` and `best` take that.
    """
    if (policy := _POLICIES.get(name.strip().lower())) is None:
        raise InputError(f"{name!r} is not a policy; use {', '.join(POLICY_NAMES)}")
    return with_solver(policy, solver, name)


def with_solver(policy: Policy, solver: str, name: str) -> Policy:
    """Return `policy` with its proofs made by `solver`, or raise `InputError` with its `name`."""
    if solver == "auto":
        return policy
    if solver != "cpsat":
        raise InputError(f"{solver!r} is not a solver; use auto or cpsat")
    if not isinstance(policy, SafestPolicy):
        raise InputError(
            f"{name} does not look for every proof, so CP-SAT has nothing to do for it; "
            "use safest or best, or drop --solver"
        )
    return CpsatPolicy(policy)


def warm_up(solver: str = "auto") -> None:
    """Compile every kernel, or load it from the cache, so that no later call has to.

    Args:
        solver: With "cpsat", also import OR-Tools and make a first proof.
    """
    shapes = Shape(3, 3, 2), Shape(9, 9, 10)  # one for the endgame, one for the look-ahead
    positions = [Position(shape, bytes([1] + [COVERED] * (shape.cells - 1))) for shape in shapes]
    with one_process_at_a_time():
        for position in positions:
            BestPolicy().choose(position)
    if solver == "cpsat":  # outside the lock, so that workers import it side by side
        policy_named("best", solver).choose(positions[-1])
