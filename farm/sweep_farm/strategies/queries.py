"""Decides which questions `perfect` asks, and which of those in flight still matter."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from math import inf

from sweep_core.game.geometry import Cell
from sweep_core.wire import Endpoint
from sweep_farm.strategies.clues import BLANK, MINE, VALUE, ClueTracker, lattice
from sweep_farm.strategy import Reply, Request, Table

# A 503 comes half the time, so an honest server fails this often once in 10^12 questions.
_MOST_FAILURES = 40
# Past this depth every cell is asked about: a cell lies in nine blocks.
FULL_DEPTH = 9


class UnansweredError(Exception):
    """The server keeps failing a question that the board cannot do without."""


@dataclass(frozen=True)
class QueryBudget:
    """How many questions to ask. Questions save waiting, and cost CPU on both sides."""

    blank_spacing: float = 1
    """Cells between the blank questions at the start; 0 for none."""
    value_spacing: float = 1
    """The same for value questions."""
    copies: int = 1
    """Copies of the quicker opening question. Each has its own latency; the first answer counts."""
    depth: float = FULL_DEPTH
    """When stuck: how many value questions may overlap on an unknown cell. It grows each time."""
    ask_mines: bool = False
    """Ask of mines directly, where that is quicker than values, instead of as a last resort."""

    def __str__(self) -> str:
        if self.ask_mines:
            return "asks each cell whether it is a mine"
        kinds = {"blank": self.blank_spacing, "value": self.value_spacing}
        if self.blank_spacing == self.value_spacing:
            kinds = {"blank and value": self.blank_spacing}
        opening = " and ".join(
            f"{kind} questions {'on every cell' if spacing == 1 else f'{spacing:g} cells apart'}"
            for kind, spacing in kinds.items()
            if spacing
        )
        return f"opens with {opening}{', hedged with copies' if self.copies > 1 else ''}"

    @property
    def frugal(self) -> bool:
        """Whether it is one of the sparse budgets, which give up time to save CPU."""
        return (self.blank_spacing or self.value_spacing) > 1.5


class QueryPlanner:
    """Chooses one board's questions within a budget, and tracks those in flight."""

    def __init__(self, table: Table, tracker: ClueTracker, budget: QueryBudget) -> None:
        self._table = table
        self._tracker = tracker
        self._budget = budget
        self._depth = budget.depth
        self._out: dict[Endpoint, dict[Cell, None]] = {BLANK: {}, VALUE: {}, MINE: {}}
        self._first_due_s: dict[Endpoint, float] = {}
        self._failures: Counter[Request] = Counter()

    def opening(self) -> list[Request]:
        shape, budget = self._table.shape, self._budget
        blanks = self._ask(BLANK, lattice(shape, budget.blank_spacing), 0)
        values = self._ask(VALUE, lattice(shape, budget.value_spacing), 0)
        return blanks * budget.copies + values if blanks else values * budget.copies

    def follow_up(self, reply: Reply) -> list[Request]:
        """Record a reply, and return its question again if it failed and still matters."""
        question, cell, answer, _ = reply
        if answer is not None or not self._tracker.worth_asking(question, cell):
            self._out[question].pop(cell, None)
            return []
        request = Request(question, cell)
        self._failures[request] += 1
        if self._failures[request] > _MOST_FAILURES * self._copies(question):
            raise UnansweredError
        return [request]

    def lull_s(self, now_s: float) -> float:
        """The least time until an answer that matters; infinite when none is on its way."""
        for question, cells in self._out.items():
            while cells:
                cell, _ = cells.popitem()
                if self._tracker.worth_asking(question, cell):
                    cells[cell] = None
                    return max(self._first_due_s[question] - now_s, 0)
        return inf

    def ask_values(self, now_s: float) -> list[Request]:
        """Ask for values near unknown cells, blocks with the fewest first: they settle most."""
        if self._budget.ask_mines:
            return self.ask_mines(self._tracker.unknown, now_s)
        blocks, unknown = self._tracker.blocks, self._tracker.unknown
        near = {cell for middle in unknown for cell in blocks[middle]}
        unknown_in = {cell: unknown.intersection(blocks[cell]) for cell in near}
        chosen, room = [], dict.fromkeys(unknown, int(self._depth))
        for cell in sorted(near - self._tracker.values.keys(), key=lambda c: len(unknown_in[c])):
            if all(map(room.get, unknown_in[cell])):
                chosen.append(cell)
                for other in unknown_in[cell]:
                    room[other] -= 1
        self._depth = min(self._depth * 1.4, FULL_DEPTH)
        return self._ask(VALUE, chosen, now_s)

    def ask_mines(self, cells: Iterable[Cell], now_s: float) -> list[Request]:
        return self._ask(MINE, cells, now_s) * self._copies(MINE)

    def _copies(self, question: Endpoint) -> int:
        """How many copies to send. A 503 takes as long as an answer, so they save round trips."""
        if question is not MINE or self._table.latency[MINE].mean < 0.005:
            return 1
        return 2 if self._budget.ask_mines else 4

    def _ask(self, question: Endpoint, cells: Iterable[Cell], now_s: float) -> list[Request]:
        asked = dict.fromkeys(cells)
        self._out[question].update(asked)
        self._first_due_s[question] = now_s + self._table.latency[question].quantile(0.01)
        return [Request(question, cell) for cell in asked]
