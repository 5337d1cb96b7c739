from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from sweep_farm.driver.quotas import share_boards, share_quotas


@given(st.lists(st.integers(1, 500), min_size=1, max_size=9), st.integers(1, 40), st.data())
def test_quotas_are_shared_evenly_and_within_each_cap(caps, workers, data):
    caps = dict(zip("abcdefghi", caps, strict=False))
    boards = data.draw(st.integers(1, sum(caps.values())))
    shares = share_quotas(boards, caps, workers)
    by_worker = [sum(share.values()) for share in shares]
    by_shard = sum(map(Counter, shares), Counter())
    assert sum(by_worker) == boards
    assert max(by_worker) - min(by_worker) <= 1
    assert all(by_shard[url] <= cap for url, cap in caps.items())
    assert sum(map(len, shares)) < workers + len(caps)


def test_boards_already_dealt_go_to_those_with_a_quota_at_their_shard():
    shares = [{"a": 2}, {"a": 1, "b": 1}]
    dealt = {"a": ["1", "2", "3"], "b": ["4"], "no quota": ["5"]}
    assert share_boards(dealt, shares) == [
        {"a": ["1", "2"], "no quota": ["5"]},
        {"a": ["3"], "b": ["4"]},
    ]
