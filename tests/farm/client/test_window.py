from random import Random

import pytest

from sweep_farm.client.window import ConnectionWindow


def sizes(share_failing):
    """The window's size in each half second, with two requests a connection in each."""
    window, rng = ConnectionWindow(2000), Random(0)
    for _ in range(200):
        failed = sum(rng.random() < share_failing(window.size) for _ in range(2 * window.size))
        window.failed += failed
        window.served += 2 * window.size - failed
        window.adjust(window.size, is_short=True)
        yield window.size


def test_it_settles_near_a_limit_that_nobody_announces():
    assert all(280 < size < 460 for size in list(sizes(lambda size: 1 - 400 / size))[20:])


@pytest.mark.parametrize("share", [0.05, 1])
def test_neither_scattered_failures_nor_an_outage_shrink_it(share):
    assert set(sizes(lambda _: share)) == {2000}


def test_a_burst_of_failures_is_ready_to_be_judged_at_once_and_only_once():
    window = ConnectionWindow(2000)
    window.served, window.failed = 100, 31
    assert not window.has_many_failures
    window.failed += 1
    assert window.has_many_failures
    window.adjust(400, is_short=False)
    assert (window.size, window.has_many_failures) == (300, False)
