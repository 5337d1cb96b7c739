"""Runs the engines on one board's clues, and counts which of them proved what."""

from functools import partial
from math import inf

from sweep_core.solver import cpsat
from sweep_core.solver.clues import Clue, ContradictionError, Proof
from sweep_farm.strategies.clues import ClueTracker
from sweep_farm.strategies.listing import can_list, prove_by_listing
from sweep_farm.strategy import Reply, Table, Think

# A proof on the loop holds up the worker's other boards, so it is limited in time and in cells.
_QUICK_PROOF_S, _MOST_CELLS_ON_THE_LOOP = 0.01, 100


class BoardProver(ClueTracker):
    """One board's clues and proven cells. An engine runs only if there are clues it has not seen.

    Attributes:
        is_unproved: Whether clues have come since the last complete proof began.
        thinking: The proof that is running on a thread, if one is.
        too_few_s: The time limit of the last such proof if it ran out, and otherwise infinite.
    """

    def __init__(self, table: Table) -> None:
        super().__init__(table.shape)
        self.is_unproved = self._is_new_to_propagation = False
        self.thinking: Think[Proof | None] | None = None
        self.too_few_s = self._thinking_s = inf
        self._ledger, self._mines_in_all = table.ledger, table.shape.mines
        self._engines: set[str] = set()
        self._most_cells_now = _MOST_CELLS_ON_THE_LOOP

    @property
    def can_prove_now(self) -> bool:
        """Whether cells are left, and so few that `prove_now` is likely to finish."""
        return 0 < len(self.unknown) <= self._most_cells_now

    def read(self, reply: Reply) -> bool:
        """Add a reply's clues, and return whether they say anything new."""
        if is_new := self.learn(reply):
            self.note_new_clues()
        return is_new

    def note_new_clues(self) -> None:
        self.is_unproved = self._is_new_to_propagation = True

    def propagate(self, *, in_pairs: bool = True) -> None:
        if self._is_new_to_propagation:
            before = len(self.unknown)
            self._ledger.solve("propagation", self.compare if in_pairs else self.deduce)
            self._is_new_to_propagation = not in_pairs
            self._count("propagation", before)

    def probe(self) -> None:
        """Have CP-SAT probe around the clues that changed, in place of propagation."""
        while self.has_changed:
            proof = self._ledger.solve("cpsat", lambda: cpsat.probe(self.take_changed()))
            self.accept("cpsat", proof)

    def list_layouts(self) -> None:
        """Prove everything by listing the layouts, if few enough are left."""
        if can_list(len(self.unknown), self._mines_in_all - len(self.mines)):
            proof = self._ledger.solve("counting", lambda: prove_by_listing(*self._problem()))
            self.accept("counting", proof)
            self.is_unproved = False

    def prove_now(self) -> None:
        """Have CP-SAT prove everything, or as much as it can in a moment."""
        proof = self._ledger.solve("cpsat", lambda: cpsat.prove(*self._problem(), _QUICK_PROOF_S))
        self.accept("cpsat", proof)
        self.is_unproved = not proof.complete
        if self.is_unproved:
            self._most_cells_now = len(self.unknown) // 2

    def think(self, seconds: float = cpsat.DEFAULT_SECONDS) -> Think[Proof | None]:
        """The order for a complete proof on a thread, which `collect` takes in once it is done."""
        self.is_unproved, self._thinking_s = False, seconds
        self.thinking = Think(partial(self._prove, *self._problem(), seconds))
        return self.thinking

    def collect(self) -> None:
        if self.thinking and self.thinking.done:
            proof, self.thinking = self.thinking.result, None
            if proof is None:
                raise ContradictionError
            self.too_few_s = inf if proof.complete else self._thinking_s
            self.accept("cpsat", proof)

    def accept(self, engine: str, proof: Proof) -> None:
        if proof.safe or proof.mines:
            before = len(self.unknown)
            self.settle(proof.safe, mine=False)
            self.settle(proof.mines, mine=True)
            self._is_new_to_propagation = True
            self._count(engine, before)

    def _count(self, engine: str, unknown_before: int) -> None:
        if cells := unknown_before - len(self.unknown):
            self._ledger.note_proved(engine, cells)
            if engine not in self._engines:
                self._engines.add(engine)
                self._ledger.proved_boards[engine] += 1

    def _prove(self, clues: list[Clue], total: Clue, seconds: float) -> Proof | None:
        try:
            return self._ledger.solve("cpsat", cpsat.prove, clues, total, seconds)
        except ContradictionError:
            return None

    def _problem(self) -> tuple[list[Clue], Clue]:
        total = self.open_total()
        assert total
        return self.open_clues(), total
