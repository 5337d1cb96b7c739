"""Fits the weights of `fast` to the default settings by an evolution strategy, and prints them.

The simulator is too slow for the millions of boards that this takes, so a compiled loop drives
the strategy's own kernels. Try `--seconds 600`; check the result with `benchmarks.strategies`.
"""

from random import Random
from time import process_time

import click
import numpy as np
from numba import njit

from benchmarks.figures import show
from sweep_core.game import contest
from sweep_core.game.layout import Layout
from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_farm.strategies.clues import lattice
from sweep_farm.strategies.configs import FastConfig
from sweep_farm.strategies.fast.arrays import FLAGGED, HIT, HIT_IN_FLIGHT, new_arrays, update_odds
from sweep_farm.strategies.fast.moves import choose
from sweep_farm.strategies.fast.weights import BOARD_FEATURES, TIME_COST, WEIGHTS

SETTINGS, CONFIG = Settings(), FastConfig()
SHAPE, PARAMS = SETTINGS.shape, CONFIG.params(SETTINGS)
OPENING = np.array(lattice(SHAPE, CONFIG.spacing, to_edges=True))
FIXED_S = sum(SETTINGS.latency[each].mean + 0.0004 for each in (Endpoint.BOARD, Endpoint.CHECK))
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
WEIGHT_STEP, PAIRS, BOARDS_A_PAIR = 0.15, 60, 20
# About what a hit mine costs. Refunding unexpected mines at this rate cuts noise, without bias.
MINE_POINTS = 24
AS_SCORED = bytes.maketrans(bytes([FLAGGED, HIT]), bytes([contest.FLAG, contest.HIT]))


@njit
def play(arrays, opening, params, weights, is_mine, values, waits_s):
    """Play a board. Returns the seconds from deal to check, and the mines hit beyond expected."""
    moves, due_s = np.empty(len(values), np.int64), np.full(len(values), np.inf)
    hits, flags, now_s, end_s, surprises, no_mine_hit = len(opening), 0, 0.0, 0.0, 0.0, True
    for index, cell in enumerate(opening):
        moves[index], arrays.mark[cell] = cell, HIT_IN_FLIGHT
    while True:
        for index, cell in enumerate(moves[: hits + flags]):
            answered_s = now_s + ROUND_TRIP_S + SEND_S * index + waits_s[int(index < hits), cell]
            end_s = max(end_s, answered_s)
            if index < hits:
                due_s[cell] = answered_s
                surprises += is_mine[cell] - arrays.p[cell]
        now_s = max(due_s.min(), now_s + 1e-3)
        if now_s == np.inf:
            return end_s, surprises
        for cell in range(len(values)):
            if due_s[cell] <= now_s:
                due_s[cell], arrays.mark[cell] = np.inf, HIT
                arrays.known[cell], arrays.value[cell] = is_mine[cell], values[cell]
                no_mine_hit &= not is_mine[cell]
        update_odds(arrays, np.count_nonzero(is_mine))
        hits, flags = choose(arrays, params, weights, now_s, no_mine_hit, moves)


def deal(rng, boards):
    """Layouts, each with a latency for every flag and hit, shared by the variants compared."""
    layouts = Random(int(rng.integers(2**62)))
    waits_s = np.vectorize(SETTINGS.latency[Endpoint.HIT].quantile)(
        rng.random((boards, 2, SHAPE.cells))
    )
    return [(Layout.random(SHAPE, layouts), waits) for waits in waits_s]


def unpack(vector):
    params = PARAMS._replace(**dict(zip(STEP_SIZES, vector.tolist(), strict=False)))
    return params, vector[len(STEP_SIZES) :].reshape(3, -1)


def points_per_second(vector, boards):
    (params, weights), points, seconds = unpack(vector), 0.0, 0.0
    for layout, waits_s in boards:
        arrays, board = new_arrays(SHAPE), contest.ContestBoard(layout)
        truth = (np.frombuffer(each, np.uint8) for each in (layout.is_mine, layout.values))
        play_s, surprises = play(arrays, OPENING, params, weights, *truth, waits_s)
        board.marks[:] = arrays.mark.tobytes().translate(AS_SCORED)
        points += board.score().points + MINE_POINTS * surprises
        seconds += FIXED_S + play_s
    return SETTINGS.max_boards * points / seconds


def evolve(vector, step_sizes, seconds, rng):
    """Move along random steps, in proportion to how much better each plays than its opposite."""
    started, path = process_time(), []
    while (spent := (process_time() - started) / seconds) < 1:
        steps, gains = step_sizes * rng.standard_normal((PAIRS, len(vector))), []
        for step in steps:
            boards = deal(rng, BOARDS_A_PAIR)
            ahead, behind = (points_per_second(vector + way, boards) for way in (step, -step))
            gains.append(ahead - behind)
        vector = vector + (1 - 0.8 * spent) * (np.array(gains) @ steps) / PAIRS / np.std(gains)
        path.append(vector)
    return np.mean(path[len(path) * 3 // 4 :], axis=0)


@click.command()
@click.option("--seconds", default=10.0, help="CPU time to spend on the search.")
@click.option("--boards", default=5000, help="Boards to judge the result on, apart from it.")
def main(seconds, boards):
    weights = np.array(list(WEIGHTS.values())).T
    weight_step_sizes = np.full(weights.shape, WEIGHT_STEP)
    weight_step_sizes[TIME_COST, BOARD_FEATURES:] = 0
    shipped = np.array([*(getattr(PARAMS, name) for name in STEP_SIZES), *weights.flat])
    rng = np.random.default_rng()
    unseen = deal(rng, boards)
    show("fast in the tuner, as shipped", points_per_second(shipped, unseen), "points/s")
    found = evolve(shipped, np.array([*STEP_SIZES.values(), *weight_step_sizes.flat]), seconds, rng)
    show("fast in the tuner, after the search", points_per_second(found, unseen), "points/s")
    print(dict(zip(STEP_SIZES, found.round(3).tolist(), strict=False)))
    for name, row in zip(WEIGHTS, unpack(found)[1].T.round(2).tolist(), strict=True):
        print(f'"{name}": {tuple(row)},')


if __name__ == "__main__":
    main()
