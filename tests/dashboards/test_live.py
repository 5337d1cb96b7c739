"""`sweepfarm monitor` watches a real run and a real load test, and the panels are asked.

Prometheus's replies then go through each panel's transformations and matchers, in Grafana's code.
"""

import json
import math
import os
import subprocess
import time
from copy import deepcopy
from statistics import median

import pytest

from tests.dashboards.grafana_data import faults, points, run_panels
from tests.dashboards.queries import PAGES, PANELS, api, own_targets, reply_to, series_in
from tests.support import SWEEPFARM, program

MOVES = ("hit", "flag")
SCHEDULE = """
[[at]]
time = "1s"
over = "2.5s"
LATENCY__SCALE = 2
ERRORS__FLAG = "5%"
"""
BY_MOMENT, BY_TRIAL = "Score against latency", "Score against latency, by trial"
NO_POINTS = "a series has no points"
# A panel of the score page, a part of its JSON, what replaces that part, and the faults that follow
BREAKAGES = {
    "wrong legend": (
        BY_MOMENT,
        '"legendFormat": "Move latency"',
        '"legendFormat": "Latency"',
        ["override finds no Move latency", "x finds no Move latency", NO_POINTS],
    ),
    "missing join": (
        BY_MOMENT,
        '"transformations"',
        '"unused"',
        ["y finds no Points a second", NO_POINTS],
    ),
    "unknown transformation": (
        BY_MOMENT,
        '"joinByField"',
        '"joinByTime"',
        ["joinByTime is unknown", "y finds no Points a second", NO_POINTS],
    ),
    "wrong frame": (
        BY_MOMENT,
        '"byIndex", "options": 0',
        '"byIndex", "options": 1',
        ["x finds no Move latency", "y finds no Points a second", NO_POINTS],
    ),
    "rows not merged": (BY_TRIAL, '"merge"', '"noop"', ["y finds no Points a second", NO_POINTS]),
    "no rows left": (
        BY_TRIAL,
        '"merge", "options": {}}',
        '"merge", "options": {}}, {"id": "limit", "options": {"limitField": 0}}',
        ["limit leaves no rows", "organize leaves no rows", NO_POINTS],
    ),
    "wrong rename": (
        "Trials",
        '"Value #A": "Move latency"',
        '"Value": "Move latency"',
        ["organize finds no Value", "override finds no Move latency"],
    ),
    "wrong sort": (
        "Trials",
        '"displayName": "started"',
        '"displayName": "begun"',
        ["sortBy finds no begun"],
    ),
    "wrong query": (
        "Score and latency over time",
        '"options": "B"',
        '"options": "D"',
        ["override finds no D"],
    ),
}


@pytest.fixture(scope="module")
def grafana(tmp_path_factory):
    """A viewer of the monitor's Prometheus, once a run and a load test have ended."""
    program("prometheus")
    folder = tmp_path_factory.mktemp("live")
    env = os.environ | own_targets(folder) | {"LATENCY__HIT": "10,30", "LATENCY__FLAG": "10,30"}
    env |= {"APP__HANDLERS": "200"}

    def started(*arguments):
        command = [*SWEEPFARM, *arguments, "--json"]
        return subprocess.Popen(command, env=env, cwd=folder, stdout=subprocess.PIPE)

    (folder / "ramp.toml").write_text(SCHEDULE)
    contest = ["--duration=4s", "--shards=2", "--workers=1", "--schedule=ramp.toml"]
    with started("monitor", "--prometheus-port=0", "--grafana-port=0", "--data=metrics") as monitor:
        try:
            url = json.loads(monitor.stdout.readline())["prometheus"]
            with (
                started("run", *contest) as run,
                started("load", "--duration=4s", "--users=5") as load,
            ):
                summaries = json.load(run.stdout), json.load(load.stdout)
            yield Viewer(url, *summaries)
        finally:
            monitor.terminate()
    assert monitor.returncode == 0


@pytest.fixture(scope="module")
def reports(grafana):
    """What Grafana's library makes of each panel, of each breakage, and of two trials."""
    cases = {place: (panel, grafana.replies(*place)) for place, panel in PANELS.items()}
    for name, (title, part, replacement, _) in BREAKAGES.items():
        panel, replies = cases["score", title]
        cases[name] = json.loads(json.dumps(panel).replace(part, replacement)), replies
    panel, replies = cases["score", BY_TRIAL]
    latency, rate = map(with_a_doubled_trial, replies)
    rate["result"].reverse()  # rows must pair by their labels, not by their order
    cases["two trials"] = panel, [latency, rate]
    return run_panels(cases)


def with_a_doubled_trial(reply):
    """A reply about one trial, with a second trial whose figure is twice as high."""
    (first,) = reply["result"]
    second = deepcopy(first)
    second["metric"]["trial"] = "doubled"
    second["value"][1] = str(2 * float(first["value"][1]))
    return reply | {"result": [first, second]}


class Viewer:
    """Asks the panels' queries as of the moment it was made, and holds the commands' summaries."""

    def __init__(self, url, summary, load_summary):
        self.url, self.summary, self.load_summary = url, summary, load_summary
        self._now = time.time()

    def marks(self, page, **chosen):
        """The moments that the page marks."""
        (query,) = PAGES[page]["annotations"]["list"]
        found = series_in(reply_to(self.url, query, self._now, **chosen))
        return [at for _, values in found for at in values]

    def replies(self, page, title, **chosen):
        targets = PANELS[page, title]["targets"]
        return [reply_to(self.url, target, self._now, **chosen) for target in targets]

    def panel(self, page, title, **chosen):
        """The series of each of its queries."""
        return [series_in(reply) for reply in self.replies(page, title, **chosen)]

    def values(self, page, title, **chosen):
        """Of a panel whose queries give one series each."""
        return [values for ((_, values),) in self.panel(page, title, **chosen)]


def test_every_panel_has_data(grafana):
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


def test_no_rule_fails(grafana):
    rules = [rule for group in api(grafana.url, "rules")["groups"] for rule in group["rules"]]
    assert rules and [rule for rule in rules if rule["health"] == "err"] == []


def test_the_variables_offer_and_select_what_ran(grafana):
    offered = {}
    for variable in PAGES["score"]["templating"]["list"]:
        metric, label = variable["query"].removeprefix("label_values(")[:-1].split(", ")
        offered[variable["name"]] = api(grafana.url, f"label/{label}/values", **{"match[]": metric})
    servers = grafana.summary["servers"] + grafana.load_summary["servers"]
    shards = [url.removeprefix("http://") for url in servers]
    assert offered == {"strategy": ["perfect"], "shard": sorted(shards)}
    (of_one_shard,) = grafana.panel("server", "Requests by shard", shard=shards[0])
    assert [labels for labels, _ in of_one_shard] == [{"instance": shards[0]}]
    assert grafana.panel("score", "Score", strategy="blind") == [[]]


def test_the_ramp_shows_and_every_page_marks_it(grafana):
    shard = grafana.summary["servers"][0].removeprefix("http://")
    (injected,) = grafana.panel("server", "Injected wait", shard=shard)
    (waits,) = (values for labels, values in injected if labels["endpoint"] == "hit")
    means = list(waits.values())
    assert means == sorted(means) and means[0] == 0.02 and any(0.02 < s < 0.04 for s in means)
    (mark,) = grafana.marks("server", shard=shard)
    assert waits[min(waits)] == waits[max(at for at in waits if at < mark)] <= waits[mark]
    assert grafana.marks("score", shard=shard) == [mark]
    assert mark in grafana.marks("farm") == grafana.marks("server")

    x, _ = grafana.values("score", BY_MOMENT)
    assert x[max(x)] > x[min(x)]
    got, asked = grafana.values("server", "Injected errors", shard=shard)
    # The last windows hold few requests, so one error can be a large share of them.
    assert 0 <= median(got.values()) < 0.02 and 0 < max(asked.values()) < 0.05


def test_the_figures_are_the_runs_own(grafana):
    summary = grafana.summary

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
    assert figures(BY_TRIAL) == figures("Trials") == [latency, rate]

    # A moment's figures are noisy, but the whole run's are about in their midst.
    x, y = grafana.values("score", BY_MOMENT)
    assert 0.010 <= min(x.values()) <= 1.2 * mean_ms / 1000 <= 1.5 * max(x.values())
    assert 0.8 * min(y.values()) <= summary["points_per_second"] <= 1.2 * max(y.values())


def test_served_load_tells_served_requests_from_failed_ones(grafana):
    sent, served, failed = grafana.values("farm", "Served load")
    assert all(served[at] + failed[at] <= 1.001 * sent[at] for at in sent)
    assert any(failed.values()) == bool(grafana.summary["failures"])  # the schedule injects a few
    assert max(failed.values()) < 0.05 * max(served.values())
    assert max(served.values()) > 0.7 * grafana.summary["served_per_second"]

    _, sent, served, failed = grafana.values("server", "Served load")
    assert served == pytest.approx(sent, rel=0.3, abs=20) and max(served.values()) > 0
    assert set(failed.values()) == {0}  # Locust's own server has no schedule


def test_every_transformation_and_matcher_finds_its_data(reports):
    assert {place: found for place in PANELS if (found := faults(reports[place]))} == {}


def test_every_xy_chart_gets_the_points_that_prometheus_gave(grafana, reports):
    for place, panel in PANELS.items():
        if panel["type"] == "xychart":
            (series,) = reports[place]["series"]
            x, y = grafana.values(*place)
            assert points(series) == [(x[at], y[at]) for at in x if at in y], place
            assert len(set(points(series))) >= {BY_TRIAL: 1, BY_MOMENT: 3}.get(place[1], 2), place


def test_each_trial_is_a_point_of_its_own(reports):
    (((x, y), doubled),) = reports["two trials"]["series"]
    assert doubled == [2 * x, 2 * y]


def test_the_table_of_trials_has_the_settings_and_then_the_figures(grafana, reports):
    (columns,) = reports["score", "Trials"]["frames"]
    row = {name: value for name, (value,) in columns}
    settings = ["started", "trial", "strategy", "solver", "workers", "boards", "shards", "board"]
    assert list(row) == [*settings, "Move latency", "Points a second"]
    assert (row["trial"], row["workers"], row["shards"]) == ("run", "1", "2")
    assert row["Points a second"] == pytest.approx(grafana.summary["points_per_second"], abs=0.01)


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_broken_panel_is_reported(reports, breakage):
    assert faults(reports[breakage]) == BREAKAGES[breakage][-1]
