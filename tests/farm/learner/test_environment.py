import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from sweep_core.errors import InputError

NAME = "sweep_farm.learner.environment:Sweepfarm/Minesweeper-v0"


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")  # those are of earlier tests
@pytest.mark.parametrize("options", [{}, {"board": "7x3/4", "first_click": " Opening"}])
def test_it_passes_gymnasiums_own_check(options):
    check_env(gymnasium.make(NAME, render_mode="ansi", **options).unwrapped)


def test_rewards_and_endings():
    env, endings = gymnasium.make(NAME, board="3x1/1", render_mode="ansi"), set()
    for seed in range(20):
        board, _ = env.reset(seed=seed)
        assert board.tolist() == [[9, 9, 9]]
        board, reward, ended, _, info = env.step(1)
        assert (board.tolist(), reward, ended) == ([[9, 1, 9]], 10, False)
        assert info["action_mask"].tolist() == [1, 0, 1]
        _, reward, ended, cut_off, info = env.step(env.action_space.sample(np.int8([1, 0, 0])))
        endings.add((env.render(), reward, ended, cut_off, info["won"]))
    assert endings == {("01#", 10, True, False, True), ("*1#", -10, True, False, False)}


def test_an_agent_stuck_on_an_open_cell_earns_nothing_and_is_cut_off():
    env = gymnasium.make(NAME, board="3x1/1")
    env.reset(seed=0)
    steps = [env.step(1)[1:4] for _ in range(3)]
    assert steps == [(10, False, False), (0, False, False), (0, False, True)]
    with pytest.raises(InputError, match="from 0 to 2"):
        env.step(-1)


@pytest.mark.parametrize(
    "options", [{"board": "3x3/1", "first_click": "opening"}, {"first_click": "lucky"}]
)
def test_a_promise_that_cannot_be_kept_is_refused(options):
    with pytest.raises(InputError, match=r"first.click"):
        gymnasium.make(NAME, **options)
