"""The ways to play a board. A player does no I/O: it hands out moves and takes in replies."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import cycle
from random import choices, sample

from sweep_core.game.geometry import Cell, Shape
from sweep_core.messages import read_answered, read_flagged, read_hit
from sweep_core.solver.clues import ContradictionError
from sweep_core.solver.propagation import Propagator
from sweep_core.wire import MOVES, QUESTIONS, Endpoint

Move = tuple[Endpoint, Cell]
# Looking a member up in its enum is slow, and these are needed for every request.
HIT, FLAG, CHECK = Endpoint.HIT, Endpoint.FLAG, Endpoint.CHECK


@lru_cache(maxsize=4)
def _shuffled(cells: int) -> list[Cell]:
    return sample(range(cells), cells)


class BoardPlayer:
    """Plays one board, with any number of moves in flight, and checks it once none is."""

    # Thousands of boards take turns, so a player is seldom in the cache, and had better be small.
    __slots__ = ("_again", "_in_flight", "board_id", "in_doubt", "is_given_up", "shape", "width")
    is_endless = False
    # Those that it sends, besides a board's deal and check.
    endpoints = MOVES

    def __init__(self, board_id: str, shape: Shape) -> None:
        self.board_id = board_id.encode()
        self.shape, self.width = shape, shape.width
        self.is_given_up = False
        self._in_flight = 0
        self._again: list[Move] = []
        # Moves that failed, and so may or may not have been made.
        self.in_doubt: set[Move] = set()

    def next_move(self, must_guess: bool = False) -> Move | None:
        """The next move, or None to wait for a reply. `must_guess` makes it guess, not wait."""
        try:
            if not self.is_given_up and (
                move := self._again.pop()
                if self._again
                else self._choose() or self._guess(must_guess)
            ):
                self._in_flight += 1
                return move
        except ContradictionError:
            self.is_given_up = True
        # A check could overtake a request on another connection, and have it refused.
        return None if self._in_flight else (CHECK, 0)

    def answered(self, move: Move, body: bytes) -> None:
        """Learn from a reply. One of the wrong form raises `Garbled`: call `failed` then."""
        try:
            self._learn(move, body)
        except ContradictionError:
            self.is_given_up = True
        self._in_flight -= 1

    def unanswered(self, move: Move) -> None:
        """End a move that taught nothing, and needs no second try."""
        self._in_flight -= 1

    def unavailable(self, move: Move) -> None:
        self.unanswered(move)

    def not_made(self, move: Move) -> None:
        """Make the move again."""
        self.unanswered(move)
        self._again.append(move)

    def failed(self, move: Move) -> None:
        """Make the move again. The reply to that shows whether the first was made."""
        self.not_made(move)
        self.in_doubt.add(move)

    def rejected(self, move: Move) -> None:
        """Give the board up, because the move will never be taken."""
        self.unanswered(move)
        self.is_given_up = True

    def _choose(self) -> Move | None:
        raise NotImplementedError

    def _guess(self, must_guess: bool) -> Move | None:
        return None

    def _learn(self, move: Move, body: bytes) -> None:
        raise NotImplementedError


class FloodPlayer(BoardPlayer):
    """Toggles flags for as long as the test lasts, and never waits."""

    is_endless = True
    endpoints = frozenset({Endpoint.FLAG})

    def __init__(self, board_id: str, shape: Shape) -> None:
        super().__init__(board_id, shape)
        self._moves = cycle((Endpoint.FLAG, cell) for cell in range(shape.cells))

    def _choose(self) -> Move:
        return next(self._moves)

    def not_made(self, move: Move) -> None:
        self.unanswered(move)

    def failed(self, move: Move) -> None:
        self.unanswered(move)

    def _learn(self, move: Move, body: bytes) -> None:
        read_flagged(body)


class _DeducingPlayer(BoardPlayer):
    """Hits and flags the spaces that propagation proves."""

    __slots__ = ("_blocks", "_guessed", "_has_news", "_known", "_proven")

    def __init__(self, board_id: str, shape: Shape) -> None:
        super().__init__(board_id, shape)
        self._known = Propagator(_shuffled(shape.cells), shape.mines)  # boards share its ints
        self._proven: list[Move] = []
        self._guessed: set[Cell] = set()
        self._blocks = shape.blocks
        self._has_news = True

    def _choose(self) -> Move | None:
        if self._has_news and not self._proven:
            self._has_news = False
            self._known.deduce()
            safe, mines = self._known.take_news()
            for cell in safe:
                if cell not in self._guessed:
                    self._proven.append((HIT, cell))
            for cell in mines:
                if cell not in self._guessed:
                    self._proven.append((FLAG, cell))
        return self._proven.pop() if self._proven else None

    def _settle_flag(self, move: Move, body: bytes) -> None:
        if not read_flagged(body).flagged and move in self.in_doubt:
            self.in_doubt.discard(move)
            self._again.append(move)  # the failed one was made, and this one undid it


class RealisticPlayer(_DeducingPlayer):
    """Makes the moves that single clues prove, and guesses when there is none."""

    __slots__ = ("_guesses",)

    def __init__(self, board_id: str, shape: Shape) -> None:
        super().__init__(board_id, shape)
        self._guesses = filter(self._known.unknown.__contains__, _shuffled(shape.cells))

    def _guess(self, must_guess: bool) -> Move | None:
        if (self._in_flight and not must_guess) or (cell := next(self._guesses, None)) is None:
            return None
        self._guessed.add(cell)
        return HIT, cell

    def _learn(self, move: Move, body: bytes) -> None:
        endpoint, cell = move
        if endpoint is FLAG:
            self._settle_flag(move, body)
            return
        hit, known, block = read_hit(body), self._known, self._blocks[cell]
        if known.unknown.isdisjoint(block):
            return
        self._has_news = True
        if hit.type == "MINE":  # servers differ on a mine's own value
            known.settle((cell,), True)
        elif not hit.value:
            known.settle(known.unknown.intersection(block), False)
        else:
            if cell in known.unknown:
                known.settle((cell,), False)
            known.add(block, hit.value)


class DiscoveryPlayer(_DeducingPlayer):
    """Never guesses, and takes every clue from the three questions, the cheap ones most often."""

    endpoints = MOVES | QUESTIONS

    def __init__(self, board_id: str, shape: Shape) -> None:
        super().__init__(board_id, shape)
        self._ask_again: list[Move] = []
        self._weights = {
            self._questions(Endpoint.IS_SPACE_BLANK): 70,
            self._questions(Endpoint.GET_SPACE_VALUE): 25,
            self._questions(Endpoint.IS_SPACE_A_MINE): 5,
        }

    def _questions(self, endpoint: Endpoint) -> Iterator[Move]:
        unknown, blocks = self._known.unknown, self.shape.blocks
        is_about_a_block = endpoint is not Endpoint.IS_SPACE_A_MINE
        return (
            (endpoint, cell)
            for cell in _shuffled(self.shape.cells)
            if not unknown.isdisjoint(blocks[cell] if is_about_a_block else [cell])
        )

    def _choose(self) -> Move | None:
        if move := super()._choose():
            return move
        if self._ask_again:
            return self._ask_again.pop()
        while self._weights:
            [questions] = choices(list(self._weights), list(self._weights.values()))
            if move := next(questions, None):
                return move
            del self._weights[questions]
        return None

    def unavailable(self, move: Move) -> None:
        super().unavailable(move)
        if move[1] in self._known.unknown:
            self._ask_again.append(move)

    def _learn(self, move: Move, body: bytes) -> None:
        endpoint, cell = move
        self._has_news |= endpoint in QUESTIONS
        if endpoint is HIT:
            read_hit(body)
        elif endpoint is Endpoint.FLAG:
            self._settle_flag(move, body)
        elif endpoint is Endpoint.IS_SPACE_A_MINE:
            self._known.settle([cell], mine=bool(read_answered(body).answer))
        elif endpoint is Endpoint.GET_SPACE_VALUE:
            self._known.add(self.shape.blocks[cell], read_answered(body).answer)
        else:
            is_blank = bool(read_answered(body).answer)
            self._known.add(self.shape.blocks[cell], 0 if is_blank else 1, exact=is_blank)


PROFILES: dict[str, type[BoardPlayer]] = {
    "realistic": RealisticPlayer,
    "discovery": DiscoveryPlayer,
    "flood": FloodPlayer,
}
