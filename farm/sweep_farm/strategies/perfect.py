"""`perfect`: moves the moment a clue proves something, buys what is missing, and never guesses."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from math import inf

from sweep_core.settings import Settings
from sweep_core.solver import cpsat
from sweep_core.solver.clues import Clue, ContradictionError, Proof
from sweep_farm.strategies.bands import band_clues
from sweep_farm.strategies.inquiry import Appetite, Inquiry, UnansweredError
from sweep_farm.strategies.knowledge import CONTRADICTION, FLAG, HIT, Knowledge
from sweep_farm.strategies.listing import can_list, prove_by_listing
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


def load_perfect(settings: Settings, appetite: Appetite, cpsat_only: bool) -> StrategyFactory:
    """Builds the shape's tables and runs CP-SAT once, so that the first board waits for neither."""
    Knowledge(settings.shape)
    cpsat.prove([Clue((0, 1), 1)])
    return partial(Perfect, appetite=appetite, cpsat_only=cpsat_only)


class Perfect(Strategy):
    def __init__(self, table: Table, appetite: Appetite, cpsat_only: bool = False) -> None:
        super().__init__(table)
        self._knowledge = Knowledge(table.shape)
        self._inquiry = Inquiry(table, self._knowledge, appetite)
        self._frugal = appetite.frugal
        self._cpsat_only = cpsat_only
        self._opened = self._banded = False
        self._hits_out = 0
        self._thought: Think[Proof | None] | None = None
        # Whether clues have come that each engine has not seen.
        self._new_to_propagation = self._new_to_listing = self._new_to_cpsat = True

    def play(self, replies: Sequence[Reply], elapsed_s: float) -> list[Order]:
        orders: list[Order] = []
        try:
            self._listen(replies, orders)
            self._advance(elapsed_s, orders)
        except (ContradictionError, UnansweredError) as error:
            unanswered = isinstance(error, UnansweredError)
            self.table.ledger.warnings[UNANSWERED if unanswered else CONTRADICTION] += 1
            # A mine is worth many safe cells, so a flag is the better bet on what is left.
            untouched = chain(self._knowledge.unknown, *self._knowledge.take_news())
            return [*orders, *(Request(FLAG, cell) for cell in untouched), Check()]
        if not self._knowledge.unknown:
            orders.append(Check())
        return orders

    def _listen(self, replies: Sequence[Reply], orders: list[Order]) -> None:
        learn = self._knowledge.learn
        for reply in replies:
            if reply.endpoint is FLAG:
                continue
            if learn(reply):
                self._note_news()
            if reply.endpoint is HIT:
                self._hits_out -= 1
            else:
                orders += self._inquiry.follow_up(reply)
        if self._thought and self._thought.done:
            proof, self._thought = self._thought.result, None
            if proof is None:
                raise ContradictionError
            self._accept(proof)

    def _advance(self, now_s: float, orders: list[Order]) -> None:
        knowledge = self._knowledge
        self._move(orders)
        if not self._opened and knowledge.unknown:
            self._opened = True
            # With no clue yet, only an empty or a full board has anything to prove.
            self._new_to_cpsat = self.table.shape.mines in (0, self.table.shape.cells)
            if not self._new_to_cpsat:
                orders += self._inquiry.opening()
        if not knowledge.unknown or self._thought:
            return
        if self._cpsat_only and self._new_to_cpsat:
            orders.append(self._think())
        elif not self._hits_out:
            self._get_unstuck(now_s, orders)

    def _move(self, orders: list[Order]) -> None:
        """Make every move that the quick engines can prove."""
        knowledge, ledger = self._knowledge, self.table.ledger
        if not self._cpsat_only:
            # Replies on their way often prove the same, later but at less cost in CPU.
            eager = not (self._frugal and self._hits_out)
            if self._new_to_propagation:
                ledger.solve("propagation", knowledge.compare if eager else knowledge.deduce)
                self._new_to_propagation = not eager
            if eager and self._new_to_listing and self._listable():
                self._accept(ledger.solve("counting", prove_by_listing, *self._problem()))
                self._new_to_listing = self._new_to_cpsat = False
        safe, mines = knowledge.take_news()
        self._hits_out += len(safe)
        orders += [Request(HIT, cell) for cell in safe]
        orders += [Request(FLAG, cell) for cell in mines]

    def _get_unstuck(self, now_s: float, orders: list[Order]) -> None:
        lull_s = self._inquiry.lull_s(now_s)
        if lull_s < inf:
            needed_s = _LEAST_LULL_S + _LULL_S_PER_CELL * len(self._knowledge.unknown)
            if self._new_to_cpsat and lull_s > needed_s and not self._frugal:
                orders.append(self._think(lull_s / 2))
        elif questions := self._inquiry.ask_values(now_s):
            orders += questions
            self._get_unstuck(now_s, orders)
        elif not self._banded:
            self._add_bands()
            self._advance(now_s, orders)
        elif self._new_to_cpsat:
            orders.append(self._think())
        else:
            # Each answer settles a whole line of cells or more, so a few are enough at a time.
            unknown = list(self._knowledge.unknown)
            cells = self.table.rng.sample(unknown, min(len(unknown), _MOST_MINE_QUESTIONS))
            orders += self._inquiry.ask_mines(cells, now_s)

    def _add_bands(self) -> None:
        knowledge = self._knowledge
        values = [
            knowledge.values.get(cell, len(knowledge.mines.intersection(block)))
            for cell, block in enumerate(knowledge.blocks)
        ]
        for clue in band_clues(self.table.shape, values):
            knowledge.add(*clue)
        self._banded = self._new_to_propagation = True

    def _think(self, seconds: float = cpsat.DEFAULT_SECONDS) -> Think[Proof | None]:
        self._new_to_cpsat = False
        self._thought = Think(partial(self._prove, *self._problem(), seconds))
        return self._thought

    def _prove(self, clues: list[Clue], total: Clue, seconds: float) -> Proof | None:
        try:
            return self.table.ledger.solve("cpsat", cpsat.prove, clues, total, seconds)
        except ContradictionError:
            return None

    def _problem(self) -> tuple[list[Clue], Clue]:
        total = self._knowledge.open_total()
        assert total
        return self._knowledge.open_clues(), total

    def _listable(self) -> bool:
        cells = len(self._knowledge.unknown)
        return cells > 0 and can_list(cells, self.table.shape.mines - len(self._knowledge.mines))

    def _accept(self, proof: Proof) -> None:
        self._knowledge.settle(proof.safe, mine=False)
        self._knowledge.settle(proof.mines, mine=True)

    def _note_news(self) -> None:
        self._new_to_propagation = self._new_to_listing = self._new_to_cpsat = True
