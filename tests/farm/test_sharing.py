from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_farm.driver.limits import Load, find_limit
from sweep_farm.driver.sharing import share_boards, share_seats


@given(st.lists(st.integers(1, 500), min_size=1, max_size=9), st.integers(1, 40), st.data())
def test_seats_are_shared_evenly_and_within_each_cap(caps, workers, data):
    caps = dict(zip("abcdefghi", caps, strict=False))
    boards = data.draw(st.integers(1, sum(caps.values())))
    shares = share_seats(boards, caps, workers)
    by_worker = [sum(share.values()) for share in shares]
    by_shard = sum(map(Counter, shares), Counter())
    assert sum(by_worker) == boards
    assert max(by_worker) - min(by_worker) <= 1
    assert all(by_shard[url] <= cap for url, cap in caps.items())
    assert sum(map(len, shares)) < workers + len(caps)


def test_boards_already_dealt_go_to_those_seated_at_their_shard():
    shares = [{"a": 2}, {"a": 1, "b": 1}]
    dealt = {"a": ["1", "2", "3"], "b": ["4"], "unseated": ["5"]}
    assert share_boards(dealt, shares) == [
        {"a": ["1", "2"], "unseated": ["5"]},
        {"a": ["3"], "b": ["4"]},
    ]


@pytest.mark.parametrize(
    ("server", "worker", "node", "connections", "overhead", "limit"),
    [
        (0.1, 0.2, 0.2, 0, 0.02, "injected latency"),
        (0.1, 0.2, 1.0, 0, 0.1, "injected latency"),
        (0.95, 0.6, 0.8, 0, 0.8, "server CPU"),
        (0.6, 0.97, 0.8, 0.9, 0.8, "worker CPU"),
        (0.4, 0.7, 1.0, 0, 0.9, "worker CPU"),
        (0.13, 0.1, 1.0, 0, 0.6, "machine CPU"),
        (None, 0.2, 1.0, 0, 0.6, "machine CPU"),
        (None, 0.2, 0.6, 0, 0.7, "server CPU"),
        (0.3, 0.4, 0.4, 0.9, 0.02, "connections"),
        (0.05, 0.1, 0.1, 0, 0.6, "network"),
        (0.05, 0.1, 0.1, 0, None, "unknown"),
    ],
)
def test_the_limit_is_named_from_where_the_time_went(
    server, worker, node, connections, overhead, limit
):
    assert find_limit(Load(server, worker, node, connections, overhead)).name == limit
