import gc
import json
import pickle
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweep_core.stats.histogram import Histogram

DURATIONS = st.lists(st.floats(0, 3000) | st.floats(0, 0.002), min_size=1, max_size=120)


def recorded(durations):
    histogram = Histogram()
    for seconds in durations:
        histogram.record(seconds)
    return histogram


@settings(max_examples=25)
@given(DURATIONS)
def test_percentiles_match_the_sorted_durations(durations):
    histogram, ordered = recorded(durations), sorted(durations)
    summary = histogram.summary()
    for percent, name in [(50, "p50_ms"), (90, "p90_ms"), (99, "p99_ms"), (100, "max_ms")]:
        nearest_rank = -(-percent * len(ordered) // 100)
        expected = pytest.approx(1000 * ordered[nearest_rank - 1], rel=0.001, abs=0.001)
        assert summary[name] == histogram.percentile_ms(percent) == expected
    assert summary["mean_ms"] == pytest.approx(1000 * sum(ordered) / len(ordered), abs=0.001)


@settings(max_examples=15)
@given(DURATIONS, DURATIONS)
def test_merging_sent_parts_equals_recording_the_whole(first, second):
    merged = pickle.loads(pickle.dumps(recorded(first)))
    merged.merge(Histogram.decode(*json.loads(json.dumps(recorded(second).encode()))))
    merged.merge(Histogram())
    assert merged.summary() == pytest.approx(recorded(first + second).summary(), abs=0.0011)


@settings(max_examples=25)
@given(DURATIONS)
def test_recording_in_bulk_or_one_by_one_gives_the_same_counts(durations):
    bulk = Histogram()
    bulk.record_many(durations * 100)
    bulk.record_many([])
    assert bulk.encode()[:2] == recorded(durations * 100).encode()[:2]


def test_buckets_are_cumulative_and_include_their_bound():
    buckets = dict(recorded([0.0005, 0.001, 0.0011, 0.02, 700]).buckets())
    assert [buckets[bound] for bound in ("0.0001", "0.001", "0.05", "+Inf")] == [0, 2, 4, 5]
    assert dict(recorded([0.02]).buckets())["600.0"] == 1
    assert {count for _, count in Histogram().buckets()} == {0}


def test_an_empty_histogram_travels_and_has_no_percentiles():
    assert pickle.loads(pickle.dumps(Histogram())).summary() == {"count": 0}


def test_a_duration_out_of_range_is_still_counted():
    summary = recorded([-0.001, 7200]).summary()
    assert (summary["count"], summary["p50_ms"]) == (2, 0)
    assert summary["max_ms"] == pytest.approx(3_600_000, rel=0.001)


def test_a_discarded_histogram_frees_its_memory_without_the_garbage_collector():
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(50):
            pickle.loads(pickle.dumps(recorded([0.01])))
        kept_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept_bytes < 1_000_000
