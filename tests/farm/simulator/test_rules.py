"""The simulator answers as the server does."""

from random import Random

import pytest

from sweep_core.game.contest import ContestBoard
from sweep_core.game.geometry import BEGINNER, Shape
from sweep_core.game.layout import Layout
from sweep_core.settings import Settings
from sweep_core.wire import MOVES, QUESTIONS, Endpoint
from sweep_farm.simulator.requests import answer
from sweep_farm.strategy import Reply, Request
from sweep_server.contest.referee import Referee

ANSWER_KEYS = {Endpoint.HIT: "value", Endpoint.FLAG: "flagged"}


def served(referee, board_id, request):
    """The referee's reply, as a strategy would get it."""
    y, x = divmod(request.cell, referee.settings.shape.width)
    _, status, content = referee.rule(0, request.endpoint, board_id, x, y)
    if status != 200:
        return Reply(*request, None)
    key = ANSWER_KEYS.get(request.endpoint, "answer")
    return Reply(*request, content[key], content.get("type") == "MINE")


@pytest.mark.parametrize("seed", range(30))
def test_the_simulator_and_the_referee_give_the_same_answers_and_score(seed):
    rng = Random(seed)
    width, height = rng.randint(1, 7), rng.randint(1, 7)
    shape = Shape(width, height, rng.randint(0, width * height))
    referee = Referee(Settings(shape, seed=seed))
    board_id = referee.rule(0, Endpoint.BOARD, "", 0, 0)[2]["id"]
    board = ContestBoard(Layout.random(shape, Random(seed)))

    for _ in range(8 * shape.cells):
        request = Request(rng.choice(sorted(MOVES | QUESTIONS)), rng.randrange(shape.cells))
        # Each side fails mine questions at random, so both outcomes of those are compared.
        tries = range(100 if request.endpoint is Endpoint.IS_SPACE_A_MINE else 1)
        simulated = {answer(board, request, rng) for _ in tries}
        assert simulated == {served(referee, board_id, request) for _ in tries}

    checked = referee.rule(0, Endpoint.CHECK, board_id, 0, 0)[2]()
    assert checked["board"] == board.score()._asdict()


@pytest.mark.parametrize("endpoint", sorted(set(Endpoint) - MOVES - QUESTIONS))
def test_an_endpoint_that_is_not_about_a_space_is_an_error(endpoint):
    board = ContestBoard(Layout.random(BEGINNER, Random(0)))
    with pytest.raises(KeyError):
        answer(board, Request(endpoint, 0), Random(0))
