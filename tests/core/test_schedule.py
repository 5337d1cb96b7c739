import tomllib
from math import inf
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweep_core.errors import InputError
from sweep_core.schedule import ScheduleRunner, scheduled, stages
from sweep_core.schedule_file import parse_schedule, read_schedule, schedule_text
from sweep_core.settings import Change, Settings, parse_settings
from sweep_core.shards import join_shards, join_variables, shard_settings
from sweep_core.wire import Endpoint

BROWNOUT = """
[[at]]
time = "40s"
over = "10s"
LATENCY__SCALE = 1
ERRORS__ALL = 0

[[at]]
time = "20s"
label = "brownout"
latency__scale = 10
ERRORS__ALL = "5%"
"""
MANY_SAMPLES = "samples:" + ",".join(f"{1.02**power:.3f}*123456" for power in range(600))


def from_file(text):
    Path("schedule.toml").write_text(text)
    return scheduled(Settings(), read_schedule(Path("schedule.toml")))


def with_schedule(*tables, **variables):
    return scheduled(parse_settings(variables), parse_schedule(tables))


def at(runner, now_s):
    runner.advance(now_s)
    return runner.settings


def test_a_step_is_made_at_its_time_and_a_ramp_in_a_straight_line():
    runner = ScheduleRunner(from_file(BROWNOUT))
    found = [at(runner, now_s) for now_s in (19.9, 20, 40, 45, 50)]
    assert [each.scale for each in found] == [1, 10, 10, 5.5, 1]
    assert [each.error_share[Endpoint.HIT] for each in found] == [0, 0.05, 0.05, 0.025, 0]
    assert list(map(str, runner.begun)) == ["brownout", "LATENCY__SCALE=1, ERRORS__ALL=0%"]
    assert runner.next_s == inf


@pytest.mark.parametrize(
    ("name", "first", "last", "halfway"),
    [
        ("LATENCY__HIT", "10,20", "30,60", "20,40"),
        ("APP__HANDLERS", 10, 3, "6"),
        ("APP__QUEUE", 0, 10, "5"),
        ("APP__MAX_BOARDS", 1, 9, "5"),
        ("APP__IDLE_TIMEOUT", "1s", "2s", "1.5"),
        ("ERRORS__HIT", "", "4%", "3%"),
    ],
)
def test_every_kind_of_variable_can_be_ramped(name, first, last, halfway):
    ramp = {"time": 0, "over": 2, name: last}
    runner = ScheduleRunner(with_schedule(ramp, ERRORS__ALL="2%", **{name: first}))
    assert at(runner, 1).variables()[name] == halfway


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 9)), min_size=1))
def test_the_settings_depend_on_the_time_and_not_on_how_often_they_are_asked_for(changes):
    tables, end_s = [], 0
    for pause, over, scale in changes[:4]:
        tables.append({"time": end_s + pause / 8, "over": over / 8, "LATENCY__SCALE": scale})
        end_s += (pause + over) / 8
    start = with_schedule(*tables)
    runner = ScheduleRunner(start)
    while (now_s := runner.next_s) < inf:
        assert at(runner, now_s) == at(ScheduleRunner(start), now_s)
        assert runner.next_s > now_s
    assert runner.settings == [*stages(start)][-1]


def test_a_change_from_outside_ends_its_own_ramp_and_nothing_else():
    ramp = {"time": 0, "over": 10, "LATENCY__SCALE": 11, "ERRORS__ALL": "10%"}
    runner = ScheduleRunner(with_schedule(ramp, {"time": 20, "LATENCY__SCALE": 7}))
    runner.advance(1)
    with pytest.raises(InputError, match="APP__HANDLERS"):
        runner.interject(Change(1, {"ERRORS__ALL": "0", "APP__HANDLERS": "0"}))
    runner.interject(Change(1, {"LATENCY__SCALE": "3x"}))
    assert (at(runner, 5).scale, runner.settings.all_error_share) == (3, 0.05)
    assert at(runner, 20).scale == 7
    assert [each.variables.get("LATENCY__SCALE") for each in runner.begun] == [None, "2", "3", "7"]


def test_a_sample_file_is_found_beside_the_schedule():
    Path("plans").mkdir()
    Path("plans/slow.csv").write_text("80\n90")
    Path("plans/s.toml").write_text('[[at]]\ntime = 1\nLATENCY__HIT = "@slow.csv"')
    assert read_schedule(Path("plans/s.toml"))[0].variables == {"LATENCY__HIT": "samples:80,90"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "schedule.toml: a schedule has one"),
        ("[[at]]\ntime = 20s", "schedule.toml: .*line 2"),
        ("LATENCY__SCALE = 2", "outside any"),
        ("[[at]]\nLATENCY__SCALE = 2", "number 1: it has no time"),
        ("[[at]]\ntime = -1\nLATENCY__SCALE = 2", "number 1: '-1' is not a duration"),
        (BROWNOUT + "[[at]]\ntime = 60", "number 3: it changes nothing"),
        (BROWNOUT + 'ovre = "1s"', "number 2: ovre is not a server variable"),
        (BROWNOUT + 'LATENCY__HIT = "@gone.csv"', "number 2: LATENCY__HIT: cannot read"),
        (BROWNOUT.replace("brownout", "\\u001b"), "number 2: a label is"),
        (BROWNOUT + "LATENCY__HTI = 5", "at 20 s: .*did you mean LATENCY__HIT"),
        (BROWNOUT + "BOARD__MINES = 5", "at 20 s: BOARD__MINES cannot change"),
        (BROWNOUT + "[[at]]\ntime = 45\nERRORS__ALL = 0", "at 45 s: .*still on a ramp until 50 s"),
        ("[[at]]\ntime = 1\nover = 1\nAPP__HANDLERS = 4", "only from one limit to another"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_schedule_is_refused_with_its_place(text, cause):
    with pytest.raises(InputError, match=cause):
        from_file(text)


def test_neither_a_schedule_nor_the_record_of_changes_grows_without_limit():
    variables = {"LATENCY__HIT": MANY_SAMPLES}
    with pytest.raises(InputError, match="over 512 KiB"):
        with_schedule(*({"time": second, **variables} for second in range(100)))
    runner = ScheduleRunner(Settings())
    for second in range(200):
        runner.interject(Change(second, variables))
    assert 2**19 < sum(len(each.variables["LATENCY__HIT"]) for each in runner.begun) < 2**20
    assert (runner.begun_count, runner.begun[-1].time_s) == (200, 199)


@settings(max_examples=30)
@given(st.integers(1, 5), st.integers(5, 99), st.integers(5, 99), st.none() | st.integers(0, 99))
def test_shards_divide_each_limit_evenly_now_and_in_the_schedule(count, handlers, later, queue):
    change = {"time": 1, "APP__HANDLERS": later, "APP__QUEUE": queue, "LATENCY__SCALE": 2}
    whole = with_schedule(change, APP__HANDLERS=handlers, APP__QUEUE=7)
    shards = shard_settings(whole, count)
    for expected, *parts in zip(stages(whole), *map(stages, shards), strict=True):
        assert join_shards(parts).variables() == expected.variables()
        assert max(each.handlers for each in parts) - min(each.handlers for each in parts) <= 1
    changes = [shard.schedule[0].variables for shard in shards]
    assert join_variables(changes) == whole.schedule[0].variables


def test_a_change_that_would_leave_a_shard_no_handler_is_refused():
    with pytest.raises(InputError, match="at 9 s: 3 shards cannot share 2 handlers"):
        shard_settings(with_schedule({"time": 9, "APP__HANDLERS": 2}), 3)


MADE = st.tuples(
    st.integers(0, 4),
    st.sampled_from([0, 0, 3, 6]),
    st.dictionaries(
        st.sampled_from(["LATENCY__HIT", "LATENCY__FLAG"]), st.integers(0, 99).map(str), min_size=1
    ),
    st.text(st.sampled_from("a\"'\\é#"), max_size=3),
)


@settings(max_examples=40)
@given(st.lists(MADE, min_size=1, max_size=4))
def test_a_written_schedule_repeats_changes_that_cut_into_each_other_s_ramps(made):
    changes, now_s = [Change(0.5, {"workers": "2"})], 1
    for pause_s, over_s, variables, label in made:
        changes.append(Change(now_s := now_s + pause_s, variables, over_s, label))
    live, seen = ScheduleRunner(Settings()), []
    for second in range(now_s + 8):
        live.advance(second)
        for change in (each for each in changes[1:] if each.time_s == second):
            live.interject(change)
        seen.append([each.mean for each in live.settings.latency.values()])
    written = parse_schedule(tomllib.loads(schedule_text([changes[0], *live.begun]))["at"])
    assert written[0] == changes[0] and written[-1].label == changes[-1].label
    repeat = ScheduleRunner(scheduled(Settings(), written[1:]))
    for second, means_s in enumerate(seen):
        waits = at(repeat, second).latency.values()
        assert [each.mean for each in waits] == pytest.approx(means_s, abs=1e-6)


def test_a_ramp_that_is_cut_short_is_on_record_as_far_as_it_went():
    runner = ScheduleRunner(parse_settings({"LATENCY__HIT": 0, "LATENCY__FLAG": 0}))
    runner.interject(Change(1, {"LATENCY__HIT": "100", "LATENCY__FLAG": "100"}, 10, "up"))
    runner.interject(step := Change(3, {"LATENCY__HIT": "5"}))
    going, cut = (
        Change(1, {"LATENCY__FLAG": "100"}, 10, "up"),
        Change(1, {"LATENCY__HIT": "20"}, 2, "up"),
    )
    assert list(runner.begun) == [going, cut, step]
    assert at(runner, 6).variables()["LATENCY__FLAG"] == "50"
