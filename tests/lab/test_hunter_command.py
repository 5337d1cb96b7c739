import json
import re
import subprocess
from urllib.request import urlopen

import pytest

from sweep_core.errors import ExitCode
from tests.support import SWEEPFARM, free_port, sweepfarm, sweepfarm_json


def test_agents_on_ray_play_our_host_and_both_report_alike():
    serve = [*SWEEPFARM, "hunter", "serve", "--size", " Medium", "--port", "0", "--json"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as host:
        try:
            port = host.stderr.readline().split()[-1]
            metrics_url = re.search(r"http://\S+", host.stderr.readline())[0]
            played = sweepfarm_json("hunter", "play", "--port", port, "--episodes=31", "--agents=3")
            with urlopen(metrics_url) as reply:
                metrics = reply.read().decode()
        finally:
            host.terminate()
        hosted = json.loads(host.communicate()[0])
    assert host.returncode == 0
    assert (played["board"], played["episodes"], played["agents"]) == ("16x16/40", 31, 3)
    assert all(played[key] == hosted[key] for key in ("episodes", "wins", "moves", "interval"))
    assert f'sweepfarm_hunter_episodes_total{{outcome="win"}} {played["wins"]}.0' in metrics


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["play", "--host", "localhost:9000"], ExitCode.BAD_INPUT, "the port goes in --port"),
        (["serve", "--size", "huge"], ExitCode.BAD_INPUT, "not a board"),
        (["play"], ExitCode.UNREACHABLE, "refused"),
    ],
)
def test_failures_name_their_cause(arguments, code, cause):
    done = sweepfarm("hunter", *arguments, "--port", free_port())
    assert (done.returncode, done.stdout) == (code, "")
    assert cause in done.stderr
