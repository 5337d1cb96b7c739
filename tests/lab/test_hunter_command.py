from urllib.request import urlopen

import pytest

from sweep_core.errors import ExitCode
from tests.lab.hunter_host import hunter_host
from tests.support import free_port, sweepfarm, sweepfarm_json


def test_agents_on_ray_play_our_host_and_both_report_alike():
    with hunter_host("--size", " Medium") as host:
        options = ("--port", host.port, "--episodes=31", "--agents=3")
        played = sweepfarm_json("hunter", "play", *options)
        with urlopen(host.metrics_url) as reply:
            metrics = reply.read().decode()
    assert (played["board"], played["episodes"], played["agents"]) == ("16x16/40", 31, 3)
    assert all(played[key] == host.record[key] for key in ("episodes", "wins", "moves", "interval"))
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
