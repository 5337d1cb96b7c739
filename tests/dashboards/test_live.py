"""`sweepfarm monitor` watches a real run and a real load test, and the panels are asked."""

import json
import math
import os
import subprocess
import time
from pathlib import Path

import pytest

from tests.dashboards.queries import PAGES, PANELS, api, own_targets, series_of
from tests.support import SWEEPFARM, program

MOVES = ("hit", "flag")
SCHEDULE = """
[[at]]
time = "1s"
over = "2.5s"
LATENCY__SCALE = 2
ERRORS__FLAG = "5%"
"""


def started(*arguments, env):
    return subprocess.Popen([*SWEEPFARM, *arguments, "--json"], env=env, stdout=subprocess.PIPE)


def test_every_panel_has_data_and_the_figures_are_the_runs_own(tmp_path):
    program("prometheus")
    env = os.environ | own_targets(tmp_path) | {"LATENCY__HIT": "10,30", "LATENCY__FLAG": "10,30"}
    env |= {"APP__HANDLERS": "200"}
    Path("ramp.toml").write_text(SCHEDULE)
    contest = ["--duration=4s", "--shards=2", "--workers=1", "--schedule=ramp.toml"]
    ports = ["--prometheus-port=0", "--grafana-port=0"]
    with started("monitor", *ports, "--data=metrics", env=env) as monitor:
        try:
            url = json.loads(monitor.stdout.readline())["prometheus"]
            with (
                started("run", *contest, env=env) as run,
                started("load", "--duration=4s", "--users=5", env=env) as load,
            ):
                summary, load_summary = json.load(run.stdout), json.load(load.stdout)
            grafana = Viewer(url)
            check_that_every_panel_has_data(grafana)
            check_the_variables(grafana, summary, load_summary)
            check_the_figures(grafana, summary)
            check_the_ramp(grafana, summary["servers"][0].removeprefix("http://"))
            rules = [rule for group in api(url, "rules")["groups"] for rule in group["rules"]]
            assert [rule for rule in rules if rule["health"] == "err"] == []
        finally:
            monitor.terminate()
    assert monitor.returncode == 0


class Viewer:
    def __init__(self, url):
        self.url, self._now = url, time.time()

    def marks(self, page, **chosen):
        """The moments that the page marks."""
        (query,) = PAGES[page]["annotations"]["list"]
        return [
            at for _, values in series_of(self.url, query, self._now, **chosen) for at in values
        ]

    def panel(self, page, title, **chosen):
        """The series of each of its queries."""
        targets = PANELS[page, title]["targets"]
        return [series_of(self.url, target, self._now, **chosen) for target in targets]

    def values(self, page, title, **chosen):
        """Of a panel whose queries give one series each."""
        return [values for ((_, values),) in self.panel(page, title, **chosen)]


def check_that_every_panel_has_data(grafana):
    for place, panel in PANELS.items():
        for target, found in zip(panel["targets"], grafana.panel(*place), strict=True):
            assert found, (place, target["expr"])
            for labels, values in found:
                assert all(map(math.isfinite, values.values())), (place, labels)
                legend = target["legendFormat"]
                assert legend.strip("{}") in labels if "{{" in legend else len(found) == 1, place
        if panel["type"] == "xychart":
            x, y = grafana.values(*place)
            assert x.keys() & y.keys(), place


def check_the_variables(grafana, summary, load_summary):
    offered = {}
    for variable in PAGES["score"]["templating"]["list"]:
        metric, label = variable["query"].removeprefix("label_values(")[:-1].split(", ")
        offered[variable["name"]] = api(grafana.url, f"label/{label}/values", **{"match[]": metric})
    shards = [url.removeprefix("http://") for url in summary["servers"] + load_summary["servers"]]
    assert offered == {"strategy": ["perfect"], "shard": sorted(shards)}
    (of_one_shard,) = grafana.panel("server", "Requests by shard", shard=shards[0])
    assert [labels for labels, _ in of_one_shard] == [{"instance": shards[0]}]
    assert grafana.panel("score", "Score", strategy="blind") == [[]]


def check_the_ramp(grafana, shard):
    (injected,) = grafana.panel("server", "Injected wait", shard=shard)
    (waits,) = (values for labels, values in injected if labels["endpoint"] == "hit")
    means = list(waits.values())
    assert means == sorted(means) and means[0] == 0.02 and any(0.02 < s < 0.04 for s in means)
    (mark,) = grafana.marks("server", shard=shard)
    assert waits[min(waits)] == waits[max(at for at in waits if at < mark)] <= waits[mark]
    assert grafana.marks("score", shard=shard) == [mark]

    x, _ = grafana.values("score", "Score against latency")
    assert x[max(x)] > x[min(x)]
    got, asked = grafana.values("server", "Injected errors", shard=shard)
    assert 0 <= max(got.values()) < 0.05 and 0 < max(asked.values()) < 0.05


def check_the_figures(grafana, summary):
    def figures(title):
        return [value for each in grafana.values("score", title) for value in each.values()]

    moves = [row for row in summary["endpoints"] if row["endpoint"] in MOVES]
    mean_ms = sum(row["mean_ms"] * row["ok"] for row in moves) / sum(row["ok"] for row in moves)
    latency = pytest.approx(mean_ms / 1000, rel=1e-3)
    rate = pytest.approx(summary["points_per_second"], abs=0.01)
    assert figures("Score") == [summary["score_exact"]] != [0]
    assert figures("Boards") == [summary["boards"]]
    assert figures("Perfect") == [pytest.approx(summary["perfect_share"], abs=1e-6)]
    assert figures("Points a second") == [rate]
    assert figures("Move latency") == [latency]
    assert figures("Score against latency, by trial") == figures("Trials") == [latency, rate]

    # A moment's figures are noisy, but the whole run's are about in their midst.
    x, y = grafana.values("score", "Score against latency")
    assert 0.010 <= min(x.values()) <= 1.2 * mean_ms / 1000 <= 1.5 * max(x.values())
    assert 0.8 * min(y.values()) <= summary["points_per_second"] <= 1.2 * max(y.values())
