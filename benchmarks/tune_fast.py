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
from sweep_farm.strategies.fast.choice import choose
from sweep_farm.strategies.fast.sheet import FLAGGED, HIT, HIT_IN_FLIGHT, blank_sheet, update_odds
from sweep_farm.strategies.fast.tuning import Tuning
from sweep_farm.strategies.fast.weights import BOARD_FEATURES, HASTE, WEIGHTS
from sweep_farm.strategies.knowledge import lattice

SETTINGS, TUNING = Settings(), Tuning()
SHAPE, TERMS = SETTINGS.shape, TUNING.terms(SETTINGS)
OPENING = np.array(lattice(SHAPE, TUNING.spacing, to_edges=True))
FIXED_S = (
    sum(SETTINGS.latency[each].mean_ms + 0.4 for each in (Endpoint.BOARD, Endpoint.CHECK)) / 1e3
)
ROUND_TRIP_S, SEND_S = 0.4e-3, 30e-6
# How far each term is nudged; weights are nudged alike.
NUDGES = {
    "flag_at_s": 0.006,
    "overlap": 0.04,
    "own_doubt": 0.2,
    "crowding": 0.15,
    "bonus_fade": 0.05,
    "bonus_share": 0.2,
    "bonus_risk": 0.4,
}
WEIGHT_NUDGE, PAIRS, BOARDS_A_PAIR = 0.15, 60, 20
# About what a hit mine costs. Crediting each hit's luck at this rate cuts noise and adds no bias.
MINE_POINTS = 24
AS_SCORED = bytes.maketrans(bytes([FLAGGED, HIT]), bytes([contest.FLAG, contest.HIT]))


@njit
def play(sheet, opening, terms, weights, is_mine, values, waits_s):
    """The seconds from deal to check, and the mines hit beyond those expected."""
    moves, due_s = np.empty(len(values), np.int64), np.full(len(values), np.inf)
    hits, flags, now_s, end_s, surprises, flawless = len(opening), 0, 0.0, 0.0, 0.0, True
    for index, cell in enumerate(opening):
        moves[index], sheet.mark[cell] = cell, HIT_IN_FLIGHT
    while True:
        for index, cell in enumerate(moves[: hits + flags]):
            answered_s = now_s + ROUND_TRIP_S + SEND_S * index + waits_s[int(index < hits), cell]
            end_s = max(end_s, answered_s)
            if index < hits:
                due_s[cell] = answered_s
                surprises += is_mine[cell] - sheet.p[cell]
        now_s = max(due_s.min(), now_s + 1e-3)
        if now_s == np.inf:
            return end_s, surprises
        for cell in range(len(values)):
            if due_s[cell] <= now_s:
                due_s[cell], sheet.mark[cell] = np.inf, HIT
                sheet.known[cell], sheet.value[cell] = is_mine[cell], values[cell]
                flawless &= not is_mine[cell]
        update_odds(sheet, np.count_nonzero(is_mine))
        hits, flags = choose(sheet, terms, weights, now_s, flawless, moves)


def deal(rng, boards):
    """Layouts, each with a latency for every flag and hit, so that rivals meet the same luck."""
    layouts = Random(int(rng.integers(2**62)))
    waits_s = rng.uniform(TERMS.hit_low_s, TERMS.hit_high_s, (boards, 2, SHAPE.cells))
    return [(Layout.random(SHAPE, layouts), waits) for waits in waits_s]


def unpack(vector):
    terms = TERMS._replace(**dict(zip(NUDGES, vector.tolist(), strict=False)))
    return terms, vector[len(NUDGES) :].reshape(3, -1)


def points_per_second(vector, boards):
    (terms, weights), points, seconds = unpack(vector), 0.0, 0.0
    for layout, waits_s in boards:
        sheet, board = blank_sheet(SHAPE), contest.ContestBoard(layout)
        truth = (np.frombuffer(each, np.uint8) for each in (layout.is_mine, layout.values))
        play_s, surprises = play(sheet, OPENING, terms, weights, *truth, waits_s)
        board.marks[:] = sheet.mark.tobytes().translate(AS_SCORED)
        points += board.score().points + MINE_POINTS * surprises
        seconds += FIXED_S + play_s
    return SETTINGS.max_boards * points / seconds


def evolve(vector, nudges, seconds, rng):
    """Steps along nudges in proportion to how much better each plays than its opposite."""
    started, path = process_time(), []
    while (spent := (process_time() - started) / seconds) < 1:
        steps, gains = nudges * rng.standard_normal((PAIRS, len(vector))), []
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
    weight_nudges = np.full(weights.shape, WEIGHT_NUDGE)
    weight_nudges[HASTE, BOARD_FEATURES:] = 0
    shipped = np.array([*(getattr(TERMS, name) for name in NUDGES), *weights.flat])
    rng = np.random.default_rng()
    unseen = deal(rng, boards)
    show("fast in the tuner, as shipped", points_per_second(shipped, unseen), "points/s")
    found = evolve(shipped, np.array([*NUDGES.values(), *weight_nudges.flat]), seconds, rng)
    show("fast in the tuner, after the search", points_per_second(found, unseen), "points/s")
    print(dict(zip(NUDGES, found.round(3).tolist(), strict=False)))
    for name, row in zip(WEIGHTS, unpack(found)[1].T.round(2).tolist(), strict=True):
        print(f'"{name}": {tuple(row)},')


if __name__ == "__main__":
    main()
