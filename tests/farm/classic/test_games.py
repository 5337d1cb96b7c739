"""Dealing, playing and scoring classic games."""

import heapq
from pathlib import Path
from random import Random

import pytest

from sweep_core.errors import InputError, SweepfarmError
from sweep_core.game.geometry import BEGINNER, EXPERT, Shape
from sweep_core.game.layout import FirstClick, Layout
from sweep_core.solver import Decision, Policy, policy_named
from sweep_core.solver.policies import RulesPolicy
from sweep_farm.classic import load_policy, warm_up_for
from sweep_farm.classic.batches import BATCH_S, BenchState, PlayedBatch, play_here
from sweep_farm.classic.games import Dealer, play, play_batch
from sweep_farm.classic.scores import Scores, paired_interval
from sweep_farm.learner.policy import LearnedPolicy
from sweep_farm.learner.policy_file import Training
from sweep_farm.nodes import WorkerTime, this_node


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
    *_, state = play_here(dealer, policies, 50, lambda: False)
    whole, pieces = play_batch(dealer, policies, range(50)), state.scores
    assert state.batches > 5
    assert (pieces.games, pieces.outcomes, pieces.guesses) == (50, whole.outcomes, whole.guesses)


@pytest.mark.parametrize("game_s", [1e-4, 0.03, 0.8])
@pytest.mark.parametrize("workers", [2, 16])
def test_batches_are_long_at_any_cost_of_a_game_and_end_together(game_s, workers):
    games, node = int(20 * workers / game_s), this_node()
    state, playing, handed_out, lengths_s = BenchState(games, 1), [], 0, []
    state.start_clock()
    idle, now_s, ends_s = list(range(workers)), 0, {}
    while state.scores.games < games:
        while idle and state.games_left:
            numbers = state.next_batch(workers)
            assert numbers.start == handed_out
            handed_out = numbers.stop
            lengths_s.append(game_s * len(numbers))
            heapq.heappush(playing, (now_s + lengths_s[-1], idle.pop(), len(numbers)))
        now_s, worker, played = heapq.heappop(playing)
        (scores := Scores(1)).outcomes[True,] = played
        state.add(PlayedBatch(scores, WorkerTime(game_s * played)), node, worker)
        idle.append(worker)
        ends_s[worker] = now_s
    assert max(ends_s.values()) - min(ends_s.values()) <= 1.01 * game_s
    assert max(lengths_s) <= 1.01 * max(BATCH_S, game_s)
    assert len(lengths_s) < 100 * workers


def test_games_that_are_handed_back_are_handed_out_again():
    state = BenchState(3, 1)
    lost, _ = state.next_batch(1), state.next_batch(1)
    state.hand_back(lost)
    assert [*state.next_batch(1), *state.next_batch(1), state.games_left] == [0, 2, 0]


@pytest.mark.parametrize("name", ["safest", "best"])
def test_cpsat_makes_the_proofs_and_wins_the_same_games_even_out_of_time(name, monkeypatch):
    dealer = Dealer(Shape(8, 8, 13))

    def outcomes(solver):
        policy = load_policy(name, solver)
        return [play(policy, *dealer.deal(number, policy)) for number in range(20)]

    usual = outcomes("auto")
    assert {won for won, guesses in usual if guesses} == {True, False}
    with monkeypatch.context() as patch:
        choose = RulesPolicy.choose

        def only_guess(policy, position):
            decision = choose(policy, position)
            assert decision.risk > 0
            return decision

        patch.setattr(RulesPolicy, "choose", only_guess)
        assert outcomes("cpsat") == usual
    monkeypatch.setattr("sweep_core.solver.estimates.PROVER_SECONDS", 0)
    assert outcomes("cpsat") == usual


def test_cpsat_is_refused_to_a_policy_that_would_not_use_it():
    learned = str(Path(__file__).parents[2] / "stored/v1/learned.policy")
    for spec in "random", "rules", learned:
        with pytest.raises(InputError, match="use safest or best, or drop --solver"):
            load_policy(spec, "cpsat")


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
    monkeypatch.setattr("sweep_core.solver.warm_up", calls.append)
    assert len(list(play_here(Dealer(BEGINNER), [learned], 2, lambda: False))) == 2
    assert not calls
    list(play_here(Dealer(BEGINNER), [learned, policy_named("random")], 2, lambda: False))
    warm_up_for([learned, policy_named("best", "cpsat")])
    assert calls == ["auto", "cpsat"]
