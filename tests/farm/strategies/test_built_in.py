"""The built-in strategies, played in the simulator."""

import pickle
import subprocess
import sys
from dataclasses import replace
from random import Random

import pytest

from sweep_core.errors import InputError
from sweep_core.game.geometry import BEGINNER, EXPERT, Shape
from sweep_core.game.layout import Layout
from sweep_core.latency import Uniform
from sweep_core.settings import Settings, parse_settings
from sweep_core.wire import MOVES, Endpoint
from sweep_farm.policy import Hedge, RequestPolicy
from sweep_farm.runner import StrategyRunner
from sweep_farm.simulator import requests
from sweep_farm.simulator.hardware import FREE, TYPICAL, Cluster
from sweep_farm.simulator.sample import Sampler
from sweep_farm.strategies.bands import band_clues
from sweep_farm.strategies.clues import CONTRADICTION
from sweep_farm.strategies.configs import BlindConfig, FastConfig, PerfectConfig, solved_points
from sweep_farm.strategies.perfect import UNANSWERED
from sweep_farm.strategies.queries import QueryBudget
from sweep_farm.strategy import Ledger, Reply, Table
from sweep_farm.tuning import STRATEGY_NAMES, check_strategy, choose_strategy

DEFAULTS = Settings()
BUDGETS = [QueryBudget(), QueryBudget(4.5, 0, depth=1), QueryBudget(0, 0, ask_mines=True)]
AWKWARD_SHAPES = [
    Shape(*sizes)
    for sizes in [
        (1, 1, 0),
        (1, 1, 1),
        (2, 2, 0),
        (2, 2, 1),
        (2, 2, 4),
        (1, 8, 3),
        (14, 2, 14),
        (5, 5, 12),
        (8, 9, 36),
        (11, 11, 60),
        (9, 9, 80),
    ]
]


def choose(spec, settings=DEFAULTS, **options):
    return choose_strategy(
        spec, settings, workers=1, shards=1, boards=settings.max_boards, **options
    )


def play(config, settings=DEFAULTS, boards=10):
    """Simulate one board at a time, and return the sample and the ledger."""
    sampler = Sampler(config.load(settings), settings, Cluster(1), FREE)
    stats = sampler.play(boards)
    assert not stats.failures
    return stats, sampler.simulator.ledger


def tamper(monkeypatch, change):
    """Pass every reply of the simulated server through `change(reply, board)`."""

    honest = requests.answer

    def answer(board, request, rng):
        return change(honest(board, request, rng), board)

    monkeypatch.setattr(requests, "answer", answer)


@pytest.mark.parametrize("budget", BUDGETS, ids=str)
@pytest.mark.parametrize("shape", [*AWKWARD_SHAPES, BEGINNER, EXPERT], ids=str)
def test_perfect_is_perfect(shape, budget):
    stats, ledger = play(PerfectConfig(budget), Settings(shape), 1 + 300 // max(shape.cells, 30))
    assert stats.perfect_share == 1
    assert not ledger.warnings


def test_perfect_solves_a_large_dense_board_whose_values_leave_it_open():
    settings = Settings(Shape(62, 62, 1922))
    assert play(choose("perfect", settings), settings, 1)[0].perfect_share == 1


@pytest.mark.parametrize("shape", [Shape(2, 2, 0), Shape(5, 5, 12), BEGINNER], ids=str)
def test_cpsat_alone_is_perfect_and_no_other_engine_is_used(shape):
    settings = replace(DEFAULTS, shape=shape, base_latency=dict.fromkeys(Endpoint, Uniform(9, 9)))
    stats, ledger = play(choose("perfect", settings, solver="cpsat"), settings, 3)
    assert stats.perfect_share == 1
    assert set(ledger.solves) == {"cpsat"}
    assert set(ledger.proved) == {"cpsat"}


def test_cpsat_alone_solves_a_large_dense_board_that_needs_the_bands():
    settings = Settings(Shape(35, 35, 500))
    assert play(choose("perfect", settings, solver="cpsat"), settings, 1)[0].perfect_share == 1


def test_by_default_cpsat_is_first_to_prove_cells_and_every_cell_counts_once():
    stats, ledger = play(choose("perfect"), boards=20)
    assert stats.perfect_share == 1
    assert set(ledger.proved) == {"propagation", "cpsat"}
    assert ledger.proved.total() == 20 * BEGINNER.cells
    assert ledger.proved_boards["propagation"] == 20 > ledger.proved_boards["cpsat"] >= 10


def test_a_busy_worker_lists_layouts_in_place_of_cpsat():
    settings = Settings(max_boards=60)
    sampler = Sampler(choose("perfect", settings).load(settings), settings, Cluster(60), TYPICAL)
    sampler.play(1)
    ledger = sampler.simulator.ledger
    ledger.solves.clear()  # a worker's first boards find it idle
    assert sampler.play(40).perfect_share == 1
    assert ledger.solves["counting"] > 10 * ledger.solves["cpsat"]


@pytest.mark.parametrize(
    ("variables", "options", "copies"),
    [
        ({}, {}, 3),
        ({"LATENCY__IS_SPACE_BLANK": 250}, {}, 1),
        ({"APP__MAX_BOARDS": 50}, {}, 1),
        ({"APP__HANDLERS": 5000}, {}, 1),
        ({}, {"connections": 1000}, 1),
        ({}, {"policy": RequestPolicy(hedge=Hedge(95))}, 1),
    ],
)
def test_blank_questions_get_copies_only_where_they_can_help(variables, options, copies):
    assert choose("perfect", parse_settings(variables), **options).config.budget.copies == copies


def test_perfect_stays_perfect_when_a_third_of_all_answers_are_lost(monkeypatch):
    rng = Random(1)
    tamper(monkeypatch, lambda reply, _: Reply(*reply[:2], None) if rng.random() < 0.3 else reply)
    for budget in BUDGETS:
        assert play(PerfectConfig(budget))[0].perfect_share == 1


def test_perfect_gives_a_board_up_when_no_question_is_ever_answered(monkeypatch):
    tamper(monkeypatch, lambda reply, _: reply._replace(answer=None))
    assert play(PerfectConfig(QueryBudget(4.5, 0)), boards=2)[1].warnings == {UNANSWERED: 2}


@pytest.mark.parametrize("config", [PerfectConfig(QueryBudget(0, 1)), FastConfig()], ids=str)
def test_a_server_that_overstates_mines_values_costs_a_warning_and_not_the_run(monkeypatch, config):
    def overstate(reply, board):
        is_value = reply.endpoint in (Endpoint.HIT, Endpoint.GET_SPACE_VALUE)
        extra = board.layout.is_mine[reply.cell] if is_value else 0
        return reply._replace(answer=reply.answer + 1) if extra else reply

    tamper(monkeypatch, overstate)
    stats, ledger = play(config, boards=20)
    assert ledger.warnings[CONTRADICTION] > 0
    assert stats.points_per_board > 0
    assert min(board.requests for board in stats.boards) > BEGINNER.cells  # none is left bare


@pytest.mark.parametrize("seed", range(30))
def test_band_clues_are_true_and_settle_every_cell_unless_a_side_is_2_mod_3(seed):
    rng = Random(seed)
    width, height = rng.randint(1, 12), rng.randint(1, 12)
    layout = Layout.random(Shape(width, height, rng.randint(0, width * height)), rng)
    clues = list(band_clues(layout.shape, list(layout.values)))
    assert all(sum(layout.is_mine[cell] for cell in clue.cells) == clue.mines for clue in clues)
    singles = {clue.cells for clue in clues if len(clue.cells) == 1}
    assert (len(singles) == width * height) == (2 not in (width % 3, height % 3))


def test_serial_never_has_two_requests_in_flight():
    stats, _ = play(choose("serial"), boards=3)
    assert stats.perfect_share == 1
    assert stats.requests_in_flight == pytest.approx(1, abs=0.001)


def test_blind_flags_each_cell_once_and_does_nothing_else():
    table = Table(BEGINNER, DEFAULTS.latency, Random(0), Ledger())
    orders = StrategyRunner(choose("blind").load(DEFAULTS), table).step((), 0)
    assert orders == [(Endpoint.FLAG, cell) for cell in range(81)]


def test_fast_outscores_blind_and_perfect_at_the_default_settings():
    fast, blind, perfect = (
        play(choose(name), boards=boards)[0].points_per_second
        for name, boards in (("fast", 200), ("blind", 200), ("perfect", 40))
    )
    assert fast > 1.2 * max(blind, perfect)


@pytest.mark.parametrize(
    "config",
    [
        FastConfig(),
        FastConfig(0, asks=True),
        FastConfig(4, 0, request_price=0.9, flag_after=float("inf")),
    ],
    ids=str,
)
@pytest.mark.parametrize("shape", [*AWKWARD_SHAPES, EXPERT], ids=str)
def test_guessing_ends_on_any_board_without_a_refused_move(monkeypatch, shape, config):
    def expect_an_answer(reply, _):
        assert reply.endpoint not in MOVES or reply.answer is not None
        return reply

    tamper(monkeypatch, expect_an_answer)
    assert not play(config, Settings(shape), 3)[1].warnings


def test_solved_points_is_the_mean_score_of_perfect_boards_without_their_bonus():
    shape = Shape(4, 3, 5)
    settings = Settings(shape, dict.fromkeys(Endpoint, Uniform(1, 1)))
    stats, _ = play(PerfectConfig(QueryBudget()), settings, 300)
    assert stats.points_per_board / 1.25 == pytest.approx(solved_points(shape), rel=0.03)


@pytest.mark.parametrize(
    ("name", "variables", "kind"),
    [
        ("fast", {"LATENCY__GET_SPACE_VALUE": "5"}, PerfectConfig),
        ("fast", {"LATENCY__HIT": "400"}, BlindConfig),
        ("auto", {"LATENCY__HIT": "400"}, BlindConfig),
        ("auto", {"LATENCY__HIT": "2"}, FastConfig),
    ],
)
def test_the_chosen_strategy_follows_the_server(name, variables, kind):
    chosen = choose(name, parse_settings(variables))
    assert isinstance(chosen.config, kind)
    assert str(chosen.config) in chosen.reason


def test_auto_keeps_fewer_boards_and_saves_requests_when_cpu_is_the_limit():
    chosen = choose("auto", Settings(max_boards=100_000), solver="cpsat")
    assert chosen.boards < 20_000
    assert chosen.config.budget.blank_spacing > 1
    assert "CPU is the limit" in chosen.reason


@pytest.mark.parametrize("name", sorted(set(STRATEGY_NAMES) - {"auto"}))
def test_a_choice_can_travel_to_a_worker(name):
    chosen = choose(f" {name.upper()} ")
    assert pickle.loads(pickle.dumps(chosen)) == chosen
    assert chosen.name == name


@pytest.mark.parametrize(
    ("spec", "solver", "message"),
    [
        ("prefect", "auto", "did you mean perfect"),
        ("", "auto", "path/to/file.py:Class"),
        ("fast", "cpsat", "probabilities"),
        ("perfect", "z3", "not a solver"),
    ],
)
def test_a_wrong_choice_is_refused_with_the_cause(spec, solver, message):
    with pytest.raises(InputError, match=message):
        check_strategy(spec, solver)


def test_choosing_perfect_loads_no_solver_and_playing_it_needs_no_numba():
    script = (
        "import sys; from sweep_core.settings import Settings\n"
        "from sweep_farm.tuning import choose_strategy\n"
        "choice = choose_strategy('perfect', Settings(), workers=1, shards=1, boards=5)\n"
        "assert not {'ortools', 'numba'} & set(sys.modules)\n"
        "choice.load(Settings())\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
