"""`BoardSolver`, as a user's strategy drives it."""

from itertools import combinations
from random import Random

import numpy as np
import pytest

from sweep_core.game.contest import ContestBoard
from sweep_core.game.geometry import EXPERT, Shape
from sweep_core.game.layout import Layout
from sweep_core.solver.clues import ContradictionError
from sweep_core.wire import Endpoint
from sweep_farm.cpu_gauge import CpuGauge
from sweep_farm.simulator.requests import answer
from sweep_farm.solver import BoardSolver
from sweep_farm.strategy import Ledger, Reply, Table, ask_blank, ask_mine, ask_value, flag, hit

SMALL = Shape(5, 3, 3)


def solver_for(shape):
    table = Table(shape, {}, Random(0), Ledger())
    return BoardSolver(table), table.ledger


def fits(mines, reply):
    endpoint, cell, told, is_mine = reply
    value = len(mines.intersection(SMALL.blocks[cell]))
    return (
        told is None
        or {
            Endpoint.HIT: (told, is_mine) == (value, cell in mines),
            Endpoint.FLAG: True,
            Endpoint.IS_SPACE_BLANK: told == (value == 0),
            Endpoint.GET_SPACE_VALUE: told == value,
            Endpoint.IS_SPACE_A_MINE: told == (cell in mines),
        }[endpoint]
    )


def position(seed):
    """Replies of every kind, and each cell's chance of being a mine by listing the layouts."""
    rng = Random(seed)
    board = ContestBoard(Layout.random(SMALL, rng))
    kinds = rng.choices([hit, flag, ask_blank, ask_value, ask_mine], [1, 1, 4, 1, 1], k=7)
    replies = [answer(board, kind(rng.randrange(SMALL.cells)), rng) for kind in kinds]
    every = map(set, combinations(range(SMALL.cells), SMALL.mines))
    layouts = [mines for mines in every if all(fits(mines, reply) for reply in replies)]
    return replies, np.mean([[cell in each for cell in range(SMALL.cells)] for each in layouts], 0)


def certain(p):
    return [np.flatnonzero(p == value).tolist() for value in (0, 1)]


def test_probabilities_are_exact_after_replies_of_every_kind():
    for seed in range(60):
        (solver, _), (replies, p) = solver_for(SMALL), position(seed)
        for reply in replies:
            solver.learn([reply])
            solver.probabilities()[:] = 7  # the caller's own copy
        assert solver.probabilities() == pytest.approx(p, abs=1e-12)
        assert solver.exact
        assert list(map(sorted, solver.take_proven())) == certain(p)
        assert (solver.take_proven(), solver.prove()) == (([], []), [])


def test_a_proof_runs_off_the_loop_and_finds_all_that_is_certain():
    first_by_cpsat = 0
    for seed in range(60):
        (solver, ledger), (replies, p) = solver_for(SMALL), position(seed)
        solver.learn(replies)
        for think in solver.prove():
            assert (solver.prove(), ledger.solves["cpsat"]) == ([], 0)
            think.result, think.done = think.job(), True
        solver.learn([])
        assert list(map(sorted, solver.take_proven())) == certain(p)
        assert solver.unknown == set(np.flatnonzero((p > 0) & (p < 1)))
        first_by_cpsat += ledger.proved["cpsat"]
    assert first_by_cpsat


def test_a_proof_that_ran_out_of_time_says_so_and_can_be_given_more():
    solver, _ = solver_for(SMALL)
    solver.learn([Reply(Endpoint.GET_SPACE_VALUE, 6, 1)])
    for seconds, complete in (0, False), (5, True):
        [think] = solver.prove(seconds)
        think.result, think.done = think.job(), True
        solver.learn([])
        assert (solver.complete, solver.prove(seconds)) == (complete, [])


def test_past_the_budget_probabilities_are_estimates_that_prove_nothing_false():
    layout, (solver, _) = Layout.random(EXPERT, Random(0)), solver_for(EXPERT)
    solver.learn(answer(ContestBoard(layout), ask_blank(c), None) for c in range(EXPERT.cells))
    p = solver.probabilities()
    safe, mines = certain(p)
    assert not solver.exact
    assert p.sum() == pytest.approx(EXPERT.mines)
    assert set(mines) <= set(layout.mines) and set(safe).isdisjoint(layout.mines)


def test_replies_that_contradict_each_other_raise():
    solver, _ = solver_for(SMALL)
    with pytest.raises(ContradictionError):
        solver.learn([Reply(Endpoint.IS_SPACE_BLANK, 0, True), Reply(Endpoint.HIT, 1, 1, True)])


def test_cpu_is_spare_while_the_last_moments_were_mostly_idle():
    moment = {"now": 0, "busy": 0}
    gauge = CpuGauge(lambda: moment["now"], lambda: moment["busy"])
    verdicts = []
    for now, busy in (10, 1), (10.5, 1.45), (10.51, 1.45), (11, 1.5):
        moment |= {"now": now, "busy": busy}
        verdicts.append(gauge.has_spare())
    assert verdicts == [True, False, False, True]
