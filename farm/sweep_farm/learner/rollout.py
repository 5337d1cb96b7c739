"""One worker's share of a round: playing for a while, and learning from every reward."""

from functools import cache
from random import Random
from time import monotonic

from sweep_core.game.geometry import Shape
from sweep_core.game.position import COVERED
from sweep_core.solver.kernels.compiler import one_process_at_a_time
from sweep_farm.learner.ratings import BoardRater, WeightTable
from sweep_farm.learner.rewards import RewardedGame
from sweep_farm.learner.weights import Rollout, Windows, no_windows

# One game in this many is played to win. The rest explore from a random point on, since the
# learner can grow sure that a cell is bad only by trying such cells.
GREEDY_EVERY = 4
EXPLORATION_RATE = 0.5  # the share of uncertain moves from that point on
NEW_WINDOWS_PER_ROUND = 50_000


class RolloutWorker:
    def __init__(self, windows: Windows, shape: Shape, rng: Random, learns: bool = True) -> None:
        self._shape, self._rng, self._learns = shape, rng, learns
        self._table = WeightTable(windows, NEW_WINDOWS_PER_ROUND)
        self._initial_values = self._table.values.copy()
        self._rater = BoardRater(self._table, shape)
        self._games = self._greedy_games = self._greedy_wins = 0

    def result(self) -> Rollout:
        changes = self._table.changes_since(self._initial_values)
        return Rollout(changes, self._games, self._greedy_games, self._greedy_wins)

    def play(self) -> None:
        shape, rng, rater = self._shape, self._rng, self._rater
        is_greedy = not self._learns or rng.randrange(GREEDY_EVERY) == 0
        explore_below = 0 if is_greedy else rng.uniform(shape.mines, shape.cells)
        game = RewardedGame(shape, rng)
        game.reveal(0)  # promised to be safe, so its reward says nothing of its windows
        while not game.over:
            rater.rate(game.view)
            if game.view.count(COVERED) < explore_below and rng.random() < EXPLORATION_RATE:
                cells = [rater.uncertain(rng.random())]
                rater.rate(game.view, until=cells[0])
            else:
                cells = rater.best()
            for cell in cells:
                if (reward := game.reveal(cell)) and self._learns:
                    rater.learn(cell, reward)
        self._games += 1
        self._greedy_games += is_greedy
        self._greedy_wins += is_greedy and game.won


def run_rollout(windows: Windows, shape: Shape, seconds: float, learns: bool = True) -> Rollout:
    """Play for `seconds`, then finish the game: dropping it would favour short, lost games."""
    _load_kernels()
    worker, until = RolloutWorker(windows, shape, Random(), learns), monotonic() + seconds
    while monotonic() < until:
        worker.play()
    return worker.result()


@cache
def _load_kernels() -> None:
    with one_process_at_a_time():
        rater = BoardRater(WeightTable(no_windows()), Shape(1, 1, 0))
        rater.rate(bytearray([COVERED]))
        rater.best()
        rater.learn(rater.uncertain(0.0), 0.0)
