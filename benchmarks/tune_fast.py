"""Fits the weights of `fast` to the default latencies by an evolution strategy, and prints them.

The simulator is too slow for the millions of boards that this takes, so Ray workers drive the
strategy's own kernels from a compiled loop. Check a result with `benchmarks.strategies`.
"""

from random import Random
from time import monotonic

import click
import numpy as np
from numba import njit

from benchmarks.contests import settings_with
from benchmarks.figures import show
from sweep_core.game import contest
from sweep_core.game.layout import Layout
from sweep_core.wire import Endpoint
from sweep_farm.strategies.clues import lattice
from sweep_farm.strategies.configs import FastConfig, solved_points
from sweep_farm.strategies.fast.arrays import FLAGGED, HIT, HIT_IN_FLIGHT, new_arrays, update_odds
from sweep_farm.strategies.fast.moves import choose
from sweep_farm.strategies.fast.weights import BOARD_FEATURES, TIME_COST, WEIGHTS
from sweep_lab.runtime.ray_session import ray_session

ROUND_TRIP_S, SEND_S = 0.4e-3, 30e-6
# The search's step size for each parameter. All weights have the same one.
STEP_SIZES = {
    "flag_at_s": 0.006,
    "overlap": 0.04,
    "own_doubt": 0.2,
    "crowding": 0.15,
    "bonus_fade": 0.05,
    "bonus_share": 0.2,
    "bonus_risk": 0.4,
}
WEIGHT_STEP, PAIRS, CELLS_A_PAIR = 0.15, 60, 1600
JUDGING_TASKS = 50
AS_SCORED = bytes.maketrans(bytes([FLAGGED, HIT]), bytes([contest.FLAG, contest.HIT]))


@njit
def play(arrays, opening, params, weights, is_mine, values, waits_s):
    """Play a board. Returns the seconds from deal to check, and the points lost to bad luck.

    That luck has a mean of zero, so giving it back cuts noise and adds no bias.
    """
    moves, due_s = np.empty(len(values), np.int64), np.full(len(values), np.inf)
    hits, flags, now_s, end_s, bad_luck, no_mine_hit = len(opening), 0, 0.0, 0.0, 0.0, True
    mines = np.count_nonzero(is_mine)
    a_neighbour = 2 * (1 + 6 * mines / len(values))  # about what it adds to a hit mine's cost
    for index, cell in enumerate(opening):
        moves[index], arrays.mark[cell] = cell, HIT_IN_FLIGHT
    while True:
        for index, cell in enumerate(moves[: hits + flags]):
            answered_s = now_s + ROUND_TRIP_S + SEND_S * index + waits_s[int(index < hits), cell]
            end_s = max(end_s, answered_s)
            if index < hits:
                due_s[cell] = answered_s
                bad_luck += (is_mine[cell] - arrays.p[cell]) * a_neighbour * arrays.degree[cell]
        now_s = max(due_s.min(), now_s + 1e-3)
        if now_s == np.inf:
            return end_s, bad_luck
        for cell in range(len(values)):
            if due_s[cell] <= now_s:
                due_s[cell], arrays.mark[cell] = np.inf, HIT
                arrays.known[cell], arrays.value[cell] = is_mine[cell], values[cell]
                no_mine_hit &= not is_mine[cell]
        update_odds(arrays, mines)
        hits, flags = choose(arrays, params, weights, now_s, no_mine_hit, moves)


class Contest:
    """The default server with some size of board. A seed fixes the layouts and the waits."""

    def __init__(self, settings, spacing):
        self.settings = settings
        self.shape, self.params = settings.shape, FastConfig().params(settings)
        self.opening = np.array(lattice(self.shape, spacing, to_edges=True))
        ends = Endpoint.BOARD, Endpoint.CHECK
        self.fixed_s = sum(settings.latency[each].mean + ROUND_TRIP_S for each in ends)

    def deal(self, seed, boards):
        rng, wait = Random(seed), self.settings.latency[Endpoint.HIT]
        for _ in range(boards):
            waits_s = np.array([wait.sample(rng) for _ in range(2 * self.shape.cells)])
            yield Layout.random(self.shape, rng), waits_s.reshape(2, -1)

    def compare(self, vectors, seed, boards):
        """For each vector, the points and seconds of the same boards. None flags everything."""
        dealt = list(self.deal(seed, boards))
        return np.array([np.sum([self.play(one, *each) for each in dealt], 0) for one in vectors])

    def play(self, vector, layout, waits_s):
        board = contest.ContestBoard(layout)
        # What a layout is worth when solved is luck too, with a known mean.
        board.marks[:] = bytes(contest.FLAG if mine else contest.HIT for mine in layout.is_mine)
        luck = board.score().points / contest.PERFECT_MULTIPLIER - solved_points(self.shape)
        if vector is None:
            board.marks[:] = bytes([contest.FLAG]) * self.shape.cells
            play_s = ROUND_TRIP_S + max(waits_s[0] + SEND_S * np.arange(self.shape.cells))
        else:
            params = self.params._replace(**dict(zip(STEP_SIZES, vector.tolist(), strict=False)))
            arrays = new_arrays(self.shape)
            truth = (np.frombuffer(each, np.uint8) for each in (layout.is_mine, layout.values))
            play_s, bad_luck = play(arrays, self.opening, params, weights(vector), *truth, waits_s)
            board.marks[:] = arrays.mark.tobytes().translate(AS_SCORED)
            luck -= bad_luck
        return board.score().points - luck, self.fixed_s + play_s

    def rates(self, totals):
        return self.settings.max_boards * totals[..., 0] / totals[..., 1]


def weights(vector):
    return vector[len(STEP_SIZES) :].reshape(3, -1)


def evolve(compare, game, vector, seconds, rng):
    """Move along random steps, in proportion to how much better each plays than its opposite."""
    step_sizes = np.array([*STEP_SIZES.values(), *[WEIGHT_STEP] * weights(vector).size])
    weights(step_sizes)[TIME_COST, BOARD_FEATURES:] = 0
    started, path, boards = monotonic(), [vector], max(CELLS_A_PAIR // game.shape.cells, 1)
    while (spent := (monotonic() - started) / seconds) < 1:
        steps = step_sizes * rng.standard_normal((PAIRS, len(vector)))
        rates = game.rates(compare([(vector + step, vector - step) for step in steps], boards))
        gains = rates[:, 0] - rates[:, 1]
        vector = vector + (1 - 0.8 * spent) * (gains @ steps) / PAIRS / gains.std()
        path.append(vector)
        click.echo(f"\r{spent:4.0%} {rates.mean():,.0f} points/s", nl=False, err=True)
    click.echo(err=True)
    return np.mean(path[len(path) * 3 // 4 :], axis=0)


@click.command()
@click.option("--board", default="beginner", help="A size by name, or WxH/M.")
@click.option("--spacing", default=FastConfig.spacing, help="Cells between the opening hits.")
@click.option("--seconds", default=600.0, help="Time to spend on the search.")
@click.option("--boards", default=20_000, help="Boards to judge the result on, apart from it.")
@click.option("--ray-address", help="A cluster to play on, in place of this machine.")
def main(board, spacing, seconds, boards, ray_address):
    game, rng = Contest(settings_with(board), spacing), np.random.default_rng()
    shipped = [getattr(game.params, name) for name in STEP_SIZES]
    shipped = np.array([*shipped, *np.array(list(WEIGHTS.values())).T.flat])
    with ray_session(ray_address):
        import ray

        task, shared = ray.remote(Contest.compare), ray.put(game)

        def compare(groups, boards):
            seeds = rng.integers(2**62, size=len(groups)).tolist()
            jobs = zip(groups, seeds, strict=True)
            return np.array(ray.get([task.remote(shared, *job, boards) for job in jobs]))

        compare([[shipped]] * PAIRS, 1)  # workers compile before the clock starts
        found = evolve(compare, game, shipped, seconds, rng)
        totals = compare([(None, shipped, found)] * JUDGING_TASKS, -(-boards // JUDGING_TASKS))
    names = "flagging everything", "fast as shipped", "fast after the search"
    for name, rate in zip(names, game.rates(totals.sum(0)), strict=True):
        show(f"in the tuner: {name}", rate, "points/s")
    gains = np.diff(game.rates(totals)[:, 1:])
    show("standard error of the search's gain", gains.std() / np.sqrt(len(gains)), "points/s")
    print(dict(zip(STEP_SIZES, found.round(3).tolist(), strict=False)))
    for name, row in zip(WEIGHTS, weights(found).T.round(2).tolist(), strict=True):
        print(f'"{name}": {tuple(row)},')


if __name__ == "__main__":
    main()
