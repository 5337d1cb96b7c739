from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_core.errors import InputError
from sweep_core.schedule import scheduled
from sweep_core.settings import Change
from sweep_lab.results.thresholds import Threshold, measured, parse_threshold
from sweep_lab.workloads.load import LoadWorkload
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.timeouts import timeouts_for
from sweep_loadtest.engine.config import Timeouts
from tests.server.contest.client import settings_with


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("p99<80ms", (None, "p99_ms", "<", 80)),
        (" P99 <= 0.08 s ", (None, "p99_ms", "<=", 80)),
        ("p99_ms<80", (None, "p99_ms", "<", 80)),
        ("/hit:median<.5", ("/hit", "p50_ms", "<", 0.5)),
        ("is_space_blank.overhead_p99<2ms", ("is_space_blank", "overhead_p99_ms", "<", 2)),
        ("error_rate<0.001", (None, "error_rate", "<", 0.001)),
        ("errors<0.7%", (None, "error_rate", "<", 0.007)),
        ("errors<=0", (None, "errors", "<=", 0)),
        ("rps>=1000/s", (None, "served_per_second", ">=", 1000)),
        ("requests_per_second>5", (None, "served_per_second", ">", 5)),
        ("outage<500ms", (None, "outage_s", "<", 0.5)),
        ("score>-5", (None, "score", ">", -5)),
        ("rps>=600/m", (None, "served_per_second", ">=", 10)),
        ("p99.90<1s", (None, "p99.9_ms", "<", 1000)),
        ("p(75)<2", (None, "p75_ms", "<", 2)),
        ("p100.0<2", (None, "p100_ms", "<", 2)),
        ("GET /v1.2/a.json?q=1:2.p99.9<5", ("GET /v1.2/a.json?q=1:2", "p99.9_ms", "<", 5)),
        ("/cart: errors < 1%  OVER 1 m", ("/cart", "error_rate", "<", 0.01, 60)),
        ("p50.p99<3 over 10s", ("p50", "p99_ms", "<", 3, 10)),
    ],
)
def test_thresholds_as_people_type_them(typed, expected):
    assert parse_threshold(typed) == Threshold(typed.strip(), *expected)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("p99", "in quotes"),
        ("p99=80", "in quotes"),
        ("speed<80", "not a percentile or one of mean, p50"),
        ("p999<80", "write p99.9"),
        ("p0<80", "above 0"),
        ("p99<80%", "takes ms or s"),
        ("p99<1,000ms", "takes ms or s"),
        ("error_rate<5", "write 5%"),
        ("hits.p99<80", "not one of board; hit"),
        ("hit.outage<1", "the whole test's"),
        ("score>1 over 5s", "the whole test's"),
        ("p99<1 over 1.5s", "whole number of seconds"),
        ("p99<1 over 1m", "lasts only 30 s"),
    ],
)
def test_an_unclear_threshold_is_refused(typed, cause):
    with pytest.raises(InputError, match=cause):
        LoadOptions.parse({"threshold": typed})


@given(
    st.lists(st.sampled_from([*"<>=.-%/: 09s", "p99", "hit", "errors", "ms", " over ", "\u0663"]))
)
def test_any_threshold_is_refused_or_fails_what_was_not_measured(pieces):
    with suppress(InputError):
        threshold = parse_threshold("".join(pieces))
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
    threshold = parse_threshold(typed)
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
        profile="flood", rate=500, duration_s=5, thresholds=(parse_threshold("p99<1s"),)
    )
    assert LoadOptions.parse({}) == LoadOptions(profile="realistic", users=5, duration_s=30)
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
        ({"rate": "5/fortnight"}, "like 60/m"),
        ({"stages": "10s"}, "not a time and a target"),
        ({"stages": "5s:10,5s:10/s"}, "mix users and rates"),
        ({"stages": "5s:0"}, "no load"),
        ({"stages": "0s:5"}, "more than no time"),
        ({"stages": "5s:10", "rate": 5}, "leave out rate"),
        ({"stages": "5s:10", "duration": 5}, "leave out duration"),
        ({"stages": "5s:10", "warmup": 5}, "first part of the stages"),
        ({"url": "/a", "profile": "flood"}, "only one of"),
        ({"url": "localhost/a", "server": "localhost:1"}, "not both"),
        ({"url": ["localhost/a", "/b"]}, "not both"),
        ({"url": "ftp://localhost/a"}, "not a server address"),
        ({"url": "/a\r\nHost: b"}, "no line break"),
        ({"url": "FETCH /a"}, "expected one of"),
        ({"url": "http://me:pw@localhost/"}, "in --header"),
        ({"url": "GET /a", "body": "x"}, "no url would carry"),
        ({"url": "/a", "status": "2xx"}, "whole number"),
        ({"url": "/a", "threshold": "/b.p99<1"}, "not one of GET /a"),
        ({"url": [f"/{n}" for n in range(201)]}, "at most 200"),
        ({"body": "x"}, "for a url"),
        ({"header": "Content-Type: text/plain"}, "cannot be set"),
        ({"locustfile": "absent.py"}, "cannot read absent.py"),
        ({"user": 1}, "user is not an option"),
        ({"find_capacity": True, "shape": "ramp"}, "steady"),
        ({"find_capacity": True, "threshold": ["rps>5"]}, "upper limits"),
    ],
)
def test_bad_options_are_named(typed, cause):
    with pytest.raises(InputError, match=cause):
        LoadOptions.parse(typed)


@pytest.mark.parametrize(
    ("typed", "rate"),
    [("60/m", 1), (" 90 / Min ", 1.5), ("5 per 10s", 0.5), ("7200/hour", 2), ("8 RPS", 8), (3, 3)],
)
def test_rates_as_people_type_them(typed, rate):
    assert LoadOptions.parse({"rate": typed}).rate == rate


def test_stages_give_the_peak_the_length_and_the_curve():
    users = LoadOptions.parse({"stages": " 10S : 100; 20s:50,\n10s:0, ", "warmup": "10s"})
    assert (users.users, users.rate, users.duration_s) == (100, None, 30)
    assert users.curve == ((0, 0), (0.25, 1), (0.75, 0.5), (1, 0))
    rates = LoadOptions.parse({"stages": "0s:600/m,10s:10/s,10s:0", "warmup": 5})
    assert (rates.users, rates.rate, rates.planned_requests) == (None, 10, 100)
    assert rates.as_json()["stages"] == "0s:10/s,10s:10/s,10s:0/s"


def test_each_url_has_a_turn_a_name_and_a_method():
    urls = ["HTTP://LocalHost:81/caf\u00e9 x?q=a%20b#top", "get localhost:81", "localhost:82?a"]
    options = LoadOptions.parse({"url": urls, "body": {"password": "hunter2"}})
    assert options.as_json()["urls"] == [
        "POST http://localhost:81/caf%C3%A9%20x?q=a%20b",
        "GET http://localhost:81/",
        "POST http://localhost:82/?a",
    ]
    assert [each.has_body for each in options.url_options.requests] == [True, False, True]
    assert [each[-2:] for each in options.turns] == ["81", "81", "82"]
    assert "hunter2" not in f"{options!r} {options.as_json()}"


@given(
    st.sampled_from(["url", "stages", "rate", "warmup"]),
    st.lists(st.sampled_from([*"/:,?#@[]. 01sm%\u00e9\ud800", "get ", "http://", "per"])),
)
def test_any_text_is_read_or_refused(name, pieces):
    with suppress(InputError):
        options = LoadOptions.parse({name: "".join(pieces)})
        assert options.planned_requests >= 0 and options.curve[-1][0] == 1
        assert all(each.target.isascii() and " " not in each.target for each in options.urls)


def test_a_schedule_counts_from_the_end_of_the_warm_up():
    load = LoadWorkload.parse({"warmup": 5, "schedule": [{"time": 2, "LATENCY__SCALE": 3}]})
    assert [each.time_s for each in load.settings({}).schedule] == [7]
