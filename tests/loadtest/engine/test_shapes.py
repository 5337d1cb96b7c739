from bisect import bisect
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_loadtest.engine.shapes import SHAPES, arrivals, level

TESTS = st.sampled_from(list(SHAPES)), st.floats(0.1, 300), st.floats(0.5, 10)


@pytest.mark.parametrize(
    ("shape", "each_second"),
    [
        ("steady", [100] * 5),
        ("ramp", [10, 30, 50, 70, 90]),
        ("spike", [20, 20, 100, 20, 20]),
        ("soak", [87, 100, 100, 100, 100]),
    ],
)
def test_arrivals_in_each_second(shape, each_second):
    seconds = [int(due) for due in arrivals(shape, 100, 5)]
    assert [seconds.count(second) for second in range(5)] == pytest.approx(each_second, abs=1)


@given(*TESTS, st.floats(0, 1))
def test_arrivals_never_stray_a_request_from_the_curve(shape, rate, duration_s, progress):
    due = list(arrivals(shape, rate, duration_s))
    assert due == sorted(due) and all(0 < each <= duration_s for each in due)
    mean_level = sum(level(shape, progress * (step + 0.5) / 4000) for step in range(4000)) / 4000
    expected = rate * duration_s * progress * mean_level
    assert bisect(due, progress * duration_s) == pytest.approx(expected, abs=1.2)


@given(*TESTS, st.integers(1, 5))
def test_lanes_share_one_schedule(shape, rate, duration_s, lanes):
    shared = [due for n in range(lanes) for due in arrivals(shape, rate, duration_s, n, lanes)]
    assert sorted(shared) == list(arrivals(shape, rate, duration_s))


def test_a_year_s_schedule_is_made_as_it_goes():
    assert list(islice(arrivals("steady", 1e6, 3e7), 2)) == pytest.approx([0.5e-6, 1.5e-6])
