from bisect import bisect
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_loadtest.engine.shapes import (
    SHAPES,
    arrivals,
    even_marks,
    level,
    mean_level,
    poisson_marks,
)

STAGES = (0, 0), (0.25, 1), (0.5, 0), (0.75, 0), (0.75, 0.5), (1, 0.5)
TESTS = st.sampled_from([*SHAPES.values(), STAGES]), st.floats(0.1, 300), st.floats(0.5, 10)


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
    seconds = [int(due) for due in arrivals(SHAPES[shape], 100, 5, even_marks())]
    assert [seconds.count(second) for second in range(5)] == pytest.approx(each_second, abs=1)


@given(*TESTS, st.floats(0, 1))
def test_arrivals_never_stray_a_request_from_the_curve(shape, rate, duration_s, progress):
    due = list(arrivals(shape, rate, duration_s, even_marks()))
    assert due == sorted(due) and all(0 < each <= duration_s for each in due)
    so_far = sum(level(shape, progress * (step + 0.5) / 4000) for step in range(4000)) / 4000
    expected = rate * duration_s * progress * so_far
    assert bisect(due, progress * duration_s) == pytest.approx(expected, abs=1.2)
    assert len(due) == pytest.approx(rate * duration_s * mean_level(shape), abs=0.51)


@given(*TESTS, st.integers(1, 5))
def test_lanes_share_one_schedule(shape, rate, duration_s, lanes):
    test = shape, rate, duration_s
    shared = [due for n in range(lanes) for due in arrivals(*test, even_marks(n, lanes))]
    assert sorted(shared) == list(arrivals(*test, even_marks()))


def poisson(shape, rate, duration_s, seed, lanes):
    marks = (poisson_marks(seed, lane, lanes) for lane in range(lanes))
    return np.sort([due for each in marks for due in arrivals(shape, rate, duration_s, each)])


@pytest.mark.parametrize("lanes", [1, 4])
def test_poisson_arrivals_have_exponential_gaps_and_counts_that_vary_as_their_mean(lanes):
    due = poisson(SHAPES["steady"], 100, 300, 7, lanes)
    assert np.quantile(np.diff(due), [0.1, 0.5, 0.9]) == pytest.approx(
        -np.log([0.9, 0.5, 0.1]) / 100, rel=0.06
    )
    each_second = np.bincount(due.astype(int))
    assert each_second.mean() == pytest.approx(100, rel=0.02)
    assert each_second.var() == pytest.approx(100, rel=0.25)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=list(SHAPES))
def test_poisson_arrivals_follow_the_shape(shape):
    found = np.bincount(poisson(shape, 2000, 5, 1, 3).astype(int))
    expected = np.bincount([int(due) for due in arrivals(shape, 2000, 5, even_marks())])
    assert all(abs(found - expected) < 4 * np.sqrt(expected))


def test_a_seed_repeats_its_arrivals_and_no_other_s():
    first, again, other = (list(poisson(SHAPES["ramp"], 50, 4, seed, 2)) for seed in (1, 1, 2))
    assert first == again and len({*first, *other}) == len(first) + len(other)


def test_a_year_s_schedule_is_made_as_it_goes():
    due = arrivals(SHAPES["steady"], 1e6, 3e7, even_marks())
    assert list(islice(due, 2)) == pytest.approx([0.5e-6, 1.5e-6])


@given(*TESTS, st.floats(0, 1))
def test_a_schedule_taken_up_midway_sends_what_the_whole_would_from_then(
    shape, rate, duration_s, share
):
    from_s = share * duration_s
    later = list(arrivals(shape, rate, duration_s, even_marks(), from_s))
    whole = list(arrivals(shape, rate, duration_s, even_marks()))
    assert all(from_s <= due <= duration_s for due in later)
    assert abs(len(later) - sum(due >= from_s for due in whole)) <= 1
