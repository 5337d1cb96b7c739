"""`perfect`: makes each move once it is proved, asks for what is missing, and never guesses."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from math import inf

from sweep_core.settings import Settings
from sweep_core.solver import cpsat
from sweep_core.solver.clues import Clue, ContradictionError
from sweep_farm.strategies.bands import band_clues
from sweep_farm.strategies.clues import CONTRADICTION, FLAG, HIT, VALUE, ClueTracker
from sweep_farm.strategies.prover import BoardProver
from sweep_farm.strategies.queries import QueryBudget, QueryPlanner, UnansweredError
from sweep_farm.strategy import Check, Order, Reply, Request, Strategy, StrategyFactory, Table, Wake

UNANSWERED = "the server kept failing a question, so a board was checked in unsolved"

# With more unknown cells, a complete proof seldom finds a move before the hits in flight do.
_FEW_CELLS = 16
# A small proof takes up to a millisecond, so it must stand to save a wait of this long.
_WAIT_WORTH_A_PROOF_S = 0.01
# Replies are gathered for this share of a hit's wait between two proofs, if a timer can tell that.
_GATHERING, _TIMER_S = 0.1, 0.001
# A large proof is begun in a lull only if it is likely to finish several times over within it.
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
        self._prover = BoardProver(table)
        self._planner = QueryPlanner(table, self._prover, budget)
        self._frugal = budget.frugal
        self._cpsat_only = cpsat_only
        self._opened = self._banded = False
        self._hits_out = 0
        self._next_proof_s, self._wake_s = 0.0, -inf

    def play(self, replies: Sequence[Reply], elapsed_s: float) -> list[Order]:
        orders: list[Order] = []
        try:
            self._read_replies(replies, orders)
            self._advance(elapsed_s, orders)
        except (ContradictionError, UnansweredError) as error:
            unanswered = isinstance(error, UnansweredError)
            self.table.ledger.warnings[UNANSWERED if unanswered else CONTRADICTION] += 1
            # A mine is worth many safe cells, so a flag is the better bet on what is left.
            untouched = chain(self._prover.unknown, *self._prover.take_news())
            return [*orders, *(Request(FLAG, cell) for cell in untouched), Check()]
        if not self._prover.unknown:
            orders.append(Check())
        return orders

    def _read_replies(self, replies: Sequence[Reply], orders: list[Order]) -> None:
        read = self._prover.read
        for reply in replies:
            if reply.endpoint is FLAG:
                continue
            read(reply)
            if reply.endpoint is HIT:
                self._hits_out -= 1
            else:
                orders += self._planner.follow_up(reply)
        self._prover.collect()

    def _advance(self, now_s: float, orders: list[Order]) -> None:
        prover = self._prover
        if not self._opened:
            self._opened = True
            # With no clue yet, only an empty or a full board has anything to prove.
            if 0 < self.table.shape.mines < self.table.shape.cells:
                orders += self._planner.opening()
            else:
                prover.note_new_clues()
        if not self._cpsat_only:
            # Replies on their way often prove the same, later but at less cost in CPU.
            prover.propagate(in_pairs=not (self._frugal and self._hits_out))
        self._move(orders)
        if prover.unknown and prover.is_unproved and not self._prove(now_s, orders):
            return
        if prover.unknown and not (self._hits_out or prover.thinking):
            self._get_unstuck(now_s, orders)

    def _move(self, orders: list[Order]) -> None:
        safe, mines = self._prover.take_news()
        self._hits_out += len(safe)
        orders += [Request(HIT, cell) for cell in safe]
        orders += [Request(FLAG, cell) for cell in mines]

    def _prove(self, now_s: float, orders: list[Order]) -> bool:
        """Make the proofs that are quick enough for the loop. Returns False if they are put off."""
        prover = self._prover
        if self._cpsat_only:
            if self._is_put_off(now_s, orders):
                return False
            prover.probe()
            self._move(orders)
        if not self._can_spare_a_proof():
            if not (self._cpsat_only or (self._frugal and self._hits_out)):
                prover.list_layouts()
        elif prover.can_prove_now and (len(prover.unknown) <= _FEW_CELLS or self._is_idle(now_s)):
            if not self._cpsat_only and self._is_put_off(now_s, orders):
                return False
            prover.prove_now()
        self._move(orders)
        return True

    def _can_spare_a_proof(self) -> bool:
        """Whether the worker has the CPU for a complete proof, and it could save a longer wait."""
        saved = self.table.latency[HIT if self._hits_out else VALUE]
        return self.table.has_spare_cpu() and saved.mean >= _WAIT_WORTH_A_PROOF_S

    def _is_idle(self, now_s: float) -> bool:
        return not self._hits_out and self._planner.lull_s(now_s) >= _WAIT_WORTH_A_PROOF_S

    def _is_put_off(self, now_s: float, orders: list[Order]) -> bool:
        """Order a later turn for CP-SAT, if it has just run or there are requests to send first."""
        if not orders and now_s > self._next_proof_s - _TIMER_S:
            self._next_proof_s = now_s + _GATHERING * self.table.latency[HIT].mean
            return False
        if self._wake_s < now_s + 1e-9:  # it may have been woken a rounding error early
            self._wake_s = max(self._next_proof_s, now_s)
            orders.append(Wake(self._wake_s - now_s))
        return True

    def _get_unstuck(self, now_s: float, orders: list[Order]) -> None:
        prover, lull_s = self._prover, self._planner.lull_s(now_s)
        if lull_s < inf:
            needed_s = _LEAST_LULL_S + _LULL_S_PER_CELL * len(prover.unknown)
            if prover.is_unproved and lull_s > needed_s and self.table.has_spare_cpu():
                orders.append(prover.think(lull_s / 2))
        elif questions := self._planner.ask_values(now_s):
            orders += questions
            self._get_unstuck(now_s, orders)
        elif not self._banded:
            self._add_bands()
            self._advance(now_s, orders)
        elif prover.is_unproved:
            orders.append(prover.think())
        else:
            # Each answer settles a whole line of cells or more, so a few are enough at a time.
            unknown = list(prover.unknown)
            cells = self.table.rng.sample(unknown, min(len(unknown), _MOST_MINE_QUESTIONS))
            orders += self._planner.ask_mines(cells, now_s)

    def _add_bands(self) -> None:
        prover = self._prover
        values = [
            prover.values.get(cell, len(prover.mines.intersection(block)))
            for cell, block in enumerate(prover.blocks)
        ]
        for clue in band_clues(self.table.shape, values):
            prover.add(*clue)
        self._banded = True
        prover.note_new_clues()
