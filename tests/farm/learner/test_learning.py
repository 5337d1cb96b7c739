import pickle
import subprocess
import sys
from pathlib import Path
from random import Random

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_core.errors import InputError
from sweep_core.game.classic import ClassicGame
from sweep_core.game.geometry import BEGINNER, Shape
from sweep_core.game.layout import Layout
from sweep_core.game.position import COVERED, FLAGGED, Position
from sweep_core.solver import Decision
from sweep_farm.classic.games import Dealer, play
from sweep_farm.learner import load_learned_policy, windows
from sweep_farm.learner.policy import LearnedPolicy
from sweep_farm.learner.policy_file import Milestone, Training, read_training, write_training
from sweep_farm.learner.ratings import BoardRater, WeightTable
from sweep_farm.learner.rewards import RewardedGame
from sweep_farm.learner.rollout import RolloutWorker
from sweep_farm.learner.weights import WINDOW, merge, no_windows


def trained(rounds, games=200):
    """What two workers learn together."""
    known, rng = no_windows(), Random(0)
    for _ in range(rounds):
        workers = [RolloutWorker(known, BEGINNER, rng) for _ in range(2)]
        for worker in workers * games:
            worker.play()
        known = merge(known, [worker.result().changes for worker in workers])
    return known


def win_rate(known, games=300):
    policy, dealer = LearnedPolicy(known), Dealer(BEGINNER)
    return sum(play(policy, *dealer.deal(number, policy))[0] for number in range(games)) / games


@pytest.fixture(scope="module")
def known():
    return trained(rounds=15)


def test_it_starts_from_nothing_and_learns_to_win(known):
    assert win_rate(no_windows()) < 0.02
    assert win_rate(known) > 0.75


def test_it_learns_whatever_is_rewarded(monkeypatch):
    def first_move(known):
        view = bytes([1] + [COVERED] * 80)
        return LearnedPolicy(known).choose(Position(BEGINNER, view)).reveal[0]

    beside_the_one = BEGINNER.neighbours[0]
    assert first_move(trained(rounds=2)) not in beside_the_one
    reveal = RewardedGame.reveal
    monkeypatch.setattr(RewardedGame, "reveal", lambda game, cell: -reveal(game, cell))
    assert first_move(trained(rounds=2)) in beside_the_one


def test_training_and_playing_load_no_part_of_the_solver():
    script = (
        "import sys; from sweep_farm.learner import policy, rollout;"
        "from sweep_core.game.geometry import BEGINNER;"
        "policy.LearnedPolicy(rollout.run_rollout(rollout.no_windows(), BEGINNER, 0.05).changes);"
        "print(*(name for name in sys.modules if name.startswith('sweep_core.solver.')))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name.rpartition(".")[2] for name in loaded} == {"policy", "kernels", "compiler"}


def windows_of(grid):
    """Each covered cell's keys, in a grid of their own."""
    height, width = grid.shape
    padded, keys = windows.padded_board(width, height), np.empty(windows.MOST_WINDOWS, np.int64)
    windows.load_view(
        padded, np.where(grid == FLAGGED, COVERED, grid).astype(np.uint8).ravel(), width
    )
    for cell in np.flatnonzero(grid == FLAGGED):
        windows.mark(padded, cell, width)
    found = np.full(grid.size, "", object)
    for cell in np.flatnonzero(grid == COVERED):
        found[cell] = str(sorted(keys[: windows.read_windows(padded, cell, width, keys)]))
    return found.reshape(grid.shape)


@pytest.mark.parametrize("seed", range(10))
def test_windows_are_the_same_in_every_orientation(seed):
    rng, shape = Random(seed), Shape(7, 5, 8)
    game = ClassicGame(layout := Layout.random(shape, rng))
    for cell in rng.sample(range(shape.cells), 15):
        (game.toggle_flag if layout.is_mine[cell] else game.reveal)(cell)
    grid = np.array(game.view).reshape(5, 7)
    upright = windows_of(grid)
    assert len(set(upright.flat)) > 3
    for turn in np.flipud, np.fliplr, np.transpose, np.rot90:
        assert (windows_of(turn(grid).copy()) == turn(upright)).all()


def test_marking_a_cell_is_the_same_as_finding_it_marked():
    marked, found = windows.padded_board(3, 2), windows.padded_board(3, 2)
    windows.load_view(marked, np.array([1, 9, 9, 1, 2, 9], np.uint8), 3)
    windows.mark(marked, 1, 3)
    windows.load_view(found, np.array([1, windows.MARKED, 9, 1, 2, 9], np.uint8), 3)
    assert (marked == found).all()


def test_a_rating_settles_on_the_odds_of_the_rewards():
    rater = BoardRater(WeightTable(no_windows(), room=1), Shape(1, 1, 0))
    rater.rate(view := bytearray([COVERED]))
    for reward in [10.0, 10.0, -10.0, 10.0] * 2000:
        rater.learn(0, reward)
    rater.rate(view)
    assert rater.ratings[0] == pytest.approx(np.log(3), abs=0.02)


def test_a_table_takes_no_more_windows_than_it_has_room_for():
    rater = BoardRater(table := WeightTable(no_windows(), room=2), Shape(3, 2, 2))
    rater.rate(bytearray([1, 2, 1, COVERED, COVERED, COVERED]))
    rater.learn(4, 10.0)
    assert (np.count_nonzero(table.keys), table.room) == (2, 0)


def test_changes_are_weighted_by_their_evidence():
    def rows(*each):
        return np.array(list(each), WINDOW)

    changes = [rows((9, 4.0, 1.0), (2, 1.0, 2.0)), rows((9, 8.0, 3.0)), rows()]
    merged = merge(rows((5, 1.0, 1.0), (9, -1.0, 10.0)), changes)
    assert merged.tolist() == [(2, 1.0, 2.0), (5, 1.0, 1.0), (9, 6.0, 14.0)]
    assert len(merge(no_windows(), [no_windows()])) == 0


@given(st.integers(1, 9), st.integers(1, 9), st.floats(0, 0.99), st.randoms(use_true_random=True))
def test_it_finishes_any_board(known, width, height, density, rng):
    shape = Shape(width, height, int(width * height * density))
    policy, game = LearnedPolicy(known), ClassicGame(Layout.random(shape, rng, [0]))
    while not game.over:
        decision = policy.choose(game.position())
        assert decision.reveal and 0 < decision.risk <= 1
        assert {game.view[cell] for cell in decision.reveal} == {COVERED}
        game.reveal(decision.reveal[0])


def test_flags_are_no_evidence_and_the_last_cells_are_the_mines(known):
    policy, shape = pickle.loads(pickle.dumps(LearnedPolicy(known))), Shape(4, 1, 1)
    assert policy.choose(Position(shape, bytes([0, 1, COVERED, FLAGGED]))).reveal == (3,)
    assert policy.choose(Position(shape, bytes([0, 1, FLAGGED, 1]))) == Decision((), (2,))


@pytest.fixture
def saved(known):
    history = [Milestone(), Milestone(1.5, 10, 3, 2, 40)]
    write_training(path := Path("saved.policy"), Training(Shape(5, 4, 3), known[:40], history))
    return path


def test_a_file_holds_all_that_was_written(known, saved):
    training = read_training(saved)
    assert (training.shape, training.history[1]) == (Shape(5, 4, 3), (1.5, 10, 3, 2, 40))
    assert (training.windows == known[:40]).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2, "windows": "unheard of"}, "format version 2"),
        ({"kind": "replay"}, "not a file from `train`"),
        ({"windows": bytes(24)}, "checksum"),
        ({"board": {"width": 0, "height": 1, "mines": 0}}, "sides"),
        ({"board": {"width": 5, "height": 4, "mines": 2}}, "checksum"),
        ({"history": [[0.0, 1, 1, 9, 0]]}, "checksum"),
        ({"history": []}, "history"),
    ],
)
def test_a_changed_file_is_refused(saved, change, cause):
    saved.write_bytes(msgspec.msgpack.encode(msgspec.msgpack.decode(saved.read_bytes()) | change))
    with pytest.raises(InputError, match=cause):
        load_learned_policy(saved)


@pytest.mark.parametrize("rows", [[(1, np.nan, 1)], [(0, 1, 1)], [(1, 1, -2)], [(1, 1, 1)] * 2])
def test_windows_that_would_derail_the_kernels_are_refused(rows):
    write_training(Path("odd"), Training(BEGINNER, np.array(rows, WINDOW)))
    with pytest.raises(InputError, match="damaged"):
        read_training(Path("odd"))


def test_a_cut_or_corrupted_file_never_gives_another_training(known, saved):
    whole, sound, rng = saved.read_bytes(), read_training(saved), Random(0)
    for at in [*range(150), *rng.sample(range(len(whole)), 50)]:
        for data in whole[:at], whole[:at] + rng.randbytes(1) + whole[at + 1 :]:
            saved.write_bytes(data)
            try:
                read = read_training(saved)
                assert (read.shape, read.history) == (sound.shape, sound.history)
                assert (read.windows == known[:40]).all()
            except InputError as error:
                assert "saved.policy" in str(error)
