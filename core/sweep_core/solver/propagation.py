"""What one clue, or two that overlap, prove. Each clue costs only the cells it touches."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from sweep_core.game.geometry import Cell
from sweep_core.solver.clues import Clue, ContradictionError


class _Rest:
    """What is left of a clue: its unsettled cells, and the mines still to be found among them."""

    __slots__ = ("cells", "exact", "mines")

    def __init__(self, cells: set[Cell], mines: int, exact: bool) -> None:
        self.cells = cells
        self.mines = mines
        self.exact = exact


class Propagator:
    """Tell it clues with `add` and `settle`; `deduce` and `compare` work out what follows.

    Any of them may raise `ContradictionError`, after which its state means nothing.
    """

    def __init__(self, cells: Iterable[Cell], mines: int | None = None) -> None:
        self.unknown = set(cells)
        self.mines: set[Cell] = set()
        self._total = mines
        self._rests_at: defaultdict[Cell, list[_Rest]] = defaultdict(list)
        self._to_deduce: list[_Rest] = []
        self._to_compare: dict[_Rest, None] = {}
        self._new_safe: list[Cell] = []
        self._new_mines: list[Cell] = []

    def add(self, cells: Collection[Cell], mines: int, exact: bool = True) -> bool:
        """Take in a `Clue`'s fields. Returns whether it says anything of an unknown cell."""
        unknown = self.unknown.intersection(cells)
        if self.mines:
            mines -= len(self.mines.intersection(cells))
        if mines > len(unknown) or (exact and mines < 0):
            raise ContradictionError
        if not unknown or (mines <= 0 and not exact):
            return False
        rest, rests_at = _Rest(unknown, mines, exact), self._rests_at
        for cell in unknown:
            rests_at[cell].append(rest)
        self._to_deduce.append(rest)
        return True

    def settle(self, cells: Iterable[Cell], mine: bool) -> None:
        """Take in that `cells` are all mines, or all safe."""
        unknown, changed = self.unknown, self._to_deduce
        news = self._new_mines if mine else self._new_safe
        for cell in cells:
            if cell not in unknown:
                if (cell in self.mines) != mine:
                    raise ContradictionError
                continue
            unknown.remove(cell)
            news.append(cell)
            if mine:
                self.mines.add(cell)
            for rest in self._rests_at.pop(cell, ()):
                rest.cells.remove(cell)
                rest.mines -= mine
                changed.append(rest)

    def deduce(self) -> None:
        """Settle all that follows from single clues, the mine total among them."""
        queue = self._to_deduce
        while True:
            while queue:
                rest = queue.pop()
                cells, mines = rest.cells, rest.mines
                if 0 < mines < len(cells):
                    self._to_compare[rest] = None
                elif mines > len(cells) or (mines < 0 and rest.exact):
                    raise ContradictionError
                elif cells and (mines > 0 or rest.exact):
                    self.settle(tuple(cells), mines > 0)
            if self._total is None:
                return
            left = self._total - len(self.mines)
            if 0 < left < len(self.unknown):
                return
            if not 0 <= left <= len(self.unknown):
                raise ContradictionError
            if not self.unknown:
                return
            self.settle(tuple(self.unknown), left > 0)

    def compare(self) -> None:
        """As `deduce`, and then all that follows from pairs of clues."""
        self.deduce()
        while self._to_compare:
            rest, _ = self._to_compare.popitem()
            if 0 < rest.mines < len(rest.cells) and self._compare_with_neighbours(rest):
                self._to_compare[rest] = None
                self.deduce()

    def take_news(self) -> tuple[list[Cell], list[Cell]]:
        """The safe cells and the mines settled since the last call."""
        news = self._new_safe, self._new_mines
        self._new_safe, self._new_mines = [], []
        return news

    def open_clues(self) -> list[Clue]:
        """What the clues still say of the unknown cells, the total apart."""
        rests = {rest: None for rests in self._rests_at.values() for rest in rests}
        clues = (Clue(tuple(sorted(rest.cells)), rest.mines, rest.exact) for rest in rests)
        return [clue for clue in dict.fromkeys(clues) if clue.exact or clue.mines > 0]

    def open_total(self) -> Clue | None:
        if self._total is None:
            return None
        return Clue(tuple(self.unknown), self._total - len(self.mines))

    def _compare_with_neighbours(self, rest: _Rest) -> bool:
        rests_at = self._rests_at
        for other in {other: None for cell in rest.cells for other in rests_at[cell]}:
            if other is not rest and (
                (other.exact and self._squeeze(rest, other))
                or (rest.exact and self._squeeze(other, rest))
            ):
                return True
        return False

    def _squeeze(self, needy: _Rest, exact: _Rest) -> bool:
        """If `needy` takes all the mines of `exact` and all its own cells too, both are settled."""
        spare = needy.mines - exact.mines
        if spare < 0 or spare < len(own := needy.cells - exact.cells):
            return False
        if spare > len(own):
            raise ContradictionError
        beyond = exact.cells - needy.cells
        self.settle(own, True)
        self.settle(beyond, False)
        return bool(own or beyond)
