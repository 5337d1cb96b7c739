"""The percentiles that Prometheus makes of each of our latency histograms."""

import asyncio
import json
import re
from bisect import bisect
from itertools import pairwise, product

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sweep_core.latency import parse_latency
from sweep_core.settings import Settings
from sweep_core.stats.buckets import CHARTED, LATENCY_BOUNDS_S, MOVE_BOUNDS_S
from sweep_core.stats.histogram import Histogram
from sweep_core.wire import MOVES
from sweep_server.contest.dispatcher import Dispatcher
from tests.dashboards.queries import PANELS
from tests.dashboards.test_files import promtool

WAITS_S = [0.001, 0.02, 0.2, 0.333, 10, 61, 600]


def of_a_client(seconds):
    histogram = Histogram()
    histogram.record(seconds)
    return histogram.buckets("hit")


def of_the_server(seconds):
    metrics = Dispatcher(Settings()).metrics
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sweep_server.contest.metrics.monotonic", lambda: seconds)
        metrics.answered("hit", 200, 0, 0, seconds)
    return [
        (sample.labels["le"], sample.value)
        for family in text_string_to_metric_families(asyncio.run(metrics.exposition()).decode())
        for sample in family.samples
        if sample.name.endswith("latency_seconds_bucket") and sample.labels["endpoint"] == "hit"
    ]


def test_the_p99_of_a_constant_wait_is_within_four_percent(tmp_path):
    farm, load = (
        target["expr"]
        for _, panel in sorted(PANELS.items())
        for target in panel["targets"]
        if re.search(r"quantile\(0.99.*_latency_seconds", target["expr"])
    )
    server = load.replace("_load_", "_server_")
    tests = []
    for wait_s in WAITS_S:
        seconds, series, checks = wait_s + 0.00002, [], []
        for query, buckets in ((farm, of_a_client), (load, of_a_client), (server, of_the_server)):
            name = re.search(r"sweepfarm_\w+", query)[0]
            series += [
                {"series": f'{name}{{endpoint="hit", le="{le}"}}', "values": f"0+{int(count)}x4"}
                for le, count in buckets(seconds)
            ]
            p99 = query.replace("$__rate_interval", "4s").replace("$strategy", ".*")
            check = {"expr": f"abs(({p99}) / {seconds} - 1) < bool 0.04", "eval_time": "4s"}
            checks.append(check | {"exp_samples": [{"labels": "{}", "value": 1}]})
        tests.append({"interval": "1s", "input_series": series, "promql_expr_test": checks})
    (tmp_path / "test.yml").write_text(json.dumps({"evaluation_interval": "1s", "tests": tests}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_long_tails_and_exponential_waits_have_true_percentiles(tmp_path):
    forms = ["exp:30", "exp:7.5s", "p50=30,p99=400", "p50=7.5s,p99=100s"]
    series, checks, count = [], [], 20_000
    for form, (bounds, within) in product(
        forms, [(MOVE_BOUNDS_S, 0.005), (LATENCY_BOUNDS_S, 0.04)]
    ):
        latency, labels = parse_latency(form), f'form="{form}", within="{within}"'
        waits = [latency.quantile((rank + 0.5) / count) for rank in range(count)]
        series += [
            {"series": f'waits{{{labels}, le="{le}"}}', "values": str(bisect(waits, float(le)))}
            for le in (*bounds, "+Inf")
        ]
        for share in (0.5, 0.99):
            ratio = f"histogram_quantile({share}, waits{{{labels}}}) / {latency.quantile(share)}"
            check = {"expr": f"sum(abs({ratio} - 1) < bool {within})", "eval_time": "0s"}
            checks.append(check | {"exp_samples": [{"labels": "{}", "value": 1}]})
    tests = [{"interval": "1s", "input_series": series, "promql_expr_test": checks}]
    (tmp_path / "test.yml").write_text(json.dumps({"tests": tests}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_no_bucket_of_a_move_is_wide_and_the_plain_bounds_are_among_them():
    assert CHARTED == MOVES
    pairs = pairwise(MOVE_BOUNDS_S)
    assert all(low < high <= max(1.041 * low, low + 0.00007) for low, high in pairs)
    assert set(LATENCY_BOUNDS_S) < set(MOVE_BOUNDS_S) and len(MOVE_BOUNDS_S) < 400
