from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sweep_loadtest.engine.timeouts import Timeouts

from sweep_core.errors import InputError
from sweep_core.schedule import scheduled
from sweep_core.settings import Change
from sweep_core.wire import Endpoint
from sweep_lab.results.thresholds import measured, parse_threshold
from sweep_lab.workloads.load import LoadWorkload
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.timeouts import timeouts_for
from tests.server.contest.client import settings_with


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("p99<80ms", (None, "p99_ms", "<", 80)),
        (" P99 <= 0.08 s ", (None, "p99_ms", "<=", 80)),
        ("p99_ms<80", (None, "p99_ms", "<", 80)),
        ("/hit:median<.5", ("hit", "p50_ms", "<", 0.5)),
        ("is_space_blank.overhead_p99<2ms", ("is_space_blank", "overhead_p99_ms", "<", 2)),
        ("error_rate<0.001", (None, "error_rate", "<", 0.001)),
        ("errors<0.7%", (None, "error_rate", "<", 0.007)),
        ("errors<=0", (None, "errors", "<=", 0)),
        ("rps>=1000/s", (None, "served_per_second", ">=", 1000)),
        ("requests_per_second>5", (None, "served_per_second", ">", 5)),
        ("outage<500ms", (None, "outage_s", "<", 0.5)),
        ("score>-5", (None, "score", ">", -5)),
    ],
)
def test_thresholds_as_people_type_them(typed, expected):
    assert parse_threshold(typed, list(Endpoint)) == (typed.strip(), *expected)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("p99", "in quotes"),
        ("p99=80", "in quotes"),
        ("p98<80", "not one of mean, p50"),
        ("p99.9<80", "not one of"),
        ("p99<80%", "takes ms or s"),
        ("p99<1,000ms", "takes ms or s"),
        ("error_rate<5", "write 5%"),
        ("hits.p99<80", "not one of board, hit"),
        ("hit.errors<1", "only a latency"),
    ],
)
def test_an_unclear_threshold_is_refused(typed, cause):
    with pytest.raises(InputError, match=cause):
        parse_threshold(typed, list(Endpoint))


@given(st.lists(st.sampled_from([*"<>=.-%/: 09s", "p99", "hit", "errors", "ms", "\u0663"])))
def test_any_threshold_is_refused_or_fails_what_was_not_measured(pieces):
    with suppress(InputError):
        threshold = parse_threshold("".join(pieces), ["hit"])
        assert not threshold.check({threshold.key: None})["passed"]


@pytest.mark.parametrize(
    ("typed", "value", "shown"),
    [
        ("refused_rate<5%", 0.346, "34.6%"),
        ("errors<1%", 0.02, "2%"),
        ("error_rate<0.01", 0.02, "0.02"),
        ("hit.p99<1s", 1500, "1.5 s"),
        ("p99<80", 49.567, "49.6 ms"),
        ("outage<2", 1.5, "1.5 s"),
        ("rps>=200/s", 199.6, "199.6/s"),
        ("p99<80", None, "not measured"),
    ],
)
def test_a_value_is_shown_in_its_threshold_s_unit(typed, value, shown):
    threshold = parse_threshold(typed, ["hit"])
    assert measured(threshold.check({threshold.key: value})) == shown


def test_its_own_server_gets_a_cap_that_fits_unless_the_user_set_one(monkeypatch):
    def cap(variables=(), **typed):
        return LoadWorkload.parse(typed).settings(dict(variables)).max_boards

    assert (cap(), cap(users=400), cap(shards=8), cap(rate=1)) == (5, 400, 64, 100_000)
    assert cap({"app__max_boards": 5}, users=400) == 5
    Path(".env").write_text("export APP__MAX_BOARDS=5\n")
    assert cap(rate=2000) == 5
    Path(".env").unlink()
    monkeypatch.setenv("APP__MAX_BOARDS", "7")
    assert cap(rate=2000) == 7


def test_the_seed_of_poisson_arrivals_is_app_seed_whoever_s_the_server(monkeypatch):
    remote = LoadWorkload.parse({"rate": 1, "arrivals": "poisson", "server": "localhost"})
    assert (remote.settings({}).seed, remote.settings({"app__seed": 5}).seed) == (None, 5)
    monkeypatch.setenv("APP__SEED", "9")
    assert remote.settings({}).seed == 9
    with pytest.raises(InputError, match="is for its own server"):
        remote.settings({"LATENCY__HIT": 5})


def test_timeouts_allow_for_tails_stages_and_queues_but_the_end_is_not_held_up():
    def timeouts(typed=(), schedule=(), **variables):
        settings = scheduled(settings_with(100, **variables), schedule)
        found = timeouts_for(LoadOptions.parse(dict(typed)), [settings])
        return found.reply_s, found.housekeeping_s, found.patience_s

    assert timeouts() == pytest.approx((10.2, 10.2, 10.2))
    assert timeouts(LATENCY__HIT="p50=30,p99=5s") == pytest.approx((1210, 1210, 20))
    assert timeouts(schedule=(Change(5, {"LATENCY__SCALE": "100"}),)) == (30, 30, 30)
    # 30 s at 100 a second are 150 s of work for two handlers, unless the queue turns it away.
    assert timeouts({"rate": 100}, APP__HANDLERS=2) == pytest.approx((310.2, 310.2, 10.2))
    assert timeouts({"rate": 100}, APP__HANDLERS=2, APP__QUEUE=20)[0] == pytest.approx(12.2)
    assert timeouts({"timeout": "50ms"}) == pytest.approx((0.05, 10.2, 10.2))
    assert timeouts({"timeout": "1m"}) == (60, 60, 60)
    assert timeouts_for(LoadOptions(), [None]) == Timeouts(28, 28, None)


def test_options_from_a_plan_and_their_defaults():
    typed = {"Rate": "500/s", "profile": " Flood", "duration": 5, "threshold": "p99<1s"}
    assert LoadOptions.parse(typed) == LoadOptions(
        "flood", rate=500, duration_s=5, thresholds=(parse_threshold("p99<1s"),)
    )
    assert LoadOptions.parse({}) == LoadOptions("realistic", "steady", users=5, duration_s=30)
    assert LoadOptions.parse({"shards": 8}).users == 8
    assert LoadOptions.parse({"shape": "soak"}).duration_s == 600
    assert LoadOptions.parse({"find-capacity": True}).profile == "flood"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"users": 1, "rate": 1}, "not both"),
        *(({"rate": rate}, "rate is") for rate in (0, "nan", "inf", "1,000", True)),
        ({"users": 0}, "users=0: the least is 1"),
        ({"users": 1.5}, "users=1.5: expected a whole number"),
        ({"users": 10_001}, "users is 1 to 10,000"),
        ({"server": "localhost", "shards": 2}, "server of its own"),
        ({"processes": 0}, "processes=0: the least is 1"),
        ({"profile": "calm"}, "realistic, discovery, flood"),
        ({"arrivals": "poisson"}, "give a rate"),
        ({"rate": 1, "arrivals": "random"}, "even, poisson"),
        ({"timeout": 0}, "above zero"),
        ({"find_capacity": True, "schedule": [{"time": 1, "APP__QUEUE": 1}]}, "no schedule"),
        ({"user": 1}, "user is not an option"),
        ({"find_capacity": True, "shape": "ramp"}, "steady"),
        ({"find_capacity": True, "threshold": ["rps>5"]}, "upper limits"),
    ],
)
def test_bad_options_are_named(typed, cause):
    with pytest.raises(InputError, match=cause):
        LoadOptions.parse(typed)
