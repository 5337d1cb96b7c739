from bisect import bisect_left, bisect_right
from collections import Counter
from contextlib import suppress
from math import exp, log
from random import Random
from statistics import NormalDist, fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweep_core.errors import InputError
from sweep_core.latency import MAX_LATENCY_MS, Samples, blend, parse_latency

FORMS = [
    "0",
    "20,50",
    "exp:30",
    "exp:400s",
    "p50=30,p99=400",
    "p10=5,p50=30,p90=30,p91=3000,p99.9=5000",
    "p50=100s,p60=500s",
    "p50=0.001,p50.000001=600s",
    "samples:0,12,30*4,250",
]
MILLISECONDS = st.floats(0.001, MAX_LATENCY_MS).map(lambda ms: f"{ms:.6f}")


@st.composite
def latencies(draw):
    values = sorted(draw(st.lists(MILLISECONDS, min_size=2, max_size=4)), key=float)
    tenths = sorted(draw(st.sets(st.integers(1, 999), min_size=4, max_size=4)))
    percentiles = ",".join(f"p{tenth / 10}={ms}" for tenth, ms in zip(tenths, values, strict=False))
    forms = [",".join(values[:2]), f"exp:{values[0]}", percentiles, "samples:" + ",".join(values)]
    return parse_latency(draw(st.sampled_from(forms)))


@pytest.mark.parametrize("scale", [1, 0.5, 30])
@pytest.mark.parametrize("form", FORMS)
def test_draws_quantiles_and_the_mean_agree(form, scale):
    latency, rng, count = parse_latency(form).scaled(scale), Random(1), 4000
    draws = sorted(latency.sample(rng) for _ in range(count))
    for share in (0.01, 0.25, 0.6, 0.9, 0.99):
        wait = latency.quantile(share)
        assert bisect_left(draws, wait) / count - 0.025 <= share
        assert share <= bisect_right(draws, wait) / count + 0.025
    evenly = fmean(latency.quantile((rank + 0.5) / count) for rank in range(count))
    assert latency.mean == pytest.approx(evenly, rel=0.005)
    assert 0 <= draws[0] <= draws[-1] <= latency.longest <= MAX_LATENCY_MS / 1000


def test_two_percentiles_make_a_log_normal():
    latency, sigma = parse_latency("p50=30,p99=400"), log(400 / 30) / NormalDist().inv_cdf(0.99)
    assert [latency.quantile(share) for share in (0.5, 0.99)] == pytest.approx([0.03, 0.4])
    assert latency.mean == pytest.approx(0.03 * exp(sigma**2 / 2))


def test_an_exponential_is_given_by_its_mean():
    latency = parse_latency("exp:30")
    assert (latency.mean, latency.quantile(0.5)) == pytest.approx((0.03, 0.03 * log(2)))


@given(latencies())
def test_a_latency_reads_back_from_its_text(latency):
    assert parse_latency(str(latency)) == latency


@settings(max_examples=60)
@given(latencies(), latencies(), st.floats(0, 1))
def test_every_step_of_a_ramp_is_a_latency_whose_mean_lies_within_its_waits(start, end, progress):
    step = parse_latency(str(blend(start, end, progress)))
    assert step.quantile(0) * 0.999 <= step.mean <= step.quantile(1) * 1.001


@pytest.mark.parametrize(
    ("start", "end", "share", "halfway_ms"),
    [
        ("20,50", "40,150", 1, 100),
        ("exp:10", "exp:30", 0.5, 20 * log(2)),
        ("p50=10,p80=20", "p50=30,p80=400", 0.8, 210),
        ("20,50", "p50=35,p99=400", 0.99, 224.85),
    ],
)
def test_on_a_ramp_a_percentile_moves_in_a_straight_line(start, end, share, halfway_ms):
    halfway = blend(parse_latency(start), parse_latency(end), 0.5)
    assert halfway.quantile(share) == pytest.approx(halfway_ms / 1000)


def test_many_samples_keep_their_percentiles_in_a_short_text():
    rng = Random(1)
    measured = sorted(rng.lognormvariate(3.4, 1.1) for _ in range(20_000))
    samples = Samples.of(Counter(measured))
    assert len(str(samples)) < 10_000
    assert samples.mean * 1000 == pytest.approx(fmean(measured), rel=1e-4)
    for rank in (200, 10_000, 19_800, 19_999):
        assert samples.quantile(rank / 20_000) * 1000 == pytest.approx(measured[rank], rel=0.01)


@pytest.mark.parametrize(
    "typed", ["P50=30ms, P99=0.4s", "p99=400;p50=30;", "p50: 30 p99: 400", "p50 = 30 , p99 = 400"]
)
def test_percentiles_as_people_type_them(typed):
    assert str(parse_latency(typed)) == "p50=30,p99=400"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("p50=30", "at least two"),
        ("p50=30,p99=20", "p99 cannot be below p50"),
        ("p50=30,p999=400", "the next to p99 is p99.9"),
        ("p50=30,p50=40", "given twice"),
        ("p50=0,p99=40", "at least 0.001"),
        ("p50=30,p99=1,000", "like p50=30"),
        ("exp:601s", "at most 600000"),
        ("samples:", "not a sample"),
        ("samples:1*999999999999,1", "at most 999,999,999,999"),
        ("@samples.csv", "a file cannot be named"),
    ],
)
def test_a_bad_distribution_is_refused_with_its_cause(typed, cause):
    with pytest.raises(InputError, match=cause):
        parse_latency(typed)


@given(
    st.lists(st.sampled_from(["p", "exp:", "samples:", "=", ",", "*", ".", "0", "5", "99", "s"]))
)
def test_any_text_is_refused_or_gives_waits(pieces):
    with suppress(InputError):
        assert 0 <= parse_latency("".join(pieces)).sample(Random(0)) <= MAX_LATENCY_MS / 1000
