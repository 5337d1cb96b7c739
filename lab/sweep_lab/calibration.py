"""What a request costs on this machine: three short contests, and the simulator fitted to them."""

import json
import os
import platform
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from random import Random
from time import thread_time
from typing import Any, NamedTuple

import numpy as np

from sweep_core.game.contest import ContestBoard
from sweep_core.game.layout import Layout
from sweep_core.settings import Latency, Settings
from sweep_core.wire import Endpoint
from sweep_farm.simulator.hardware import TYPICAL, Cluster, Costs
from sweep_farm.simulator.sample import Sampler
from sweep_farm.strategies import pick_strategy
from sweep_lab.contest import RunOptions, Stage

FORMAT = 1
_SECONDS = 1.5
_BOARDS_SIMULATED = 100
_NO_WAIT = dict.fromkeys(Endpoint, Latency(0, 0))
_SHORT_WAITS = dict.fromkeys(Endpoint, Latency(5, 35)) | {Endpoint.CHECK: Latency(5, 5)}


class Probe(NamedTuple):
    strategy: str
    settings: Settings


# Flat out with no thought, flat out with thought, and mostly asleep.
PROBES = (
    Probe("blind", Settings(latency=_NO_WAIT, max_boards=24)),
    Probe("perfect", Settings(latency=_NO_WAIT, max_boards=24)),
    Probe("blind", Settings(latency=_SHORT_WAITS, max_boards=2)),
)


def calibrate(stage: Stage, report: Callable[[float], None] = lambda _: None) -> Costs:
    """Measures, and keeps the result where it can. `report` is told the share done."""
    summaries = []
    for strategy, settings in PROBES:
        summaries.append(stage.play(RunOptions(_SECONDS, strategy, workers=1), settings))
        report(len(summaries) / len(PROBES))
    costs = fit(summaries)
    with suppress(OSError):  # with nowhere to keep it, the next call measures again
        path = _path()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps({"format": FORMAT, "costs": asdict(costs)}))
        draft.replace(path)
    return costs


def calibrated_costs() -> Costs | None:
    """What `calibrate` last found here. It is only a cache, so one that is unreadable is none."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(_path().read_text())
        costs = Costs(**stored["costs"])
        if stored["format"] == FORMAT and all(0 <= cost < 10 for cost in asdict(costs).values()):
            return costs
    return None


def stored_costs() -> Costs:
    """This machine's costs if it has been calibrated, else the reference machine's."""
    return calibrated_costs() or TYPICAL


def fit(summaries: list[dict[str, Any]]) -> Costs:
    """CPU a request is linear in the costs, given how often the simulator wakes and thinks."""
    from scipy.optimize import lsq_linear

    worker_us, server_us = (
        np.array([1e6 * summary[key] / summary["requests"] for summary in summaries])
        for key in ("worker_cpu_s", "server_cpu_s")
    )
    costs = replace(TYPICAL, server_cell_s=_cell_cost_s())
    for _ in range(2):  # how often a process wakes depends a little on the costs
        ones, worker_wakes, thinking_us, server_wakes, cells = np.array(
            [_counts_a_request(probe, costs) for probe in PROBES]
        ).T
        worker = lsq_linear(
            np.c_[ones, worker_wakes, thinking_us], worker_us, ([1, 0, 1], [np.inf, np.inf, 3])
        ).x
        dealing_us = 1e6 * costs.server_cell_s * cells
        server = lsq_linear(np.c_[ones, server_wakes], server_us - dealing_us, ([1, 0], np.inf)).x
        costs = replace(
            costs,
            worker_request_s=float(worker[0] / 1e6),
            worker_wake_s=float(worker[1] / 1e6),
            thinking=float(worker[2]),
            server_request_s=float(server[0] / 1e6),
            server_wake_s=float(server[1] / 1e6),
        )
    check = next(row for row in summaries[-1]["endpoints"] if row["endpoint"] == Endpoint.CHECK)
    on_cpu_s = costs.worker_request_s + costs.server_request_s + costs.server_wake_s
    late_s = (check["p50_ms"] - check["injected_ms"]) / 1000
    return replace(costs, transit_s=max(late_s - on_cpu_s, 0))


def _counts_a_request(probe: Probe, costs: Costs) -> list[float]:
    strategy, settings = probe
    pick = pick_strategy(strategy, settings, workers=1, shards=1, boards=settings.max_boards)
    sampler = Sampler(pick.load(settings), settings, Cluster(pick.boards), costs)
    cells = settings.shape.cells
    totals = np.sum(
        [
            (board.requests, board.worker_wakes, 1e6 * board.thinking_s, board.server_wakes, cells)
            for board in sampler.play(_BOARDS_SIMULATED).boards
        ],
        axis=0,
    )
    return list(totals / totals[0])


def _cell_cost_s() -> float:
    shape, rng, started = Settings().shape, Random(0), thread_time()
    for _ in range(_BOARDS_SIMULATED):
        ContestBoard(Layout.random(shape, rng)).score()
    return (thread_time() - started) / _BOARDS_SIMULATED / shape.cells


def _path() -> Path:
    """Machines may share a home folder, and an upgrade changes the costs."""
    machine = platform.node(), platform.machine(), platform.python_version(), version("sweepfarm")
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "sweepfarm", f"costs-{sha256(repr(machine).encode()).hexdigest()[:12]}.json")
