"""Constraint propagation over single clues and pairs. A clue costs only the cells it touches."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from sweep_core.game.geometry import Cell
from sweep_core.solver.clues import Clue, ContradictionError


@dataclass(slots=True, eq=False)
class _OpenClue:
    """What is left of a clue: its unsettled cells, and the mines still to be found among them."""

    cells: set[Cell]
    mines: int
    exact: bool

    def as_clue(self) -> Clue:
        return Clue(tuple(sorted(self.cells)), self.mines, self.exact)


class Propagator:
    """Proves cells safe or mines, incrementally.

    `add` and `settle` record facts; `deduce` and `compare` work out what follows. Any of them may
    raise `ContradictionError`, after which the state means nothing.

    Args:
        cells: The board's cells, all unknown at first.
        mines: How many mines they hold in all, if that is known.
    """

    def __init__(self, cells: Iterable[Cell], mines: int | None = None) -> None:
        self.unknown = set(cells)
        self.mines: set[Cell] = set()
        self._total = mines
        self._clues_at: defaultdict[Cell, list[_OpenClue]] = defaultdict(list)
        self._to_deduce: list[_OpenClue] = []
        self._to_compare: dict[_OpenClue, None] = {}
        self._new_safe: list[Cell] = []
        self._new_mines: list[Cell] = []

    def add(self, cells: Collection[Cell], mines: int, exact: bool = True) -> bool:
        """Add a clue, and return whether it says anything about an unknown cell.

        Args:
            cells: The cells that the clue covers, settled ones included.
            mines: How many mines they hold.
            exact: If false, they hold at least that many.
        """
        unknown = self.unknown.intersection(cells)
        if self.mines:
            mines -= len(self.mines.intersection(cells))
        if mines > len(unknown) or (exact and mines < 0):
            raise ContradictionError
        if not unknown or (mines <= 0 and not exact):
            return False
        clue, clues_at = _OpenClue(unknown, mines, exact), self._clues_at
        for cell in unknown:
            clues_at[cell].append(clue)
        self._to_deduce.append(clue)
        return True

    def settle(self, cells: Iterable[Cell], mine: bool) -> None:
        """Record cells as known.

        Args:
            cells: The cells, which may be known already.
            mine: True if they are all mines, false if they are all safe.
        """
        unknown, changed = self.unknown, self._to_deduce
        settled = self._new_mines if mine else self._new_safe
        for cell in cells:
            if cell not in unknown:
                if (cell in self.mines) != mine:
                    raise ContradictionError
                continue
            unknown.remove(cell)
            settled.append(cell)
            if mine:
                self.mines.add(cell)
            for clue in self._clues_at.pop(cell, ()):
                clue.cells.remove(cell)
                clue.mines -= mine
                changed.append(clue)

    def deduce(self) -> None:
        """Settle all that follows from single clues, the mine total among them."""
        queue = self._to_deduce
        while True:
            while queue:
                clue = queue.pop()
                cells, mines = clue.cells, clue.mines
                if 0 < mines < len(cells):
                    self._to_compare[clue] = None
                elif mines > len(cells) or (mines < 0 and clue.exact):
                    raise ContradictionError
                elif cells and (mines > 0 or clue.exact):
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
        """Settle all that follows from single clues and from pairs of them."""
        self.deduce()
        while self._to_compare:
            clue, _ = self._to_compare.popitem()
            if 0 < clue.mines < len(clue.cells) and self._compare_with_neighbours(clue):
                self._to_compare[clue] = None
                self.deduce()

    def take_news(self) -> tuple[list[Cell], list[Cell]]:
        """The safe cells and the mines settled since the last call."""
        settled = self._new_safe, self._new_mines
        self._new_safe, self._new_mines = [], []
        return settled

    def open_clues(self) -> list[Clue]:
        """What the clues still say of the unknown cells, the total apart."""
        remaining = {clue: None for at_cell in self._clues_at.values() for clue in at_cell}
        return _distinct(remaining)

    @property
    def has_changed(self) -> bool:
        """Whether a clue has come or changed since the last `deduce` or `take_changed`."""
        return bool(self._to_deduce)

    def take_changed(self) -> list[Clue]:
        """The clues that have changed, with their neighbours, for another engine to deduce from.

        What they prove holds on the whole board, since fewer clues only allow more layouts.
        """
        clues_at, changed = self._clues_at, dict.fromkeys(self._to_deduce)
        self._to_deduce.clear()
        cells = {cell for clue in changed if clue.exact or clue.mines > 0 for cell in clue.cells}
        window = changed | {clue: None for cell in cells for clue in clues_at[cell]}
        # One cell that no exact clue mentions could meet an "at least" by itself.
        counted = {cell for clue in window if clue.exact for cell in clue.cells}
        return _distinct(
            clue
            for clue in window
            if clue.exact or clue.mines >= len(clue.cells) or counted.issuperset(clue.cells)
        )

    def open_total(self) -> Clue | None:
        """The mine total as a clue over the unknown cells, or None if it was not given."""
        if self._total is None:
            return None
        return Clue(tuple(self.unknown), self._total - len(self.mines))

    def _compare_with_neighbours(self, clue: _OpenClue) -> bool:
        clues_at = self._clues_at
        for other in {other: None for cell in clue.cells for other in clues_at[cell]}:
            if other is not clue and (
                (other.exact and self._compare_pair(clue, other))
                or (clue.exact and self._compare_pair(other, clue))
            ):
                return True
        return False

    def _compare_pair(self, clue: _OpenClue, exact: _OpenClue) -> bool:
        """Settle the unshared cells, if `clue` needs all its own and all the mines of `exact`."""
        spare = clue.mines - exact.mines
        if spare < 0 or spare < len(own := clue.cells - exact.cells):
            return False
        if spare > len(own):
            raise ContradictionError
        beyond = exact.cells - clue.cells
        self.settle(own, True)
        self.settle(beyond, False)
        return bool(own or beyond)


def _distinct(clues: Iterable[_OpenClue]) -> list[Clue]:
    """The clues that still say something, each once."""
    telling = (c for c in clues if c.mines > 0 or (c.exact and (c.cells or c.mines)))
    return list(dict.fromkeys(map(_OpenClue.as_clue, telling)))
