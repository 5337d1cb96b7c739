"""`perfect`: makes each move once it is proved, asks for what is missing, and never guesses."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from math import inf

from sweep_core.settings import Settings
from sweep_core.solver import cpsat
from sweep_core.solver.clues import Clue, ContradictionError, Proof
from sweep_farm.strategies.bands import band_clues
from sweep_farm.strategies.clues import CONTRADICTION, FLAG, HIT, ClueTracker
from sweep_farm.strategies.listing import can_list, prove_by_listing
from sweep_farm.strategies.queries import QueryBudget, QueryPlanner, UnansweredError
from sweep_farm.strategy import (
    Check,
    Order,
    Reply,
    Request,
    Strategy,
    StrategyFactory,
    Table,
    Think,
)

UNANSWERED = "the server kept failing a question, so a board was checked in unsolved"

# CP-SAT is called in a lull only if it is likely to finish several times over within it.
_LULL_S_PER_CELL = 0.002
_LEAST_LULL_S = 0.03
_MOST_MINE_QUESTIONS = 64


def load_perfect(settings: Settings, budget: QueryBudget, cpsat_only: bool) -> StrategyFactory:
    """Build the shape's tables and run CP-SAT once, so that the first board waits for neither."""
    ClueTracker(settings.shape)
    cpsat.prove([Clue((0, 1), 1)])
    return partial(Perfect, budget=budget, cpsat_only=cpsat_only)


class Perfect(Strategy):
    def __init__(self, table: Table, budget: QueryBudget, cpsat_only: bool = False) -> None:
        super().__init__(table)
        self._tracker = ClueTracker(table.shape)
        self._planner = QueryPlanner(table, self._tracker, budget)
        self._frugal = budget.frugal
        self._cpsat_only = cpsat_only
        self._opened = self._banded = False
        self._hits_out = 0
        self._proving: Think[Proof | None] | None = None
        # Whether clues have come that each engine has not seen.
        self._new_to_propagation = self._new_to_listing = self._new_to_cpsat = True

    def play(self, replies: Sequence[Reply], elapsed_s: float) -> list[Order]:
        orders: list[Order] = []
        try:
            self._read_replies(replies, orders)
            self._advance(elapsed_s, orders)
        except (ContradictionError, UnansweredError) as error:
            unanswered = isinstance(error, UnansweredError)
            self.table.ledger.warnings[UNANSWERED if unanswered else CONTRADICTION] += 1
            # A mine is worth many safe cells, so a flag is the better bet on what is left.
            untouched = chain(self._tracker.unknown, *self._tracker.take_news())
            return [*orders, *(Request(FLAG, cell) for cell in untouched), Check()]
        if not self._tracker.unknown:
            orders.append(Check())
        return orders

    def _read_replies(self, replies: Sequence[Reply], orders: list[Order]) -> None:
        learn = self._tracker.learn
        for reply in replies:
            if reply.endpoint is FLAG:
                continue
            if learn(reply):
                self._mark_new_clues()
            if reply.endpoint is HIT:
                self._hits_out -= 1
            else:
                orders += self._planner.follow_up(reply)
        if self._proving and self._proving.done:
            proof, self._proving = self._proving.result, None
            if proof is None:
                raise ContradictionError
            self._accept(proof)

    def _advance(self, now_s: float, orders: list[Order]) -> None:
        tracker = self._tracker
        self._move(orders)
        if not self._opened and tracker.unknown:
            self._opened = True
            # With no clue yet, only an empty or a full board has anything to prove.
            self._new_to_cpsat = self.table.shape.mines in (0, self.table.shape.cells)
            if not self._new_to_cpsat:
                orders += self._planner.opening()
        if not tracker.unknown or self._proving:
            return
        if self._cpsat_only and self._new_to_cpsat:
            orders.append(self._start_cpsat())
        elif not self._hits_out:
            self._get_unstuck(now_s, orders)

    def _move(self, orders: list[Order]) -> None:
        """Make every move that the quick engines can prove."""
        tracker, ledger = self._tracker, self.table.ledger
        if not self._cpsat_only:
            # Replies on their way often prove the same, later but at less cost in CPU.
            eager = not (self._frugal and self._hits_out)
            if self._new_to_propagation:
                ledger.solve("propagation", tracker.compare if eager else tracker.deduce)
                self._new_to_propagation = not eager
            if eager and self._new_to_listing and self._listable():
                self._accept(ledger.solve("counting", prove_by_listing, *self._problem()))
                self._new_to_listing = self._new_to_cpsat = False
        safe, mines = tracker.take_news()
        self._hits_out += len(safe)
        orders += [Request(HIT, cell) for cell in safe]
        orders += [Request(FLAG, cell) for cell in mines]

    def _get_unstuck(self, now_s: float, orders: list[Order]) -> None:
        lull_s = self._planner.lull_s(now_s)
        if lull_s < inf:
            needed_s = _LEAST_LULL_S + _LULL_S_PER_CELL * len(self._tracker.unknown)
            if self._new_to_cpsat and lull_s > needed_s and not self._frugal:
                orders.append(self._start_cpsat(lull_s / 2))
        elif questions := self._planner.ask_values(now_s):
            orders += questions
            self._get_unstuck(now_s, orders)
        elif not self._banded:
            self._add_bands()
            self._advance(now_s, orders)
        elif self._new_to_cpsat:
            orders.append(self._start_cpsat())
        else:
            # Each answer settles a whole line of cells or more, so a few are enough at a time.
            unknown = list(self._tracker.unknown)
            cells = self.table.rng.sample(unknown, min(len(unknown), _MOST_MINE_QUESTIONS))
            orders += self._planner.ask_mines(cells, now_s)

    def _add_bands(self) -> None:
        tracker = self._tracker
        values = [
            tracker.values.get(cell, len(tracker.mines.intersection(block)))
            for cell, block in enumerate(tracker.blocks)
        ]
        for clue in band_clues(self.table.shape, values):
            tracker.add(*clue)
        self._banded = self._new_to_propagation = True

    def _start_cpsat(self, seconds: float = cpsat.DEFAULT_SECONDS) -> Think[Proof | None]:
        self._new_to_cpsat = False
        self._proving = Think(partial(self._prove, *self._problem(), seconds))
        return self._proving

    def _prove(self, clues: list[Clue], total: Clue, seconds: float) -> Proof | None:
        try:
            return self.table.ledger.solve("cpsat", cpsat.prove, clues, total, seconds)
        except ContradictionError:
            return None

    def _problem(self) -> tuple[list[Clue], Clue]:
        total = self._tracker.open_total()
        assert total
        return self._tracker.open_clues(), total

    def _listable(self) -> bool:
        cells = len(self._tracker.unknown)
        return cells > 0 and can_list(cells, self.table.shape.mines - len(self._tracker.mines))

    def _accept(self, proof: Proof) -> None:
        self._tracker.settle(proof.safe, mine=False)
        self._tracker.settle(proof.mines, mine=True)

    def _mark_new_clues(self) -> None:
        self._new_to_propagation = self._new_to_listing = self._new_to_cpsat = True
