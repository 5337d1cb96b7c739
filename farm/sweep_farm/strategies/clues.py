"""Turns the contest's replies into the solver's clues."""

from functools import lru_cache

from sweep_core.game.geometry import Cell, Shape
from sweep_core.solver.propagation import Propagator
from sweep_core.wire import Endpoint
from sweep_farm.strategy import Reply

CONTRADICTION = "the server's answers contradicted each other, so a board was checked in unsolved"

# Looking a member up on its enum costs as much as handling a small reply.
HIT, FLAG = Endpoint.HIT, Endpoint.FLAG
BLANK, VALUE, MINE = Endpoint.IS_SPACE_BLANK, Endpoint.GET_SPACE_VALUE, Endpoint.IS_SPACE_A_MINE


class ClueTracker(Propagator):
    """A propagator for one board, which takes its clues from replies."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(range(shape.cells), shape.mines)
        self.blocks = shape.blocks
        self.values: dict[Cell, int] = {}

    def learn(self, reply: Reply) -> bool:
        """Add a reply's clues, and return whether they say something new about an unknown cell."""
        endpoint, cell, answer, mine = reply
        if answer is None or endpoint is FLAG:
            return False
        news = False
        if endpoint is HIT or endpoint is MINE:
            news = cell in self.unknown
            self.settle((cell,), mine if endpoint is HIT else bool(answer))
        if endpoint is MINE or cell in self.values:
            return news
        if endpoint is BLANK:
            if not answer:
                return self.add(self.blocks[cell], 1, exact=False)
            answer = 0
        self.values[cell] = answer
        return self.add(self.blocks[cell], answer) or news

    def worth_asking(self, question: Endpoint, cell: Cell) -> bool:
        if question is MINE:
            return cell in self.unknown
        block = self.blocks[cell]
        if cell in self.values or self.unknown.isdisjoint(block):
            return False
        return question is VALUE or self.mines.isdisjoint(block)


@lru_cache(maxsize=64)
def lattice(shape: Shape, spacing: float, to_edges: bool = False) -> tuple[Cell, ...]:
    """Cells about `spacing` apart and spread evenly; none for a spacing of 0."""
    if not spacing:
        return ()

    def spread(length: int) -> list[int]:
        if to_edges and (gaps := min(round((length - 1) / spacing), length - 1)):
            return [round(index * (length - 1) / gaps) for index in range(gaps + 1)]
        count = min(max(round(length / spacing), 1), length)
        return [int((index + 0.5) * length / count) for index in range(count)]

    return tuple(shape.cell(x, y) for y in spread(shape.height) for x in spread(shape.width))
