from contextlib import suppress
from pathlib import Path
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_core.errors import InputError
from sweep_core.game.geometry import Shape
from sweep_core.latency import Uniform, parse_latency
from sweep_core.settings import Settings, load_settings, parse_settings
from sweep_core.wire import Endpoint

NEARLY_VALUES = st.text("0123456789 ,.-ms\t\u0663e_", max_size=12) | st.text(max_size=8)


def test_the_defaults_are_the_contest_s():
    assert load_settings().reported() == {
        **{f"LATENCY__{name}": "20,50" for name in ("BOARD", "HIT", "FLAG", "CHECK")},
        "LATENCY__SCORE": "0",
        "LATENCY__IS_SPACE_BLANK": "200,300",
        "LATENCY__GET_SPACE_VALUE": "600,900",
        "LATENCY__IS_SPACE_A_MINE": "6000,9000",
        "BOARD__LENGTH": "9",
        "BOARD__HEIGHT": "9",
        "BOARD__MINES": "10",
        "APP__MAX_BOARDS": "5",
        "APP__IDLE_TIMEOUT": "60",
    }


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        *((text, (50, 50)) for text in ("50", "50ms", " 50 MS ", "0.05s", "50,50")),
        *((text, (20, 50)) for text in ("20,50", "20, 50", "20-50", "20ms - 50ms", "20\u201350")),
        ("0", (0, 0)),
        ("0,0.5", (0, 0.5)),
        ("1-2s", (1000, 2000)),
        ("500ms-2s", (500, 2000)),
    ],
)
def test_latencies_as_people_type_them(typed, expected):
    assert parse_latency(typed) == Uniform(*expected)


@pytest.mark.parametrize(
    "typed", ["", "-5", "50,20", "1,000", "1,2,3", "nan", "inf", "1e3", "601s", "20 50", "fast"]
)
def test_an_unclear_latency_is_refused_by_name(typed):
    with pytest.raises(InputError, match="LATENCY__HIT"):
        parse_settings({"LATENCY__HIT": typed})


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"LATENCY__HTI": "5"}, "did you mean LATENCY__HIT"),
        ({"latency_hit": "5"}, "LATENCY_HIT is not a setting; rename it to LATENCY__HIT"),
        ({"APP_MAX_BOARDS": "5"}, "rename it to APP__MAX_BOARDS"),
        ({"BOARD__WIDTH": "5"}, "BOARD__WIDTH is not a setting"),
        ({"APP__MAX_BOARD": "5"}, "did you mean APP__MAX_BOARDS"),
        ({"APP__MAX_BOARDS": "0"}, "APP__MAX_BOARDS='0'"),
        ({"BOARD__LENGTH": "256"}, "from 1 to 255"),
        ({"BOARD__LENGTH": "3", "BOARD__HEIGHT": "3"}, "BOARD__MINES='10'.*0 to 9"),
        ({"app__seed": "1", "APP__SEED": "2"}, "set twice"),
        ({"ERRORS__HIT": "1"}, "write 1% for that many in a hundred"),
        ({"ERRORS__ALL": "101%"}, "from 0% to 100%"),
        ({"LATENCY__SCALE": "-1"}, "LATENCY__SCALE='-1'"),
        ({"APP__HANDLERS": "0"}, "APP__HANDLERS='0'"),
    ],
)
def test_a_bad_variable_is_named(variables, message):
    with pytest.raises(InputError, match=message):
        parse_settings(variables)


def test_an_endpoint_s_own_error_share_beats_that_of_all():
    settings = parse_settings({"ERRORS__ALL": "1.5%", "ERRORS__HIT": 0, "ERRORS__FLAG": 0.2})
    shares = [settings.error_share[Endpoint(name)] for name in ("board", "hit", "flag")]
    assert shares == [0.015, 0, 0.2]
    assert parse_settings(settings.reported()) == settings


def test_the_scale_multiplies_every_latency_and_none_restores_a_default():
    settings = parse_settings({"LATENCY__SCALE": 3, "LATENCY__HIT": "exp:10", "APP__HANDLERS": 2})
    means = [settings.latency[each].mean for each in (Endpoint.HIT, Endpoint.FLAG)]
    assert means == pytest.approx([0.03, 0.105])
    unset = dict.fromkeys(["LATENCY__SCALE", "LATENCY__HIT", "APP__HANDLERS"])
    assert settings.changed(unset) == Settings()


def test_the_token_is_in_no_text_of_the_settings_and_in_no_error():
    settings = parse_settings({"APP__ADMIN_TOKEN": "sesame"}).changed({"LATENCY__HIT": 1})
    assert settings.admin_token == "sesame"
    assert "sesame" not in f"{settings!r} {settings.variables()} {settings.reported()}"
    Path(".env").write_text("APP__ADMIN_TOKEN: sesame")
    for read in (
        load_settings,
        lambda: parse_settings({"APP__ADMIN_TOKEN": "open sesame"}),
        lambda: parse_settings({"APP__ADMIN_TOKEN": "sesame", "app__admin_token": "other"}),
        lambda: settings.changed({"APP__ADMIN_TOKEN": "sesame"}),
    ):
        with pytest.raises(InputError, match="APP__ADMIN_TOKEN") as error:
            read()
        assert "sesame" not in str(error.value)


@given(st.dictionaries(st.sampled_from(list(Settings().variables())), NEARLY_VALUES, max_size=2))
def test_any_text_is_refused_or_survives_the_trip_to_a_server(variables):
    try:
        settings = parse_settings(variables)
    except InputError:
        return
    assert parse_settings(settings.variables()).variables() == settings.variables()


@given(st.integers(0, 10**7), st.integers(0, 10**7), st.integers(0, 2**64 - 1))
def test_settings_round_trip_and_waits_stay_in_range(one, other, seed):
    latency = Uniform(min(one, other) / 1000, max(one, other) / 1000)
    settings = Settings(Shape(200, 3, 600), dict.fromkeys(Endpoint, latency), 100_000, 0.5, seed)
    assert parse_settings(settings.variables()) == settings
    assert latency.low_ms - 1e-9 <= latency.sample(Random(seed)) * 1000 <= latency.high_ms + 1e-9


@pytest.mark.parametrize(
    "content",
    [
        b"LATENCY__HIT=5,7\nBOARD__MINES=3",
        b"\xef\xbb\xbfLATENCY__HIT=5,7\r\n\r\nBOARD__MINES=3\r\n",
        b"LATENCY__HIT=5,7\rBOARD__MINES=3\r",
        b"# mine\nexport latency__hit = '5, 7'  # ms\n  Board__Mines=\"3\"\nOTHER=x\n",
    ],
)
def test_dotenv_as_people_save_it(content):
    Path(".env").write_bytes(content)
    assert load_settings() == parse_settings({"LATENCY__HIT": "5,7", "BOARD__MINES": 3})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"LATENCY__HIT: 5", "NAME=value"),
        (b"LATENCY__HIT='5", "NAME=value"),
        (b"LATENCY__HIT", "LATENCY__HIT=''"),
        ("LATENCY__HIT=5".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_dotenv_line_is_never_silently_skipped(content, message):
    Path(".env").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_settings()


@given(st.lists(st.sampled_from([b"BOARD__MINES", *(bytes([c]) for c in b"=7'\"#${}\n \0\xff")])))
def test_no_dotenv_crashes_the_reader(pieces):
    Path(".env").write_bytes(b"".join(pieces))
    with suppress(InputError):
        assert load_settings().shape.mines in (7, 10, 77)


def test_overrides_beat_the_environment_which_beats_dotenv(monkeypatch):
    Path(".env").write_text("BOARD__LENGTH=11\nBOARD__HEIGHT=11\nBOARD__MINES=11")
    monkeypatch.setenv("board__height", "12")
    monkeypatch.setenv("BOARD__MINES", "12")
    assert load_settings({"BOARD__MINES": 13}).shape == Shape(11, 12, 13)
