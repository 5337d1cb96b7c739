"""Durations, addresses and board shapes, as people type them."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_core.addresses import parse_server_url
from sweep_core.durations import MAX_DURATION_S, parse_duration
from sweep_core.errors import InputError
from sweep_core.game.geometry import Shape, parse_shape


def text_from(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=8).map("".join) | st.text(max_size=20)


@pytest.mark.parametrize(
    ("parse", "typed", "expected"),
    [
        *((parse_duration, text, 90) for text in (90, "90", " 90 S", "1.5m", "1m30s", "1 min 30s")),
        (parse_duration, "250ms", 0.25),
        (parse_duration, "2 Hours", 7200),
        (parse_server_url, "localhost:8000", "http://localhost:8000"),
        (parse_server_url, " HTTP://LocalHost:8000/ ", "http://localhost:8000"),
        (parse_server_url, "https://game.test/Contest/", "https://game.test/Contest"),
        (parse_server_url, "[::1]:8000", "http://[::1]:8000"),
        (parse_shape, " Expert ", Shape(30, 16, 99)),
        (parse_shape, "30 X 16 / 99", Shape(30, 16, 99)),
        (parse_shape, "2\u00d72/0", Shape(2, 2, 0)),
    ],
)
def test_what_is_understood(parse, typed, expected):
    assert parse(typed) == expected


@pytest.mark.parametrize(
    ("parse", "typed"),
    [
        *((parse_duration, text) for text in ("", "0", "-1", "1m30", "1,5m", "nan", "9999h", "m")),
        *((parse_server_url, text) for text in ("", ":80", "a:0", "a:65536", "a:b", "ftp://a")),
        *((parse_server_url, text) for text in ("a b", "me@a", "a?b", "a\r\nb", "[::1", "::1")),
        *((parse_shape, text) for text in ("", "9x9", "0x9/0", "256x9/1", "9x9/82", "huge")),
    ],
)
def test_what_is_refused(parse, typed):
    with pytest.raises(InputError):
        parse(typed)


@given(st.integers(0, 99), st.integers(0, 99), st.integers(1, 99))
def test_the_parts_of_a_duration_add_up(hours, minutes, seconds):
    assert parse_duration(f"{hours}h{minutes}m{seconds}s") == 3600 * hours + 60 * minutes + seconds


@given(text_from("1", "0", ".", " ", "m", "s", "h", "-", "\u0663", "9" * 12))
def test_any_duration_is_refused_or_in_range(text):
    with suppress(InputError):
        assert 0 < parse_duration(text) <= MAX_DURATION_S


@given(text_from("http", "://", "/", ":", "a", "B", "80", "[", "]", "::1", ".", "%", "\\", "\t"))
def test_any_address_is_refused_or_settles(text):
    try:
        url = parse_server_url(text)
    except InputError:
        return
    assert parse_server_url(url) == url and not url.endswith("/")


@given(text_from("9", "0", "25", "x", "X", "/", " ", "\u0663", "\u00b2"))
def test_any_shape_is_refused_or_settles(text):
    try:
        shape = parse_shape(text)
    except InputError:
        return
    assert parse_shape(str(shape)) == shape
