"""The outstanding boards, their cap, and the eviction of idle ones."""

from collections.abc import Callable
from heapq import heapify, heappop, heappush
from random import Random, SystemRandom
from uuid import uuid4

from sweep_core.game.contest import ContestBoard
from sweep_core.game.layout import Layout
from sweep_core.settings import Settings
from sweep_core.wire import RefusalReason

# At three bytes a space, this keeps a high cap on large boards from exhausting memory.
MAX_OUTSTANDING_SPACES = 500_000_000


class RefusalError(Exception):
    """The rules do not allow this request; the message says why."""


class OpenBoard(ContestBoard):
    """A board in play, with when its deal, last move and last request (`idle_from`) are due."""

    __slots__ = ("deal_due", "idle_from", "moves_due", "ticket")

    def __init__(self, layout: Layout, deal_due: float, ticket: str) -> None:
        super().__init__(layout)
        self.deal_due = self.idle_from = deal_due
        self.moves_due = 0.0
        self.ticket = ticket


class Boards:
    def __init__(self, settings: Settings, on_new_ticket: Callable[[str], None]) -> None:
        self._on_new_ticket = on_new_ticket
        self._rng = SystemRandom() if settings.seed is None else Random(settings.seed)
        self._open: dict[str, OpenBoard] = {}
        self._id_by_ticket: dict[str, str] = {}
        self._closing = 0
        # A heap whose entries may be stale, so that a move need not touch it.
        self._by_idleness: list[tuple[float, str]] = []
        self.dropped = 0
        self.apply(settings)

    def apply(self, settings: Settings) -> None:
        """Take a new cap and idle timeout. Boards over a lowered cap stay open."""
        self._settings = settings
        self.cap = min(settings.max_boards, MAX_OUTSTANDING_SPACES // settings.shape.cells)

    @property
    def outstanding(self) -> int:
        return len(self._open) + self._closing

    def deal(self, now: float, due: float, ticket: str) -> tuple[str, float]:
        """Deal a board, or find the open one with this ticket. Return its id and when it is due.

        A repeat is never answered before the first deal, or copies could draw a shorter wait.
        """
        if board_id := self._id_by_ticket.get(ticket):
            board = self._open[board_id]
            board.idle_from = max(board.idle_from, due)
            return board_id, max(due, board.deal_due)
        while self.outstanding >= self.cap:
            if not self._drop_an_idle_board(now):
                is_by_setting = self.cap == self._settings.max_boards
                limit = "APP__MAX_BOARDS is" if is_by_setting else "at this size the limit is"
                raise RefusalError(f"{RefusalReason.TOO_MANY_BOARDS}: {limit} {self.cap}")
        if len(self._by_idleness) > 2 * len(self._open):
            self._by_idleness = [(board.idle_from, key) for key, board in self._open.items()]
            heapify(self._by_idleness)
        board_id = str(uuid4())
        layout = Layout.random(self._settings.shape, self._rng)
        self._open[board_id] = OpenBoard(layout, due, ticket)
        if ticket:
            self._id_by_ticket[ticket] = board_id
            self._on_new_ticket(ticket)
        heappush(self._by_idleness, (due, board_id))
        return board_id, due

    def with_tickets_from(self, prefix: str, now: float) -> list[str]:
        """The ids of the boards whose tickets start with `prefix` and whose deals are due."""
        return [
            board_id
            for ticket, board_id in self._id_by_ticket.items()
            if ticket.startswith(prefix) and self._open[board_id].deal_due <= now
        ]

    def find(self, board_id: str) -> OpenBoard:
        try:
            return self._open[board_id]
        except KeyError:
            why = "never dealt, already checked or dropped"
            raise RefusalError(f"{RefusalReason.UNKNOWN_BOARD}: {why}") from None

    def close(self, board_id: str) -> OpenBoard:
        """Close a board to further requests. It holds its slot until `release`."""
        board = self._remove(board_id)
        self._closing += 1
        return board

    def release(self) -> None:
        self._closing -= 1

    def _remove(self, board_id: str) -> OpenBoard:
        board = self.find(board_id)
        del self._open[board_id]
        self._id_by_ticket.pop(board.ticket, None)
        return board

    def _drop_an_idle_board(self, now: float) -> bool:
        long_ago = now - self._settings.idle_timeout_s
        while self._by_idleness and self._by_idleness[0][0] <= long_ago:
            _, board_id = heappop(self._by_idleness)
            if (board := self._open.get(board_id)) is None:
                continue
            if board.idle_from <= long_ago:
                self._remove(board_id)
                self.dropped += 1
                return True
            heappush(self._by_idleness, (board.idle_from, board_id))
        return False
