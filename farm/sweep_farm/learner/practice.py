"""One worker's share of a round: playing for a while, and learning from every reward."""

from functools import cache
from random import Random
from time import monotonic

from sweep_core.game.geometry import Shape
from sweep_core.game.position import COVERED
from sweep_core.solver.kernels.compiler import one_process_at_a_time
from sweep_farm.learner.memory import Lesson, Windows, no_windows
from sweep_farm.learner.rewards import RewardedGame
from sweep_farm.learner.table import Reader, Table

# Only these games are played to win. In the rest the learner turns curious at some point, since
# it can grow sure that a cell is bad only by trying such cells.
EARNEST_EVERY = 4
CURIOSITY = 0.5  # the share of doubtful moves from that point on
NEW_WINDOWS_A_ROUND = 50_000


class Student:
    def __init__(self, windows: Windows, shape: Shape, rng: Random, learns: bool = True) -> None:
        self._shape, self._rng, self._learns = shape, rng, learns
        self._table = Table(windows, NEW_WINDOWS_A_ROUND)
        self._at_first = self._table.values.copy()
        self._reader = Reader(self._table, shape)
        self._games = self._earnest_games = self._earnest_wins = 0

    def lesson(self) -> Lesson:
        changes = self._table.changes_since(self._at_first)
        return Lesson(changes, self._games, self._earnest_games, self._earnest_wins)

    def play(self) -> None:
        shape, rng, reader = self._shape, self._rng, self._reader
        is_earnest = not self._learns or rng.randrange(EARNEST_EVERY) == 0
        curious_below = 0 if is_earnest else rng.uniform(shape.mines, shape.cells)
        game = RewardedGame(shape, rng)
        game.reveal(0)  # promised to be safe, so its reward says nothing of its windows
        while not game.over:
            reader.survey(game.view)
            if game.view.count(COVERED) < curious_below and rng.random() < CURIOSITY:
                cells = [reader.doubtful(rng.random())]
                reader.survey(game.view, until=cells[0])
            else:
                cells = reader.best()
            for cell in cells:
                if (reward := game.reveal(cell)) and self._learns:
                    reader.learn(cell, reward)
        self._games += 1
        self._earnest_games += is_earnest
        self._earnest_wins += is_earnest and game.won


def practise(windows: Windows, shape: Shape, seconds: float, learns: bool = True) -> Lesson:
    """Whole games only: cutting the last one short would favour short games, which are lost."""
    _load_kernels()
    student, until = Student(windows, shape, Random(), learns), monotonic() + seconds
    while monotonic() < until:
        student.play()
    return student.lesson()


@cache
def _load_kernels() -> None:
    with one_process_at_a_time():
        reader = Reader(Table(no_windows()), Shape(1, 1, 0))
        reader.survey(bytearray([COVERED]))
        reader.best()
        reader.learn(reader.doubtful(0.0), 0.0)
