"""Fits the costs in `sweep_core/solver/guess_costs.py`, and prints them.

Ray workers play classic games. At each guess they play on from every shortlisted cell, on the same
layout. Least squares then explains the differences between those results by the cells' terms. The
games are rated by the present costs, so a second fit can refine a first.
"""

import sys
from math import exp
from typing import NamedTuple

import click
import numpy as np
from numba import njit

from benchmarks.figures import show
from sweep_core.game.geometry import BEGINNER, EXPERT, INTERMEDIATE
from sweep_core.game.position import COVERED, Position
from sweep_core.solver import policy_named
from sweep_core.solver.guess_costs import COSTS, DEEP_COSTS
from sweep_core.solver.guessing import (
    DEEP_MOVES,
    STAGE_BUDGET,
    LookAhead,
    fifty_fifties,
    solve_endgame,
)
from sweep_core.solver.kernels.count import count_layouts
from sweep_core.solver.kernels.table import SAFE, list_proven, read_view, settle
from sweep_core.solver.knowledge import BUDGET, Knowledge
from sweep_farm.classic.games import Dealer
from sweep_lab.runtime.ray_session import ray_session

SEED = 2002  # no benchmark plays these games
GAMES_A_TASK = 1000
# The boards of each ten tasks, and about how many of their games are won.
BOARDS = [(EXPERT, 0.41)] * 8 + [(INTERMEDIATE, 0.78), (BEGINNER, 0.92)]


class Comparison(NamedTuple):
    """The shortlisted guesses of one position. `terms` are by search depth, guess and term."""

    results: np.ndarray
    safeties: np.ndarray
    terms: np.ndarray
    chance: float


@njit
def reveal_proven(view, values, width, mines):
    """Reveal cells in `view` until none is proven safe, ten times as fast as a policy would."""
    p = np.empty(len(view))
    while True:
        table, known = read_view(view, width)
        rows = settle(table, known, mines)[0]
        if not len(list_proven(view, known)[0]):
            if np.isnan(count_layouts(table[:rows], known, mines, BUDGET, p)[0]):
                return
            known[p == 0] = SAFE
        safe = list_proven(view, known)[0]
        if not len(safe):
            return
        view[safe] = values[safe]


class Rollouts:
    """Plays one layout from any position, one move deep. Only this referee sees the layout."""

    def __init__(self, layout, win_rate):
        self.layout, self.shape, self.win_rate = layout, layout.shape, win_rate
        self.comparisons, self._results = [], {}

    def after(self, view, cell, risk, chance, compares=False):
        """The result of a guess: an estimate of its chance to win, which has no bias.

        Its luck is taken out at `chance`, a rough figure for winning if the cell is safe.
        """
        if self.layout.is_mine[cell]:
            return chance * (1 - risk)
        cells, values = np.array(bytearray(view)), np.frombuffer(self.layout.values, np.uint8)
        cells[cell] = values[cell]
        reveal_proven(cells, values, self.shape.width, self.shape.mines)
        if (view := cells.tobytes()) not in self._results:  # different guesses often meet again
            self._results[view] = self._play_on(view, compares)
        return self._results[view] - chance * risk

    def _play_on(self, view, compares):
        knowledge = Knowledge(Position(self.shape, view))
        if not (counted := knowledge.count()) or not knowledge.unknown:
            return 1.0
        cell, won = solve_endgame(knowledge, counted)
        if cell >= 0:
            return won
        chance = self.win_rate ** (0.4 + 0.6 * knowledge.unknown / self.shape.cells)
        cell, ruled_out = fifty_fifties(knowledge, counted)
        if cell >= 0:
            return self.after(view, cell, counted.p[cell], chance, compares)
        look = LookAhead(knowledge, counted, ruled_out)
        if not (cells := look.shortlist() if compares else look.shortlist(margin=0)[:1]):
            return exp(-counted.log_layouts)
        results = [
            self.after(view, guess, counted.p[guess], chance, compares and not index)
            for index, guess in enumerate(map(look.or_safer, cells))
        ]
        if len(cells) > 1:
            work_left = np.array([2 * STAGE_BUDGET])
            terms = [[look.terms(cell, n, work_left) for cell in cells] for n in (1, DEEP_MOVES)]
            if work_left[0] >= 0:
                found = np.array(results), 1 - counted.p[cells], np.array(terms), chance
                self.comparisons.append(Comparison(*found))
        return results[0]


def compare_guesses(task):
    """Play a task's games, and return the comparisons that they give."""
    (shape, win_rate), policy, comparisons = BOARDS[task % len(BOARDS)], policy_named("best"), []
    for number in range(task * GAMES_A_TASK, (task + 1) * GAMES_A_TASK):
        layout, first = Dealer(shape, seed=SEED).deal(number, policy)
        rollouts = Rollouts(layout, win_rate)
        rollouts.after(bytes([COVERED]) * shape.cells, first, 0, 0, compares=True)
        comparisons += rollouts.comparisons
    return comparisons


def fit(comparisons):
    """The costs, by search depth, at which chance * safety * (1 - cost) best explains results.

    Only differences within a position count, since its guesses share the layout's luck.
    """
    shortfalls, terms = [], []
    for each in comparisons:
        ceilings = each.chance * each.safeties
        shortfall, weighed = ceilings - each.results, ceilings[:, None] * each.terms
        shortfalls.append(shortfall - shortfall.mean())
        terms.append(weighed - weighed.mean(axis=1, keepdims=True))
    y = np.concatenate(shortfalls)
    return np.array([np.linalg.lstsq(x, y)[0] for x in np.concatenate(terms, axis=1)])


def chosen_results(comparisons, costs):
    """The result of the guess that these deep costs choose in each position."""
    ratings = (each.safeties * (1 - each.terms[-1] @ costs) for each in comparisons)
    return np.array(
        [each.results[r.argmax()] for each, r in zip(comparisons, ratings, strict=True)]
    )


@click.command()
@click.option("--games", default=300_000, help="Games to fit on, at about 7 ms of CPU each.")
@click.option("--ray-address", help="A cluster to play on, in place of this machine.")
def main(games, ray_address):
    with ray_session(ray_address):
        import ray

        task = ray.remote(compare_guesses)
        tasks = [task.remote(index) for index in range(max(games // GAMES_A_TASK, 2))]
        with click.progressbar(tasks, label="Playing", file=sys.stderr) as bar:
            comparisons = [each for done in bar for each in ray.get(done)]
    # Each half is judged by a fit to the other.
    halves = comparisons[: len(comparisons) // 2], comparisons[len(comparisons) // 2 :]
    gains = np.concatenate(
        [
            chosen_results(judged, fit(other)[-1]) - chosen_results(judged, DEEP_COSTS)
            for judged, other in (halves, halves[::-1])
        ]
    )
    played = len(tasks) * GAMES_A_TASK
    show("positions compared", len(comparisons))
    show("games won over the present costs", 100 * gains.sum() / played, "points")
    show("its standard error", 100 * np.sqrt(gains @ gains) / played, "points")
    for name, costs in zip(COSTS, fit(comparisons).T.round(3).tolist(), strict=True):
        print(f'"{name}": {tuple(costs)},')


if __name__ == "__main__":
    main()
