"""Buying what the hits do not tell: which questions to ask, and which are still worth a wait."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from math import inf

from sweep_core.game.geometry import Cell
from sweep_core.wire import Endpoint
from sweep_farm.strategies.knowledge import BLANK, MINE, VALUE, Knowledge, lattice
from sweep_farm.strategy import Reply, Request, Table

# A 503 comes half the time, so an honest server fails this often once in 10^12 questions.
_MOST_FAILURES = 40
# Past this depth every cell is asked about: a cell lies in nine blocks.
FULL_DEPTH = 9


class UnansweredError(Exception):
    """The server keeps failing a question that the board cannot do without."""


@dataclass(frozen=True)
class Appetite:
    """How freely to ask. Questions save waiting, and cost CPU on both sides."""

    blank_spacing: float = 1
    """Cells between the blank questions at the start; 0 for none."""
    value_spacing: float = 1
    """The same for value questions."""
    copies: int = 1
    """Of the quicker opening question. Each draws its own latency, and the first answer counts."""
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
        return self.depth < FULL_DEPTH


class Inquiry:
    def __init__(self, table: Table, knowledge: Knowledge, appetite: Appetite) -> None:
        self._table = table
        self._knowledge = knowledge
        self._appetite = appetite
        self._depth = appetite.depth
        self._out: dict[Endpoint, dict[Cell, None]] = {BLANK: {}, VALUE: {}, MINE: {}}
        self._first_due_s: dict[Endpoint, float] = {}
        self._failures: Counter[Request] = Counter()

    def opening(self) -> list[Request]:
        shape, appetite = self._table.shape, self._appetite
        blanks = self._ask(BLANK, lattice(shape, appetite.blank_spacing), 0)
        values = self._ask(VALUE, lattice(shape, appetite.value_spacing), 0)
        return blanks * appetite.copies + values if blanks else values * appetite.copies

    def follow_up(self, reply: Reply) -> list[Request]:
        """Note an answer; a question that failed is asked again if it still matters."""
        question, cell, answer, _ = reply
        if answer is not None or not self._knowledge.worth_asking(question, cell):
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
                if self._knowledge.worth_asking(question, cell):
                    cells[cell] = None
                    return max(self._first_due_s[question] - now_s, 0)
        return inf

    def ask_values(self, now_s: float) -> list[Request]:
        """Blocks with the fewest unknown cells come first: their answers settle most."""
        if self._appetite.ask_mines:
            return self.ask_mines(self._knowledge.unknown, now_s)
        blocks, unknown = self._knowledge.blocks, self._knowledge.unknown
        near = {cell for middle in unknown for cell in blocks[middle]}
        doubts = {cell: unknown.intersection(blocks[cell]) for cell in near}
        chosen, room = [], dict.fromkeys(unknown, int(self._depth))
        for cell in sorted(near - self._knowledge.values.keys(), key=lambda c: len(doubts[c])):
            if all(map(room.get, doubts[cell])):
                chosen.append(cell)
                for doubt in doubts[cell]:
                    room[doubt] -= 1
        self._depth = min(self._depth * 1.4, FULL_DEPTH)
        return self._ask(VALUE, chosen, now_s)

    def ask_mines(self, cells: Iterable[Cell], now_s: float) -> list[Request]:
        return self._ask(MINE, cells, now_s) * self._copies(MINE)

    def _copies(self, question: Endpoint) -> int:
        """A 503 takes as long as an answer, so copies save whole rounds of waiting."""
        if question is not MINE or self._table.latency[MINE].high_ms < 5:
            return 1
        return 2 if self._appetite.ask_mines else 4

    def _ask(self, question: Endpoint, cells: Iterable[Cell], now_s: float) -> list[Request]:
        asked = dict.fromkeys(cells)
        self._out[question].update(asked)
        self._first_due_s[question] = now_s + self._table.latency[question].low_ms / 1000
        return [Request(question, cell) for cell in asked]
