"""The Universal Scalability Law, fitted to rates whose coefficients are known."""

from collections import Counter
from math import sqrt
from random import Random

import pytest

from sweep_lab.experiments.estimates import ratio
from sweep_lab.experiments.scaling.usl import NoFitError, RateSample, fit_usl

SIZES = 1, 2, 4, 8, 16


def law(contention, coherence):
    return lambda n: 50 * n / (1 + contention * (n - 1) + coherence * n * (n - 1))


def samples(rate_at, rng, noise=0.03, sizes=SIZES, repeats=3):
    """Each repeat's seed gives it its own amount of work, which matters more than the noise."""
    return [
        RateSample(n, repeat, rate_at(n) * level * rng.lognormvariate(0, noise))
        for repeat, level in zip(range(repeats), [1, 0.8, 1.25], strict=False)
        for n in sizes
    ]


def holds(value, truth):
    return value.interval[0] <= truth <= value.interval[1]


@pytest.mark.parametrize("truth", [(0.05, 0.002), (0, 0), (0.3, 0), (0, 0.02), (1, 0)])
def test_exact_rates_give_the_coefficients_and_a_peak_only_if_there_is_one(truth):
    fit = fit_usl(samples(law(*truth), Random(0), noise=0))
    assert (fit.contention.mean, fit.coherence.mean) == pytest.approx(truth, abs=1e-6)
    peak = truth[1] and pytest.approx(sqrt((1 - truth[0]) / truth[1]))
    assert (fit.peak_workers.mean if fit.peak_workers else 0) == peak
    assert all(rate.mean == pytest.approx(law(*truth)(n)) for n, rate in fit.curve)


@pytest.mark.parametrize("truth", [(0.05, 0.004), (0.1, 0)])
def test_the_intervals_hold_the_truth_about_95_times_in_100(truth):
    rng, held, fits = Random(1), Counter(), []
    for _ in range(150):
        try:
            fits.append(fit := fit_usl(samples(law(*truth), rng)))
        except NoFitError:
            continue
        workers, rate = fit.curve[16]
        held["contention"] += holds(fit.contention, truth[0])
        held["coherence"] += holds(fit.coherence, truth[1])
        held["band"] += holds(rate, law(*truth)(workers))
        if peak := fit.peak_workers:
            held["peak"] += truth[1] > 0 and holds(peak, sqrt((1 - truth[0]) / truth[1]))
        else:
            held["peak"] += truth[1] == 0
    assert len(fits) >= 147
    assert all(135 <= times < len(fits) for times in held.values()), held


def test_better_than_linear_is_no_negative_contention():
    fit = fit_usl(samples(lambda n: n**1.01, Random(0), noise=0.01))
    assert (fit.contention.interval[0], fit.coherence.mean, fit.peak_workers) == (0, 0, None)


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (samples(law(0.1, 0), Random(0), sizes=(1, 2, 4)), "needs 4 numbers of workers, and has 3"),
        ([RateSample(n, n % 3, n) for n in (1, 2, 3, 4)], "too few trials share a repeat"),
        (samples(lambda n: min(n, 4), Random(0), noise=0.01), "do not follow it.* is 14% off"),
        (
            [RateSample(n, 0, r) for n, r in {1: 100, 2: 178, 4: 600, 8: 300}.items()],
            "do not follow",
        ),
    ],
)
def test_a_fit_is_refused_with_its_reason(given, reason):
    with pytest.raises(NoFitError, match=reason):
        fit_usl(given)


def test_a_speed_up_is_paired_by_repeat_and_its_interval_holds_the_truth():
    rng, held = Random(0), 0
    for _ in range(1000):
        found = samples(lambda n: n**0.9, rng, sizes=(1, 2))
        one, two = ({s.repeat: s.rate for s in found if s.workers == n} for n in (1, 2))
        held += holds(ratio(one, two), 2**0.9)
    assert 930 <= held <= 970
    assert ratio({0: 10, 1: 20, 2: 90}, {0: 20, 1: 40}).interval == (2, 2)
    assert ratio({0: 10}, {1: 30}).interval is None
