"""The relay, and `sweepfarm monitor` with stand-ins for its programs.

tests/dashboards/test_live.py runs it with a real Prometheus.
"""

import json
import os
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest
from prometheus_client import Gauge
from prometheus_client.parser import text_string_to_metric_families

from sweep_lab.monitor import relay as relay_module
from sweep_lab.monitor import stack
from sweep_lab.monitor.relay import relaying
from sweep_lab.runtime.exporter import exporting
from sweep_lab.runtime.targets import announce, announced, targets_folder
from tests.support import SWEEPFARM, free_port, has_ended, sweepfarm, wait_until

# Notes how it was started, scrapes the relay if it is Prometheus, and answers any GET.
STAND_IN = f"""#!{sys.executable}
import http.client, http.server, json, os, pathlib, sys
pathlib.Path(sys.argv[0] + ".json").write_text(json.dumps([sys.argv[1:], dict(os.environ)]))
options = dict(word.split("=", 1) for word in sys.argv if "=" in word)
if config := options.get("--config.file"):
    (group,) = json.loads(pathlib.Path(config).with_name("relay.json").read_text())
    relay = http.client.HTTPConnection(*group["targets"])
    relay.request("GET", "/metrics")
class Ready(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        is_missing = "/plugins/prometheus" in self.path and not os.path.isdir(
            os.environ["GF_PATHS_PLUGINS"] + "/prometheus"
        )
        self.send_response(404 if is_missing else 200)
        self.end_headers()
port = os.environ.get("GF_SERVER_HTTP_PORT") or options["--web.listen-address"].split(":")[1]
http.server.HTTPServer(("127.0.0.1", int(port)), Ready).serve_forever()
"""
FREE_PORTS = ("--prometheus-port=0", "--grafana-port=0")


@pytest.fixture(autouse=True)
def _at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    for use in ("HOME", "PLUGINS", "BUNDLED_PLUGINS"):
        monkeypatch.delenv(f"GF_PATHS_{use}", raising=False)


def install(path, text=STAND_IN):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    Path(path).chmod(0o755)


@contextmanager
def monitor():
    with subprocess.Popen([*SWEEPFARM, "monitor", *FREE_PORTS, "--json"], stdout=-1) as process:
        try:
            yield process, json.loads(process.stdout.readline())
        finally:
            process.terminate()


def scrape(relay):
    with closing(HTTPConnection(relay.address)) as connection:
        connection.request("GET", "/metrics")
        families = text_string_to_metric_families(connection.getresponse().read().decode())
    return [(each.name, each.labels, each.value) for family in families for each in family.samples]


def test_the_relay_labels_samples_from_the_moment_a_target_is_announced(monkeypatch):
    monkeypatch.setattr(relay_module, "TARGET_TIMEOUT_S", 60)
    awkward = 'a "plan" {x=1} 2\\\n é'
    gauge = Gauge("points", "Some.", ["trial"], registry=None)
    gauge.labels(awkward).set(-1.5)
    with relaying() as relay:
        assert scrape(relay) == []
        with exporting(gauge, "farm", "127.0.0.1", 0):
            (target,) = announced()
            origin = {"job": "farm", "instance": target.address}
            assert scrape(relay) == [
                ("points", origin | {"trial": awkward}, -1.5),
                ("up", origin, 1),
            ]
        assert scrape(relay) == []


def test_a_file_written_by_hand_is_read_or_named(caplog):
    targets_folder().mkdir(parents=True)
    typed = '[{"targets": [" HTTP://127.0.0.1:8/ "],\r\n "labels": {"job": "Server"}}]'
    (targets_folder() / "remote.json").write_text(typed, encoding="utf-8-sig")
    (targets_folder() / "broken.json").write_text('{"targets": 1')
    assert announced() == announced() == {("server", "127.0.0.1:8")}
    assert ["broken.json" in message for message in caplog.messages] == [True]


def test_a_silent_or_absent_target_is_down():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        announce("server", f"http://127.0.0.1:{silent.getsockname()[1]}"),
        announce("server", f"127.0.0.1:{free_port()}"),
        announce("server", "not an address:x"),
        relaying() as relay,
    ):
        assert [(name, value) for name, _, value in scrape(relay)] == [("up", 0)] * 3


def test_a_killed_process_is_no_longer_a_target():
    with subprocess.Popen([*SWEEPFARM, "serve", "--port=0"], stderr=subprocess.DEVNULL) as server:
        try:
            assert [target.job for target in wait_until(announced)] == ["server"]
        finally:
            server.kill()
    assert announced() == set()


@pytest.mark.parametrize("home", [".", "share/grafana"], ids=["tarball", "homebrew"])
def test_grafana_is_found_and_started_on_loopback_with_our_files(tmp_path, home):
    install("bin/prometheus")
    install("bin/grafana")
    install(Path(home, "conf/defaults.ini"), "")
    install("data/sweepfarm/metrics/grafana-plugins/prometheus/plugin.json", "")
    with monitor() as (process, places):
        children = psutil.Process(process.pid).children()
        listening = {c.laddr for child in children for c in child.net_connections() if not c.raddr}
    assert process.returncode == 0
    assert all(map(has_ended, children))
    assert {f"http://{ip}:{port}" for ip, port in listening} == {
        places["grafana"],
        places["prometheus"],
    }
    assert places["data"] == str(tmp_path / "data/sweepfarm/metrics")
    arguments, env = json.loads(Path("bin/grafana.json").read_text())
    assert arguments[:2] == ["server", f"--homepath={(tmp_path / home).resolve()}"]
    assert Path(arguments[2].removeprefix("--config=")).is_file()
    assert env["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"
    assert env["SWEEPFARM_PROMETHEUS"] == places["prometheus"]
    assert Path(env["SWEEPFARM_DASHBOARDS"], "score.json").is_file()
    assert Path(env["GF_PATHS_PROVISIONING"], "datasources").is_dir()


def test_a_grafana_without_the_prometheus_plugin_is_not_offered(capfd):
    for path in ("bin/prometheus", "bin/grafana", "conf/defaults.ini"):
        install(path)
    with monitor() as (_, places):
        assert places["grafana"] is None and places["prometheus"]
        said = []
        wait_until(lambda: said.append(capfd.readouterr().err) or "Watching" in "".join(said))
    remedy = f"--pluginsDir {places['data']}/grafana-plugins plugins install prometheus"
    assert "no Prometheus data source" in "".join(said) and remedy in "".join(said)


def test_a_packaged_grafana_is_told_where_its_bundled_plugins_are(tmp_path, monkeypatch):
    monkeypatch.setattr(stack, "PACKAGED_PLUGINS", tmp_path)

    def bundled(home):
        program = stack.grafana(home / "bin/grafana", home, 1, tmp_path, tmp_path, "")
        return program.variables.get("GF_PATHS_BUNDLED_PLUGINS")

    assert (bundled(stack.PACKAGED_GRAFANA), bundled(tmp_path)) == (str(tmp_path), None)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_killed_monitor_leaves_no_program_behind(tmp_path, monkeypatch):
    install("bin/prometheus")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with monitor() as (process, _):
        children = psutil.Process(process.pid).children()
        process.kill()
    assert children
    wait_until(lambda: all(map(has_ended, children)))


def test_two_monitors_never_share_a_data_folder():
    install("bin/prometheus")
    with monitor() as (_, places):
        second = sweepfarm("monitor", *FREE_PORTS)
    assert second.returncode == 2
    assert f"another monitor is using {places['data']}" in second.stderr


def test_each_way_of_not_starting_names_its_cause():
    def failure(*options):
        done = sweepfarm("monitor", *FREE_PORTS, *options)
        return done.returncode, done.stderr.splitlines()[-1]

    code, message = failure()
    assert (code, message[:32]) == (1, "Error: prometheus is not on PATH")
    install("bin/prometheus", "#!/bin/sh\necho 'level=error err=locked'; echo bye; exit 3")
    assert failure() == (1, "Error: Prometheus ended with code 3: level=error err=locked")
    assert failure(f"--data={os.devnull}/x") == (
        2,
        f"Error: cannot write in {os.devnull}/x: Not a directory",
    )
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, message = failure(f"--prometheus-port={taken.getsockname()[1]}")
    assert (code, message[:23]) == (2, "Error: cannot listen on")
