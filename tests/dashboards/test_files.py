import configparser
import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from sweep_dashboards import GRAFANA, PROMETHEUS
from tests.dashboards.queries import PAGES, PANELS
from tests.support import program

FOLDER = Path(__file__).parent
RULE_TESTS = FOLDER / "rules_test.yml"


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def promtool(*arguments):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


# The SDK favours a newer format than Grafana 11 reads.
@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_committed_json_is_what_the_generator_writes():
    from sweep_dashboards.generator.__main__ import FILES

    committed = {path: path.read_text() for path in GRAFANA.glob("dashboards/*")}
    assert committed == FILES, "run python -m sweep_dashboards.generator"


def test_every_panel_has_a_description_a_unit_and_the_provisioned_datasource():
    (source,) = read_yaml(GRAFANA / "provisioning/datasources/prometheus.yml")["datasources"]
    for place, panel in PANELS.items():
        config = panel["fieldConfig"]
        overridden = [each["id"] for rule in config["overrides"] for each in rule["properties"]]
        assert panel["description"].endswith("."), place
        assert "unit" in config["defaults"] or overridden.count("unit") == len(panel["targets"])
        assert panel["datasource"] == {"type": source["type"], "uid": source["uid"]}, place
    for config in ("local.yml", "containers.yml"):
        interval = read_yaml(PROMETHEUS / config)["global"]["scrape_interval"]
        assert source["jsonData"]["timeInterval"] == interval


@pytest.mark.parametrize("name", ["score", "server", "farm"])
def test_panels_are_distinct_and_tile_the_page(name):
    panels = PAGES[name]["panels"]
    assert PAGES[name]["uid"] == f"sweepfarm-{name}"
    assert len({p["id"] for p in panels}) == len({(p["type"] == "row", p["title"]) for p in panels})
    assert len({p["id"] for p in panels}) == len(panels)
    cells = [
        (place["y"] + down, place["x"] + across)
        for place in (panel["gridPos"] for panel in panels)
        for down in range(place["h"])
        for across in range(place["w"])
    ]
    assert sorted(cells) == [divmod(index, 24) for index in range(len(cells))]


@pytest.mark.parametrize("name", ["score", "server", "farm"])
def test_every_selector_heeds_the_pages_variables(name):
    queries = " ".join(t["expr"] for p in PAGES[name]["panels"] for t in p.get("targets", []))
    defined = {variable["name"] for variable in PAGES[name]["templating"]["list"]}
    assert set(re.findall(r"\$([a-z]+)", queries)) == defined
    for part, filters in re.findall(r"sweepfarm_(server|farm)_[\w:]+(\{.*?\})?", queries):
        assert {"server": "$shard", "farm": "$strategy"}[part] in filters


def test_xy_charts_avoid_what_grafana_silently_drops():
    charts = [panel for panel in PANELS.values() if panel["type"] == "xychart"]
    assert len(charts) == 4
    for chart in charts:
        assert tuple(map(int, chart["pluginVersion"].split("."))) >= (11, 1)
        assert chart["options"]["mapping"] == "manual"
        (series,) = chart["options"]["series"]
        axes = [series[axis]["matcher"]["options"] for axis in "xy"]
        assert axes == [target["legendFormat"] for target in chart["targets"]]
        assert axes == ["Move latency", "Points a second"]


def test_panels_are_run_with_the_library_of_the_grafana_that_compose_starts():
    image = read_yaml(FOLDER.parents[1] / "compose.yaml")["services"]["grafana"]["image"]
    library = json.loads((FOLDER / "package.json").read_text())["devDependencies"]["@grafana/data"]
    assert library.split(".")[:2] == image.partition(":")[2].split(".")[:2]


def test_grafana_has_no_account_and_only_viewers():
    settings = configparser.ConfigParser()
    settings.read(GRAFANA / "grafana.ini")
    assert settings.getboolean("security", "disable_initial_admin_creation")
    assert settings["auth.anonymous"]["org_role"] == "Viewer"


def test_promtool_accepts_the_configurations():
    promtool("check", "config", PROMETHEUS / "local.yml", PROMETHEUS / "containers.yml")


def test_the_rules_pass_their_tests():
    promtool("test", "rules", RULE_TESTS)


def test_every_alert_is_tested_both_firing_and_quiet():
    groups = read_yaml(PROMETHEUS / "rules.yml")["groups"]
    alerts = {rule["alert"] for group in groups for rule in group["rules"] if "alert" in rule}
    cases = [c for test in read_yaml(RULE_TESTS)["tests"] for c in test.get("alert_rule_test", [])]
    tested = {(case["alertname"], "exp_alerts" in case) for case in cases}
    assert tested == {(alert, fires) for alert in alerts for fires in (True, False)}
