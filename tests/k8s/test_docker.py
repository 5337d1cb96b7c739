"""The Compose file and the image's build context. Neither needs a Docker engine."""

import os
import shutil
import subprocess
import tomllib

import pytest
import yaml

from sweep_core.settings import ADMIN_TOKEN, Settings
from sweep_lab.cli.main import sweepfarm
from tests.k8s.manifests import ROOT, pod_templates
from tests.support import program


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    """As Compose itself reads them, which includes a check against its schema."""
    docker = shutil.which("docker")
    has_plugin = docker and not subprocess.run([docker, "compose"], capture_output=True).returncode
    compose = [docker, "compose"] if has_plugin else [program("docker-compose")]
    (no_variables := tmp_path_factory.mktemp("compose") / "env").touch()
    text = subprocess.check_output(
        [*compose, "--env-file", no_variables, "--file", ROOT / "compose.yaml", "config"],
        env=os.environ | {"LATENCY__HIT": "200", "DURATION": "30s"},
    )
    return yaml.safe_load(text)["services"]


def options_of(service):
    _, name, *arguments = service["command"]
    return sweepfarm.get_command(None, name).make_context(name, arguments).params


def test_the_shell_sets_the_server_and_the_contest(services):
    assert services["server"]["environment"].keys() == {*Settings().variables(), ADMIN_TOKEN}
    assert services["server"]["environment"]["LATENCY__HIT"] == "200"
    assert options_of(services["farm"])["duration"] == "30s"


def test_prometheus_scrapes_where_the_services_listen(services):
    config = ROOT / "dashboards/sweep_dashboards/prometheus/containers.yml"
    jobs = yaml.safe_load(config.read_text())["scrape_configs"]
    ports = {sd["names"][0]: sd["port"] for job in jobs for sd in job["dns_sd_configs"]}
    server, farm = options_of(services["server"]), options_of(services["farm"])
    assert (server["host"], server["port"]) == ("0.0.0.0", ports["server"])
    assert (farm["metrics_host"], farm["metrics_port"]) == ("0.0.0.0", str(ports["farm"]))
    assert f"--metrics-port={ports['locust']}" in services["locust"]["command"]


def test_compose_starts_its_programs_as_kubernetes_does(services):
    """There they are started for real; see test_containers.py."""
    pods = {app: template["spec"]["containers"][0] for app, template in pod_templates().items()}
    assert services["prometheus"]["command"] == pods["prometheus"]["args"]
    assert services["grafana"]["environment"] == {
        e["name"]: e["value"] for e in pods["grafana"]["env"]
    }
    assert all(services[name]["image"] == pods[name]["image"] for name in ("prometheus", "grafana"))
    master = pods["locust-master"]
    assert set(services["locust"]["command"]) <= {*master["command"], *master["args"]}


def test_ports_are_published_on_loopback_and_mounted_folders_exist():
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"].values()
    assert {port.split(":")[0] for each in services for port in each.get("ports", [])} == {
        "127.0.0.1"
    }
    sources = [volume.split(":")[0] for each in services for volume in each.get("volumes", [])]
    assert [(ROOT / each).is_dir() for each in sources if each.startswith(".")] == [True, True]


def test_the_build_context_holds_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = [*wheel["packages"], *wheel.get("force-include", {}), project["project"]["readme"]]
    kept = {
        line[1:] for line in (ROOT / ".dockerignore").read_text().split("\n") if line[:1] == "!"
    }
    assert {path.split("/")[0] for path in needed} <= kept
