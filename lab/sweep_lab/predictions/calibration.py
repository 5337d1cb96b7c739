"""Measures this machine's CPU costs, by fitting the simulator to seven short contests."""

import json
import os
import platform
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from random import Random
from statistics import median
from time import thread_time
from typing import Any, NamedTuple

import numpy as np

from sweep_core.files import user_cache
from sweep_core.game.contest import ContestBoard
from sweep_core.game.layout import Layout
from sweep_core.latency import Uniform
from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_farm.driver.state import RunState, Status
from sweep_farm.policy import RequestPolicy
from sweep_farm.simulator.hardware import TYPICAL, Cluster, Costs
from sweep_farm.simulator.sample import Sampler
from sweep_farm.tuning import choose_strategy
from sweep_lab.contest import RunOptions, Stage
from sweep_lab.display.progress import console

FORMAT = 2
_SECONDS = 3.2
_BOARDS_SIMULATED = 100
_NO_WAIT = dict.fromkeys(Endpoint, Uniform(0, 0))
_SHORT_WAITS = dict.fromkeys(Endpoint, Uniform(5, 35)) | {Endpoint.CHECK: Uniform(5, 5)}
_WORKER_BOUNDS, _SERVER_BOUNDS = (
    {f"{side}_request_s": (1e-6, 1.0)}
    | {f"{side}_{cost}_s": (0.0, 1.0) for cost in ("cold", "wake", "connect")}
    for side in ("worker", "server")
)
_WORKER_BOUNDS |= {"worker_turn_s": (0, 1), "worker_failure_s": (0, 1)}
_THINKING_BOUNDS = 1, 3
# A saturated process still leaves a little of its core to Ray and the kernel. If it got less than
# this, the machine was busy with something else, which says nothing of the next run.
_LEAST_SHARE_OF_A_CORE = 0.85


class CalibrationProbe(NamedTuple):
    strategy: str
    settings: Settings
    timeout_s: float | None = None


# Saturated, without and with solving; the same with replies that wait; with errors; with
# timeouts; then mostly asleep.
PROBES = (
    CalibrationProbe("blind", Settings(base_latency=_NO_WAIT, max_boards=12)),
    CalibrationProbe("serial", Settings(base_latency=_NO_WAIT, max_boards=40)),
    CalibrationProbe("blind", Settings(base_latency=_SHORT_WAITS, max_boards=60)),
    CalibrationProbe("perfect", Settings(base_latency=_SHORT_WAITS, max_boards=150)),
    CalibrationProbe(
        "blind", Settings(base_latency=_SHORT_WAITS, max_boards=150, all_error_share=0.3)
    ),
    CalibrationProbe("perfect", Settings(base_latency=_SHORT_WAITS, max_boards=8), 0.02),
    CalibrationProbe("blind", Settings(base_latency=_SHORT_WAITS, max_boards=2)),
)


def calibrate(stage: Stage, report: Callable[[float], None] = lambda _: None) -> Costs:
    """Measure the costs, and cache them if possible. `report` is called with the share done."""
    summaries = []
    for probe in PROBES:
        summaries.append(_play_probe(stage, probe))
        report(len(summaries) / len(PROBES))
    costs = fit(summaries)
    if _share_of_a_core(summaries) < _LEAST_SHARE_OF_A_CORE:
        console.print("The machine was busy, which inflates costs; repeat with --calibrate.")
    with suppress(OSError):  # with nowhere to keep it, the next call measures again
        path = _path()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps({"format": FORMAT, "costs": asdict(costs)}))
        draft.replace(path)
    return costs


def _play_probe(stage: Stage, probe: CalibrationProbe) -> dict[str, Any]:
    """Play a probe. Its summary leaves out the first second, when connections are opened."""
    counts, thinking_s = [], 0.0

    def note(state: RunState) -> None:
        nonlocal thinking_s
        spent_s = state.total.seconds["strategy"] + state.total.seconds["thinking"]
        thinking_s = spent_s / max(state.total.requests.count(), 1)
        if (
            state.status is Status.PLAYING
            and state.elapsed_s >= 1
            and state.recent.requests.count()
        ):
            cpu_s = sum(state.worker_cpu_s), state.shards[0].cpu_s
            counts.append(np.array([state.elapsed_s, state.total.requests.count(), *cpu_s]))

    boards, timeout_s = probe.settings.max_boards, probe.timeout_s
    options = RunOptions(_SECONDS, probe.strategy, workers=1, boards=boards, timeout_s=timeout_s)
    summary = stage.play(options, probe.settings, watch=note)
    summary["thinking_s_a_request"] = thinking_s
    if len(counts) < 2:  # too busy a machine to report in time
        return summary
    seconds, requests, worker_s, server_s = (counts[-1] - counts[0]).tolist()
    return summary | {
        "requests": requests,
        "worker_cpu_s": worker_s,
        "server_cpu_s": server_s,
        "worker_cpu": worker_s / seconds,
        "server_cpu": server_s / seconds,
    }


def calibrated_costs() -> Costs | None:
    """The costs that `calibrate` cached on this machine, or None if none can be read."""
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
    """Fit the costs to the probes' summaries. CPU a request is linear in the costs."""
    costs = replace(TYPICAL, server_cell_s=_cell_cost_s())
    for _ in range(2):  # how often a process wakes depends a little on the costs
        counts = [_counts_a_request(probe, costs) for probe in PROBES]
        worker_s = [
            r["worker_cpu_s"] / r["requests"] - r["thinking_s_a_request"] for r in summaries
        ]
        # Workers time their strategies, so this needs no fitting. The median ignores a hiccup.
        thinking = median(
            run["thinking_s_a_request"] / count["thinking"]
            for probe, run, count in zip(PROBES, summaries, counts, strict=True)
            if probe.strategy != "blind"
        )
        server_s = [
            run["server_cpu_s"] / run["requests"] - costs.server_cell_s * count["server_cell_s"]
            for run, count in zip(summaries, counts, strict=True)
        ]
        fitted = _solve(_WORKER_BOUNDS, counts, worker_s) | _solve(_SERVER_BOUNDS, counts, server_s)
        costs = replace(costs, **fitted, thinking=float(np.clip(thinking, *_THINKING_BOUNDS)))
    check = next(row for row in summaries[-1]["endpoints"] if row["endpoint"] == Endpoint.CHECK)
    on_cpu_s = costs.worker_request_s + costs.server_request_s + costs.server_wake_s
    late_s = (check["p50_ms"] - check["injected_ms"]) / 1000
    share = _share_of_a_core(summaries)
    slower = 1 / share if _LEAST_SHARE_OF_A_CORE <= share < 1 else 1
    return replace(costs, transit_s=max(late_s - on_cpu_s, 0)).scaled(slower, slower)


def _share_of_a_core(summaries: list[dict[str, Any]]) -> float:
    """The share of a core that the busier process got in the first, saturated, contest."""
    return float(max(summaries[0]["worker_cpu"], summaries[0]["server_cpu"]))


def _solve(
    bounds: dict[str, tuple[float, float]], counts: list[dict[str, float]], measured_s: list[float]
) -> dict[str, float]:
    """Fit the costs in `bounds` by least squares on relative errors."""
    from scipy.optimize import lsq_linear

    rows = np.array([[count[name] for name in bounds] for count in counts]) / np.c_[measured_s]
    scale = rows.max(axis=0)
    limits = np.array(list(bounds.values())).T * scale
    solution = lsq_linear(rows / scale, np.ones(len(rows)), limits, method="bvls").x / scale
    return dict(zip(bounds, solution.clip(0).tolist(), strict=True))


def _counts_a_request(probe: CalibrationProbe, costs: Costs) -> dict[str, float]:
    """How often the simulator incurs each cost for one request, by the cost's name."""
    strategy, settings, policy = probe.strategy, probe.settings, RequestPolicy(probe.timeout_s)
    choice = choose_strategy(strategy, settings, workers=1, shards=1, boards=settings.max_boards)
    sampler = Sampler(choice.load(settings), settings, Cluster(choice.boards), costs, policy=policy)
    totals: defaultdict[str, float] = defaultdict(float)
    for board in sampler.play(_BOARDS_SIMULATED).boards:
        for side, wakes in (("worker", board.worker_wakes), ("server", board.server_wakes)):
            totals[f"{side}_request_s"] += board.requests
            totals[f"{side}_cold_s"] += board.cold_requests
            totals[f"{side}_connect_s"] += board.timeouts
            totals[f"{side}_wake_s"] += wakes
        totals["worker_turn_s"] += board.turns
        totals["worker_failure_s"] += board.failures
        totals["thinking"] += board.thinking_s
        totals["server_cell_s"] += settings.shape.cells
    return {name: total / totals["worker_request_s"] for name, total in totals.items()}


def _cell_cost_s() -> float:
    shape, rng, started = Settings().shape, Random(0), thread_time()
    for _ in range(_BOARDS_SIMULATED):
        ContestBoard(Layout.random(shape, rng)).score()
    return (thread_time() - started) / _BOARDS_SIMULATED / shape.cells


def _path() -> Path:
    """The cache file. Each machine and version has its own: home folders may be shared."""
    machine = platform.node(), platform.machine(), platform.python_version(), version("sweepfarm")
    digest = sha256(repr(machine).encode()).hexdigest()
    return user_cache() / "sweepfarm" / f"costs-{digest[:12]}.json"
