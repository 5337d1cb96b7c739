import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sweep_core.errors import InputError
from sweep_core.wire import Endpoint
from sweep_lab.experiments.examples import examples, find_plan
from sweep_lab.experiments.plan import read_plan
from sweep_lab.experiments.plan_file import parse_target
from sweep_lab.experiments.secrets import text_without_secrets
from sweep_lab.workloads.registry import WORKLOADS
from sweep_lab.workloads.run import RunWorkload
from tests.lab.experiments.made_up import plan_of

PLAN = """
duration = "10s"
repeats = 3
[set]
APP__MAX_BOARDS = 20
[vary]
LATENCY__HIT = ["5", "20,50", "200"]
strategy = ["perfect", "blind"]
"""
STRATEGY = """
from sweep_farm.strategy import Check, Strategy
class Mine(Strategy):
    def play(self, replies, elapsed_s):
        return [Check()]
"""


def test_a_plan_is_every_combination():
    plan = plan_of(PLAN)
    assert plan.design.trials == 18
    assert plan.design.points[3].label == "LATENCY__HIT=20,50, strategy=blind"
    assert plan.setups[3].workload == RunWorkload(duration_s=10, strategy="blind")
    assert plan.setups[3].settings.latency[Endpoint.HIT].longest == 0.05
    assert plan.setups[3].settings.max_boards == 20
    assert [axis.positions for axis in plan.design.sweeps[0].axes] == [[5, 35, 200], None]


def test_each_repeat_visits_every_point_in_its_own_order_on_one_seed():
    plan = plan_of(f"seed = 7{PLAN}")
    schedule = plan.design.schedule()
    orders = [tuple(slot.point for slot in schedule[start : start + 6]) for start in (0, 6, 12)]
    assert [sorted(order) for order in orders] == [list(range(6))] * 3
    assert len(set(orders)) == 3
    seeds = [{setup.settings_for(repeat).seed for setup in plan.setups} for repeat in range(3)]
    assert seeds == [{7}, {8}, {9}]


def test_sweeps_share_the_point_that_both_pass_through():
    design = plan_of(
        '[[vary]]\nLATENCY__HIT = [5, "20,50"]\n[[vary]]\nLATENCY__FLAG = ["20-50", 90]'
    ).design
    assert [sweep.points for sweep in design.sweeps] == [[0, 1], [1, 2]]


def test_joined_names_move_together():
    plan = plan_of('[vary]\n"workers + APP__MAX_BOARDS" = [[1, 5], [2, 10], 3]')
    pairs = [(setup.workload.workers, setup.settings.max_boards) for setup in plan.setups]
    assert pairs == [(1, 5), (2, 10), (3, 3)]


def test_an_option_of_load_makes_it_a_load_plan():
    plan = plan_of('threshold = ["p99<80ms"]\nshards = 2\n[vary]\nrate = [100, "250/s"]')
    assert plan.design.command == "load"
    assert [(setup.workload.rate, setup.workload.shards) for setup in plan.setups] == [
        (100, 2),
        (250, 2),
    ]


@pytest.mark.parametrize(
    "retyped",
    [
        "\ufeff" + PLAN.replace("\n", "\r\n"),
        PLAN.lower().replace("strategy", "Strategy").replace("blind", " Blind "),
        PLAN.upper(),
        PLAN.replace('"5"', "5.0").replace("20,50", "20 - 50 ms").replace('"200"', '"0.2s"'),
        PLAN.replace('"20,50"', "[20, 50]").replace('"10s"', "10"),
        PLAN.replace("[set]\n", "") + "# a comment",
        "title = 'Another title'\ntarget = 3000\n[set]" + PLAN.replace("[set]\n", ""),
    ],
)
def test_a_plan_as_people_type_it_is_the_same_experiment(retyped):
    assert plan_of(retyped).design.digest == plan_of(PLAN).design.digest


def test_whatever_can_change_the_figures_changes_the_digest(monkeypatch):
    edits = [("10s", "11s"), ("= 3", "= 4"), ("= 20", "= 21"), ('"5"', '"6"'), ("blind", "serial")]
    digests = [plan_of(PLAN.replace(*edit)).design.digest for edit in edits]
    digests += [plan_of(PLAN).design.digest, read_plan(Path("plan.toml"), "auto").design.digest]
    monkeypatch.setenv("LATENCY__FLAG", "1")
    digests.append(plan_of(PLAN).design.digest)
    assert len(set(digests)) == len(digests)


def test_a_strategy_beside_the_plan_is_part_of_it():
    Path("plans").mkdir()
    Path("plans/mine.py").write_text(STRATEGY)
    before = plan_of('strategy = "mine.py:Mine"', "plans/plan.toml")
    before.setups[0].check_unchanged()
    Path("plans/mine.py").write_text(f"{STRATEGY}\nEDITED = True")
    assert read_plan(Path("plans/plan.toml")).design.digest != before.design.digest
    with pytest.raises(InputError, match="changed while"):
        before.setups[0].check_unchanged()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing yet", "is empty"),
        ("duration = 10s", "in quotes"),
        ("repeats = 0", "repeats is a whole number"),
        ("repeats = 10001", "10,001 trials"),
        ("repeat = 2", "did you mean repeats"),
        ("LATENCY_HIT = 2", "did you mean LATENCY__HIT"),
        ("workers = 2\n[set]\nWorkers = 3", "set twice"),
        ("workers = 2.5", "workers=2.5"),
        ("workers = 2\nmin_workers = 3", "min-workers"),
        ("target = -1", "above zero"),
        ("out = 'x'", "experiment --out"),
        ("command = 'run'\nrate = 5", "not an option of run"),
        ("server = 'localhost'\nAPP__MAX_BOARDS = 9", "is for its own server"),
        ("[set]\nLATENCY__HIT = [20, 50]", "belongs under"),
        ("[varry]\nworkers = [1]", "not part of a plan"),
        ("[vary]\nLATENCY__HIT = '5,20'", "takes a list"),
        ("[vary]\nLATENCY__HIT = []", "takes a list"),
        ("[vary]\nLATENCY__HIT = [5, '5ms']", "one value twice"),
        ("[vary]\nLATENCY__HIT = [5, 'slow']", "LATENCY__HIT='slow'"),
        ("[vary]\nstrategy = ['perfect', 'prefect']", "did you mean perfect"),
        ("[vary]\nBOARD__LENGTH = [9, 1]", "with BOARD__LENGTH=1: BOARD__MINES"),
        ("[vary]\nshards = [1, 6]", "6 shards cannot share 5"),
        ("[vary]\n'workers+boards' = [[1, 2, 3]]", "one each"),
        ("[vary]\nworkers = [1]\nrepeats = 2", "top of the plan"),
        ("x = " + "[" * 5000, "not TOML"),
        ("#" * 1_000_001, "larger than"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_plan_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=rf"plan\.toml: .*{cause}"):
        plan_of(text)


NAMES = st.sampled_from(
    [name for workload in WORKLOADS.values() for name in workload.declared()]
    + ["LATENCY__HIT", "target", "rate+shards", "+", ""]
)
SCALARS = st.sampled_from([0, 1, 2, -1, 1.5, 1e300, True, "", "2", "1s", "blind", "é", "\0", "²"])
VALUES = SCALARS | st.lists(SCALARS | st.lists(SCALARS, max_size=2), max_size=3)
TABLES = st.dictionaries(NAMES, VALUES, max_size=2)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TABLES, TABLES)
def test_any_plan_is_read_or_refused(fixed, varied):
    def lines(table):
        return "".join(f'"{name}" = {json.dumps(value)}\n' for name, value in table.items())

    try:
        design = plan_of(f"{lines(fixed)}[vary]\n{lines(varied)}").design
    except InputError:
        return
    assert len(design.schedule()) == design.trials > 0


@pytest.mark.parametrize("name", ["score-vs-latency", "worker-scaling", "board-cap", "strategies"])
def test_an_example_is_found_by_name(name):
    assert find_plan(name) == find_plan(f"lab/plans/{name}.toml") == examples()[name]
    Path(f"{name}.toml").touch()  # as `--show > NAME.toml` does before the command starts
    assert find_plan(name) == examples()[name]
    Path(f"{name}.toml").write_text("repeats = 1")
    assert find_plan(name) == Path(f"{name}.toml")


@pytest.mark.parametrize("name", examples())
def test_every_example_is_valid(name):
    first, *others = read_plan(examples()[name]).setups
    assert others or first.settings.schedule


def test_trials_from_before_an_edit_to_the_code_do_not_stand_in(monkeypatch, tmp_path):
    (source := tmp_path / "edited_server" / "__init__.py").parent.mkdir()
    source.write_text("WAIT = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("sweep_lab.experiments.plan.MEASURED_PACKAGES", ["edited_server"])
    before = plan_of(PLAN).design.digest
    assert plan_of(PLAN).design.digest == before
    source.write_text("WAIT = 2")
    assert plan_of(PLAN).design.digest != before


def test_a_target_is_a_rate_and_a_whole_score_must_say_its_time():
    assert parse_target("3,000") == parse_target(" 3000/s") == parse_target("1.8M/10m") == 3000
    with pytest.raises(InputError, match=r"like 1\.8M/10m"):
        parse_target("1.8M")


def test_names_that_move_together_are_labelled_each_with_its_value():
    points = plan_of('[vary]\n"workers+APP__MAX_BOARDS" = [[1, 5], 2]').design.points
    labels = ["workers=1, APP__MAX_BOARDS=5", "workers+APP__MAX_BOARDS=2"]
    assert [point.label for point in points] == labels


HEADERS = "\n".join(
    [
        "title = 'Gate: blue'  # it's kept",
        '# header = "Old: s3cret"',
        r'headers = ["Authorization: s\u0033cret \"#", '
        + "'" * 3
        + "X-Key: s3cret"
        + "'" * 3
        + "]",
        "[[vary]]\nrate = [5]",
        "[[vary]]\nheader = ['X-Key: s3cret-a', ['X-Key: s3cret-b'], '@key.txt']",
    ]
)


def test_header_values_are_in_no_design_and_are_not_shown():
    Path("plans").mkdir()
    Path("plans/key.txt").write_text("X-Key: s3cret-c")
    plan = plan_of(HEADERS, "plans/plan.toml")
    assert plan.setups[2].workload.access.headers.lines == ("X-Key: s3cret-b",)
    assert [p.label for p in plan.design.points[1:]] == [f"header=x-key #{n}" for n in (2, 3, 4)]
    shown = text_without_secrets(Path("plans/plan.toml"))
    assert "cret" not in repr(plan) + shown
    assert shown.startswith("title = 'Gate: blue'  # it's kept")
    assert """["X-Key: <hidden>", ["X-Key: <hidden>"], '@key.txt']""" in shown


@pytest.mark.parametrize(
    "text",
    [
        "header = 's3cret'",
        "[vary]\nheader = 'A: s3cret'",
        "[vary]\nheder = 'A: s3cret'",
        "[vary]\nheader = [{A = 's3cret'}]",
        "[vary]\nheader = ['A: s3cret', 'A: s3cret']",
        "[vary]\nheader = ['A: s3cret']\nshards = [9]",
        "[vary]\n'header+rate' = ['A: s3cret']",
        "[vary]\n'header+rate' = [['A: s3cret', 1, 2]]",
    ],
)
def test_no_error_repeats_a_header_s_value(text):
    with pytest.raises(InputError) as raised:
        plan_of(text)
    assert "s3cret" not in str(raised.value)
