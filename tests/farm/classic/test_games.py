"""Dealing, playing and scoring classic games."""

from random import Random

import pytest

from sweep_core.errors import InputError, SweepfarmError
from sweep_core.game.geometry import BEGINNER, EXPERT, Shape
from sweep_core.game.layout import FirstClick, Layout
from sweep_core.solver import Decision, Policy, policy_named
from sweep_farm.classic import load_policy
from sweep_farm.classic.batches import batches, play_here
from sweep_farm.classic.games import Dealer, play, play_batch
from sweep_farm.classic.scores import Scores, paired_interval
from sweep_farm.learner.policy import LearnedPolicy
from sweep_farm.learner.policy_file import Training


def test_a_game_is_fixed_by_its_seed_and_number_alone():
    def mines(seed, number, policy="best"):
        return Dealer(EXPERT, seed=seed).deal(number, policy_named(policy))[0].mines

    assert mines(1, 23) == mines(1, 23, "random")
    assert mines(12, 3) != mines(1, 23) != mines(1, 24)


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize(
    ("rule", "can_be_mine", "can_be_number"),
    [("none", True, True), ("safe", False, True), ("opening", False, False)],
)
def test_the_first_click_gets_what_it_is_promised(rule, can_be_mine, can_be_number, fixed):
    layout = Layout.random(BEGINNER, Random(0)) if fixed else None
    dealer = Dealer(BEGINNER, FirstClick(rule), layout=layout)
    deals = [dealer.deal(number, policy_named("best")) for number in range(100)]
    assert any(dealt.is_mine[first] for dealt, first in deals) == can_be_mine
    assert any(dealt.values[first] for dealt, first in deals) == can_be_number


def test_a_layout_with_no_opening_is_refused_under_that_rule():
    layout = Layout(Shape(3, 3, 1), [4])
    with pytest.raises(InputError, match="opening"):
        Dealer(layout.shape, FirstClick.OPENING, layout=layout).deal(0, policy_named("best"))


def test_scores_do_not_depend_on_how_games_are_split():
    dealer, policies = Dealer(BEGINNER), [policy_named("best"), policy_named("rules")]
    whole, pieces = play_batch(dealer, policies, range(50)), Scores(2)
    for numbers in batches(dealer, 50, workers=7):
        pieces.add(play_batch(dealer, policies, numbers))
    assert (pieces.games, pieces.outcomes, pieces.guesses) == (50, whole.outcomes, whole.guesses)


def test_play_ends_after_the_batch_in_which_it_was_asked_to():
    played = []
    for scores in play_here(Dealer(EXPERT), [policy_named("random")], 10**12, lambda: bool(played)):
        played.append(scores)
    assert len(played) == 1


def test_a_policy_that_makes_no_move_is_an_error_and_not_a_hang():
    class Idle(Policy):
        def choose(self, position):
            return Decision((0,))

    with pytest.raises(SweepfarmError, match="Idle revealed nothing"):
        play(Idle(), Layout(Shape(3, 3, 1), [4]), 0)


def test_a_summary_pairs_policies_game_by_game():
    scores = Scores(2)
    scores.outcomes.update({(True, True): 50, (True, False): 12, (False, True): 2})
    scores.outcomes[False, False], scores.cpu_s = 36, [0.5, 0.1]
    summary = scores.summary(["one", "other"])
    assert (summary["games"], summary["wins"], summary["cpu_ms_per_game"]) == (100, 62, 5)
    assert summary["policies"][1]["wins"] == 52
    (pair,) = summary["differences"]
    assert (pair["policy"], pair["against"], pair["difference"]) == ("one", "other", 0.1)
    assert pair["interval"] == pytest.approx((0.0261, 0.1700), abs=1e-4)


@pytest.mark.parametrize(("ahead", "behind"), [(0.02, 0.005), (0.3, 0.1)])
def test_the_paired_interval_holds_the_truth_about_95_times_in_100(ahead, behind):
    rng, held = Random(0), 0
    for _ in range(1000):
        games = rng.choices("+-=", [ahead, behind, 1 - ahead - behind], k=300)
        low, high = paired_interval(games.count("+"), games.count("-"), 300)
        held += low <= ahead - behind <= high
    assert 930 <= held <= 980


def test_policies_load_by_name_and_anything_else_must_be_a_file():
    assert load_policy(" Best ") is policy_named("best")
    with pytest.raises(InputError, match="use random, rules, safest, best or a file"):
        load_policy("bets")


def test_only_a_policy_that_calls_the_solver_waits_for_it_to_compile(monkeypatch):
    calls, learned = [], LearnedPolicy(Training(BEGINNER).windows)
    monkeypatch.setattr("sweep_core.solver.warm_up", lambda: calls.append("compiled"))
    assert play_batch(Dealer(BEGINNER), [learned], range(2)).games == 2
    assert not calls
    play_batch(Dealer(BEGINNER), [learned, policy_named("random")], range(2))
    assert calls == ["compiled"]
