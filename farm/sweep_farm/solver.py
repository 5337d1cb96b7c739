"""The solver for a user's strategy: replies in; proven cells and probabilities out."""

from collections.abc import Iterable, Set
from math import inf
from typing import Any

import numpy as np

from sweep_core.game.geometry import BEGINNER, Cell, Shape
from sweep_core.solver import cpsat
from sweep_core.solver.clues import Clue, Proof
from sweep_core.solver.estimates import estimate
from sweep_core.solver.kernels.compiler import Bytes, Floats, one_process_at_a_time
from sweep_core.solver.kernels.table import MINE, SAFE, UNKNOWN
from sweep_core.solver.knowledge import Knowledge
from sweep_farm.strategies.prover import BoardProver
from sweep_farm.strategy import Reply, Table, Think


class BoardSolver:
    """What one board's replies prove, and how likely each other cell is to be a mine.

    Its methods raise `ContradictionError` if no layout fits the replies.

    Args:
        table: The strategy's `self.table`.

    Attributes:
        exact: False if the latest `probabilities` were estimates.
    """

    def __init__(self, table: Table) -> None:
        self.exact = True
        self._table = table
        self._prover = BoardProver(table)
        self._prover.note_new_clues()
        self._p: Floats | None = None

    @property
    def unknown(self) -> Set[Cell]:
        """The cells that are not yet known to be safe or mines."""
        return self._prover.unknown

    @property
    def mines(self) -> Set[Cell]:
        """The cells known to be mines, those that were hit included."""
        return self._prover.mines

    @property
    def complete(self) -> bool:
        """Whether all that the replies prove is known to have been proven."""
        prover = self._prover
        is_open = prover.is_unproved or prover.thinking or prover.too_few_s < inf
        return not (prover.unknown and is_open)

    def learn(self, replies: Iterable[Reply]) -> None:
        """Take in replies to moves and questions, and the result of `prove` if it has come.

        Args:
            replies: Those that `play` was called with, even if there are none.
        """
        prover, unknown = self._prover, len(self.unknown)
        news = [prover.read(reply) for reply in replies]
        prover.collect()
        prover.propagate()
        if any(news) or len(self.unknown) < unknown:
            self._p = None

    def take_proven(self) -> tuple[list[Cell], list[Cell]]:
        """The safe cells and the mines that have become known since the last call.

        They include those that a reply showed, such as a cell that was hit as a guess.
        """
        return self._prover.take_news()

    def probabilities(self) -> Floats:
        """Each cell's chance of being a mine, by cell. It is 0 or 1 only where that is proven."""
        if self._p is None:
            prover, shape = self._prover, self._table.shape
            known = np.full(shape.cells, SAFE, np.uint8)
            known[list(prover.unknown)], known[list(prover.mines)] = UNKNOWN, MINE
            solve = self._table.ledger.solve
            self._p, self.exact = solve("counting", _count, shape, prover.open_clues(), known)
            safe, mines = (np.flatnonzero(self._p == p).tolist() for p in (0, 1))
            prover.accept("counting", Proof(safe, mines))
            if self.exact:
                prover.is_unproved, prover.too_few_s = False, inf
        return self._p.copy()

    def prove(self, seconds: float = cpsat.DEFAULT_SECONDS) -> list[Think[Any]]:
        """The orders for a CP-SAT proof on a thread: none if one is running or nothing is new.

        `play` is called when it ends, and `learn` then takes in all that it proved.

        Args:
            seconds: How long it may take. It then ends with what it has proved so far, and
                may be tried again with more.
        """
        prover = self._prover
        can_add = prover.unknown and (prover.is_unproved or seconds > prover.too_few_s)
        return [prover.think(seconds)] if can_add and not prover.thinking else []


def _count(shape: Shape, clues: list[Clue], known: Bytes) -> tuple[Floats, bool]:
    """The probabilities, and whether they are exact. Estimates leave out "not blank" answers."""
    if counted := Knowledge.of_clues(shape, clues, known).count():
        return counted.p, True
    knowledge = Knowledge.of_clues(shape, [clue for clue in clues if clue.exact], known)
    counted = None if all(clue.exact for clue in clues) else knowledge.count()
    return counted.p if counted else estimate(knowledge), False


# A strategy is imported before the clock starts, so no board waits for the kernels or for CP-SAT.
with one_process_at_a_time():
    _count(BEGINNER, [Clue((0, 1), 1)], np.full(BEGINNER.cells, UNKNOWN, np.uint8))
cpsat.prove([Clue((0, 1), 1)])
