"""The totals of checked boards: the server's, and each client's by its tickets."""

from collections import OrderedDict
from dataclasses import dataclass

from sweep_core.game.contest import BoardScore
from sweep_server.contest.models import GROUP_LENGTH

MAX_GROUPS = 10_000


@dataclass(slots=True)
class Totals:
    won: float = 0.0
    lost: float = 0.0
    checked: int = 0
    perfect: int = 0

    @property
    def score(self) -> float:
        return self.won - self.lost

    def add(self, board: BoardScore) -> None:
        self.won += board.won
        self.lost += board.lost
        self.checked += 1
        self.perfect += board.perfect


class TotalsByTicket:
    """Totals for the most recently used groups. A ticket's group is its first 16 characters.

    This is a segmented LRU cache: a group moves to the second segment with its second board, so
    a client that takes a new group for every deal pushes out none that has dealt twice.
    """

    def __init__(self) -> None:
        self._new: OrderedDict[str, Totals] = OrderedDict()
        self._regular: OrderedDict[str, Totals] = OrderedDict()

    def count_deal(self, ticket: str) -> None:
        group = ticket[:GROUP_LENGTH]
        if totals := self._new.pop(group, None):
            _insert(self._regular, group, totals)
        elif not self.find(group):
            _insert(self._new, group, Totals())

    def add(self, ticket: str, board: BoardScore) -> None:
        group = ticket[:GROUP_LENGTH]
        (self.find(group) or _insert(self._new, group, Totals())).add(board)

    def find(self, group: str) -> Totals | None:
        """Look a group up, which counts as using it."""
        for segment in (self._regular, self._new):
            if totals := segment.get(group):
                segment.move_to_end(group)
                return totals
        return None


def _insert(segment: OrderedDict[str, Totals], group: str, totals: Totals) -> Totals:
    segment[group] = totals
    if len(segment) > MAX_GROUPS:
        segment.popitem(last=False)
    return totals
