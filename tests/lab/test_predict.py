import json
import subprocess
from dataclasses import asdict
from pathlib import Path

import pytest

from sweep_farm.simulator.hardware import TYPICAL
from sweep_lab.predictions import calibration
from tests.commands import sweepfarm_with
from tests.support import sweepfarm, sweepfarm_json

QUICK = "predict", "--effort", "0.2s"


@pytest.fixture(autouse=True)
def _uncalibrated(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_the_first_prediction_calibrates_and_later_ones_use_what_it_found(monkeypatch):
    # Most probes saturate two cores. This is long enough for the two reports that each compares.
    command = sweepfarm_with("sweep_lab.predictions.calibration._SECONDS", 2.2)
    command += [*QUICK, "--strategy=blind", "--cores=1", "--json"]
    # One board stays far from the CPU's limit, however much a busy machine inflates the costs.
    monkeypatch.setenv("APP__MAX_BOARDS", "1")
    done = subprocess.run(command, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    assert answer["points_per_second"] > 0
    assert not answer["extrapolating"]
    assert answer["costs"] == asdict(calibration.stored_costs()) != asdict(TYPICAL)

    [stored] = Path("cache/sweepfarm").glob("costs-*")
    for spoilt in ("", "[]", json.dumps({"format": 1, "costs": answer["costs"]})):
        stored.write_text(spoilt)
        assert calibration.calibrated_costs() is None


def test_the_fit_recovers_the_costs_behind_its_measurements(monkeypatch):
    truth = TYPICAL.scaled(worker=2, server=1.5)
    # Simulated once, since a strategy is timed as it plays and no two simulations are alike.
    probes, runs = calibration.PROBES, []
    simulated = [calibration._counts_a_request(probe, truth) for probe in probes]
    monkeypatch.setattr(
        calibration, "_counts_a_request", lambda probe, _: simulated[probes.index(probe)]
    )
    for counts in simulated:
        spent = {name: count * getattr(truth, name) for name, count in counts.items()}
        server_s = sum(seconds for name, seconds in spent.items() if name.startswith("server"))
        runs.append(
            {
                "requests": 1,
                "thinking_s_a_request": spent["thinking"],
                "worker_cpu_s": sum(spent.values()) - server_s,
                "server_cpu_s": server_s,
                "worker_cpu": 1,
                "server_cpu": 1,
                "endpoints": [{"endpoint": "check", "p50_ms": 6, "injected_ms": 5}],
            }
        )
    fitted = calibration.fit(runs)
    for name in ("worker_request_s", "worker_failure_s", "server_request_s", "server_wake_s"):
        assert getattr(fitted, name) == pytest.approx(getattr(truth, name), rel=0.05)
    assert 0.0005 < fitted.transit_s < 0.001


def test_a_large_cluster_is_called_an_extrapolation_and_a_target_is_sized():
    done = sweepfarm(
        *QUICK,
        *("--no-calibrate", "--strategy", "blind", "--workers", 5000, "--target", "1M"),
        env={"APP__MAX_BOARDS": "100000"},
    )
    assert done.returncode == 0, done.stderr
    assert "server CPU" in done.stdout
    assert "This takes 5,001 cores" in done.stdout
    assert "1,000,000 needs 1 worker, 1 shard, 3 boards" in done.stdout


def test_busy_processes_that_outnumber_the_cores_are_called_an_extrapolation():
    crowded = ("--no-calibrate", "--strategy", "blind", "--cores", 1)
    answer = sweepfarm_json(*QUICK, *crowded, env={"APP__MAX_BOARDS": "500"})
    assert any("outnumber the cores" in reason for reason in answer["extrapolations"])


def test_a_strategy_that_raises_is_reported_with_its_own_lines():
    Path("solver.py").write_text(
        "from sweep_farm.strategy import Strategy\n"
        "class Mine(Strategy):\n"
        "    def play(self, replies, elapsed_s):\n"
        "        raise KeyError('my mistake')\n"
    )
    done = sweepfarm(*QUICK, "--no-calibrate", "--strategy", "solver.py:Mine")
    assert done.returncode == 1
    assert "raise KeyError('my mistake')" in done.stderr


def test_more_shards_than_boards_is_refused_before_any_calibration():
    done = sweepfarm("predict", "--shards", 6)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "APP__MAX_BOARDS" in done.stderr
