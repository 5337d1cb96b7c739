"""How long the search among strategies goes on, by a clock that counts simulated boards."""

import pytest

from sweep_core.settings import parse_settings
from sweep_farm.policy import USUAL_POLICY
from sweep_farm.simulator.hardware import FREE, Cluster
from sweep_farm.simulator.sample import Sampler
from sweep_farm.strategies.configs import BlindConfig
from sweep_farm.tuning import search

BOARD_S = 0.01


@pytest.mark.parametrize(
    ("check", "least_s", "most_s"), [("200", 0.4, 1.0), ("p50=100,p99=20000", 3.0, 4.0)]
)
def test_the_search_goes_on_only_while_a_wrong_choice_could_be_costly(
    monkeypatch, check, least_s, most_s
):
    played, play = [], Sampler.play
    monkeypatch.setattr(Sampler, "play", lambda self, n: played.append(n) or play(self, n))
    monkeypatch.setattr(search, "thread_time", lambda: BOARD_S * sum(played))
    monkeypatch.setattr(search, "TYPICAL", FREE)  # so that no measured CPU time moves a board
    settings = parse_settings({"LATENCY__CHECK": check})
    alike = [search.Candidate(BlindConfig(), boards) for boards in (40, 41)]
    search._rank(alike, settings, Cluster(41), USUAL_POLICY, effort_s=1)
    assert least_s <= BOARD_S * sum(played) <= most_s
