"""Distributions, errors, handlers and schedules in a plan: their labels, order and identity."""

import json
from pathlib import Path

import pytest

from sweep_core.errors import InputError
from sweep_core.wire import Endpoint
from sweep_lab.experiments.result import ExperimentResult
from sweep_lab.experiments.secrets import text_without_secrets
from sweep_lab.experiments.summary import summarise
from tests.lab.experiments.made_up import experiment, plan_of

SLOW = '[[at]]\ntime = "2s"\nLATENCY__SCALE = 10'
OFF = '[scenario.off]\nschedule = "none"'
MANY = ",".join(str(ms) for ms in range(10, 90))


@pytest.mark.parametrize(
    ("line", "positions", "unit"),
    [
        ('ERRORS__ALL = [0, "0.5%", 0.1]', [0, 0.5, 10], "%"),
        ('LATENCY__SCALE = [0.5, "3x"]', [0.5, 3], ""),
        ('APP__HANDLERS = [8, "None", 2]', [8, 16, 2], ""),
        ('APP__QUEUE = [0, "none"]', [0, 1], ""),
        ('hedge = ["80ms", "0.2s"]', [80, 200], " ms"),
        ('timeout = ["200ms", 1]', [0.2, 1], ""),
        ('LATENCY__HIT = [0, "exp:30", "exp:5"]', [0, 30, 5], " ms"),
        ('LATENCY__HIT = ["p50=30,p99=400", "p50=30,p99=60"]', [400, 60], " ms at p99"),
        ('LATENCY__HIT = ["p50=9,p99=9", "p50=20,p99=20"]', [9, 20], " ms on average"),
        ('LATENCY__HIT = [30, "20,40"]', None, ""),
        ('LATENCY__HIT = [31, "exp:30"]', None, ""),
        ('LATENCY__HIT = ["p50=30,p99=400", "p50=60,p99=70"]', None, ""),
        ('LATENCY__HIT = ["samples:5,9", "samples:50,90"]', None, ""),
        ('hedge = ["none", "p95", "80ms"]', None, ""),
        ('timeout = ["none", 1, 2]', None, ""),
    ],
)
def test_levels_are_in_order_only_if_one_number_tells_them_apart(line, positions, unit):
    (axis,) = plan_of(f"[vary]\n{line}").design.sweeps[0].axes
    assert (axis.positions, axis.unit) == (positions, unit)
    assert len(set(map(axis.position, axis.levels))) == len(axis.levels)


@pytest.mark.parametrize(
    ("line", "rates", "finding"),
    [
        ('ERRORS__ALL = ["0%", "10%"]', [3000, 1000], "ERRORS__ALL of at most about 5%,"),
        ("LATENCY__SCALE = [1, 4]", [4000, 1000], "LATENCY__SCALE of at most about 2,"),
        ('APP__HANDLERS = ["2", "6", ""]', [1000, 3000, 3000], "of at least about 4,"),
        ('APP__HANDLERS = ["2", "6", ""]', [500, 1500, 3000], "with APP__HANDLERS at none."),
        ('LATENCY__HIT = ["5", "exp:90"]', [3000, 1000], "with LATENCY__HIT at 5."),
    ],
)
def test_a_target_is_interpolated_only_between_numbers(line, rates, finding):
    name, levels = line.split(" = ")
    by_level = dict(zip(map(str, json.loads(levels)), rates, strict=True))
    store = experiment(f"target = 2000\n[vary]\n{line}", lambda s: by_level[s[name]])
    assert finding in summarise(store).findings["target"][1]


@pytest.mark.parametrize(("most", "finding"), [(8, "is at 8:"), (99, "has no knee up to 8.")])
def test_no_limit_is_never_the_knee_but_shows_whether_the_last_number_is(most, finding):
    plan = '[vary]\nAPP__HANDLERS = [2, "none", 8]'
    store = experiment(plan, lambda s: 100 * min(int(s["APP__HANDLERS"] or 99), most))
    assert finding in summarise(store).findings["overview"][2]


def test_errors_that_the_plan_asked_for_do_not_make_a_setting_failing():
    def others(settings):
        return {"errors": 1000, "expected_errors": 1000 if settings["ERRORS__ALL"] == "5%" else 0}

    store = experiment('[vary]\nERRORS__ALL = [0, "5%"]', lambda _: 500, others=others)
    points = summarise(store).points
    assert [(p["error_rate"], bool(p["failure"])) for p in points] == [(0.05, True), (0.05, False)]


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ('[vary]\nLATENCY__HIT = ["@waits.csv"]', "LATENCY__HIT=@waits.csv"),
        ('[vary]\nschedule = ["slow.toml"]', "schedule=slow.toml"),
        ('[[schedule]]\ntime = 2\nlatency__hit = "@waits.csv"', "as set"),
    ],
)
def test_a_file_beside_the_plan_counts_by_its_content_and_is_shown_by_its_name(text, label):
    def design(folder, waits):
        Path(folder).mkdir()
        Path(folder, "waits.csv").write_text(waits.replace(",", "\n"))
        Path(folder, "slow.toml").write_text(f'{SLOW}\nLATENCY__HIT = "@waits.csv"')
        return plan_of(text, f"{folder}/plan.toml").design

    first, moved, edited = design("a", MANY), design("b", MANY), design("c", f"{MANY},900")
    assert first.digest == moved.digest != edited.digest
    assert first.points[0].label == label
    assert max(map(len, first.points[0].settings.values())) <= 80


def test_samples_that_differ_only_past_the_label_s_end_are_two_levels():
    plan = plan_of(f'[vary]\nLATENCY__HIT = ["samples:{MANY}", "samples:{MANY},900"]')
    first, second = (point.label for point in plan.design.points)
    assert (second, len(first) < 80) == (f"{first} #2", True)
    assert [setup.settings.latency[Endpoint.HIT].longest for setup in plan.setups] == [0.089, 0.9]


def test_a_schedule_is_the_same_in_a_file_and_in_the_plan_and_none_turns_it_off():
    Path("slow.toml").write_text(SLOW)
    inline = SLOW.replace("[[at]]", "[[Schedule]]")
    plan = plan_of(f'{inline}\n[scenario.a]\n[scenario.b]\nschedule = "slow.toml"\n{OFF}')
    a, b, off = (setup.settings.schedule for setup in plan.setups)
    assert (a[0].variables, b, off) == ({"LATENCY__SCALE": "10"}, a, ())
    assert plan.design.scenarios["a"] == {"schedule": "LATENCY__SCALE=10 at 2 s"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SLOW, r"is a \[\[schedule\]\] table"),
        ("[schedule]\ntime = 2", r"is a \[\[schedule\]\] table"),
        ("[[schedule]]\nLATENCY__SCALE = 2", r"\[\[schedule\]\] number 1: it has no time"),
        ("[[schedule]]\ntime = 2\nBOARD__MINES = 2", "at 2 s: BOARD__MINES cannot change"),
        ("[[schedule]]\ntime = 20\nLATENCY__SCALE = 2", "over after 10 s"),
        ("schedule = 'gone.toml'", r"cannot read gone\.toml"),
        ("[vary]\nLATENCY__HIT = ['@gone.csv']", r"LATENCY__HIT: cannot read gone\.csv"),
        ("[vary]\nERRORS__ALL = [1, 5]", "write 1%"),
        ("[vary]\nERRORS__ALL = ['1%', 0.01]", "one value twice"),
        ("strategy = 'none'", "not a strategy"),
    ],
)
def test_a_bad_setting_is_refused_with_its_place(text, cause):
    with pytest.raises(InputError, match=rf"plan\.toml: .*{cause}"):
        plan_of(text)


@pytest.mark.parametrize("token", ['"s3cret"', "'@s3cret'", '"""\ns3cret:x"""', "5312"])
def test_the_admin_token_reaches_the_server_and_nothing_else(token):
    text = f"# APP__ADMIN_TOKEN=old-s3cret\nrepeats = 1\n[set]\n'app__admin_token' = {token}\n"
    assert plan_of(text).setups[0].settings.admin_token[-2:] in ("et", ":x", "12")
    (result := ExperimentResult.of(experiment(text, lambda _: 500))).save()
    stored = [path.read_text() for path in Path("out").rglob("*.*")]
    for shown in (text_without_secrets(Path("plan.toml")), str(result), *stored):
        assert "s3cret" not in shown
    assert "5312" not in text_without_secrets(Path("plan.toml"))


@pytest.mark.parametrize(
    "text",
    [
        "APP__ADMIN_TOKEN = 's3cret and more'",
        "[vary]\nAPP__ADMIN_TOKEN = ['s3cret', 'other']",
        "[vary]\n'APP__ADMIN_TOKEN+workers' = [['s3cret', 0]]",
        "[scenario.a]\nAPP__ADMIN_TOKEN = 's3cret'",
        "[vary]\nschedule = [[{time = 1, APP__ADMIN_TOKEN = 's3cret'}]]",
    ],
)
def test_no_error_repeats_the_admin_token(text):
    with pytest.raises(InputError, match="APP__ADMIN_TOKEN") as raised:
        plan_of(text)
    assert "s3cret" not in str(raised.value)
