"""Choosing a way to play by letting the likely ones race in the simulator."""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt
from time import thread_time
from typing import NamedTuple

from sweep_core.game.geometry import Shape
from sweep_core.settings import Settings
from sweep_farm.simulator.hardware import TYPICAL, Cluster
from sweep_farm.simulator.outcome import Outcome
from sweep_farm.simulator.sample import Sampler
from sweep_farm.strategies.recipes import Recipe

# A larger board is raced as several of this size.
_MOST_CELLS = 600
_CELLS_IN_PLAY = 1500
_CELLS_A_LAP = 2000
# An entrant drops out when it trails by this many standard errors.
_BEATEN = 2.0
# A small sample's own standard error cannot be trusted: assume at least this spread by board.
_LEAST_SPREAD = 0.1


class Entrant(NamedTuple):
    recipe: Recipe
    boards: int


class Placing(NamedTuple):
    entrant: Entrant
    outcome: Outcome


def race(
    entrants: Sequence[Entrant], settings: Settings, workers: int, shards: int, effort_s: float
) -> list[Placing]:
    """Best first. All meet the same layouts, in ever longer laps, until one is left or `effort_s`
    of CPU has gone."""
    shape = _cropped(settings.shape)
    cropped, pieces = replace(settings, shape=shape), settings.shape.cells / shape.cells
    samplers = {
        entrant: Sampler(
            entrant.recipe.load(cropped),
            cropped,
            Cluster(round(entrant.boards * pieces), workers, shards),
            TYPICAL,
            cells_in_play=_CELLS_IN_PLAY,
        )
        for entrant in entrants
    }
    started, lap = thread_time(), min(max(_CELLS_A_LAP // shape.cells, 4), 40)
    running, beaten = list(samplers), list[Placing]()
    while True:
        lap_started = thread_time()
        placings = [Placing(each, samplers[each].play(lap)) for each in running]
        placings.sort(key=lambda placing: -placing.outcome.points_per_second)
        close = [each for each in placings if _is_close(each.outcome, placings[0].outcome)]
        beaten[:0] = [each for each in placings if each not in close]
        board_s = (thread_time() - lap_started) / lap / len(running) + 1e-9
        running = [each.entrant for each in close]
        affordable = (started + effort_s - thread_time()) / board_s / len(running)
        lap = min(int(affordable), len(placings[0].outcome.boards))
        if len(running) == 1 or lap < 2:
            return close + beaten


def _is_close(outcome: Outcome, leader: Outcome) -> bool:
    def variance(each: Outcome) -> float:
        least = (_LEAST_SPREAD * each.points_per_second) ** 2 / len(each.boards)
        return max(each.standard_error**2, least)

    gap = leader.points_per_second - outcome.points_per_second
    return gap <= _BEATEN * sqrt(variance(outcome) + variance(leader))


def _cropped(shape: Shape) -> Shape:
    if shape.cells <= _MOST_CELLS:
        return shape
    width = min(shape.width, max(int(sqrt(_MOST_CELLS)), _MOST_CELLS // shape.height))
    height = min(shape.height, _MOST_CELLS // width)
    return Shape(width, height, round(shape.mines * width * height / shape.cells))
