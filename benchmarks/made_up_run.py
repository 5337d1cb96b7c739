"""A made-up contest of any length and any number of workers, fed to a real live page."""

from collections import Counter
from dataclasses import replace
from math import sin
from random import Random

from sweep_core.settings import Change, Settings
from sweep_core.stats.requests import Outcome
from sweep_core.wire import Endpoint
from sweep_farm.driver.state import RunConfig, RunState, ShardCount, WorkerState
from sweep_farm.driver.summary import summarise, timeline_row
from sweep_farm.strategy import ENGINES
from sweep_farm.tuning import choose_strategy
from sweep_farm.worker.actor import WorkerReport
from sweep_farm.worker.stats import PlayStats
from sweep_lab.results.result import Row
from sweep_lab.workloads.run.live import RunFrames
from sweep_lab.workloads.run.result import RunResult

WORKERS_A_NODE = 16
CHANGE_EVERY_S = 60


class MadeUpRun:
    """Its moves' latency wanders, and something else changes every minute."""

    def __init__(self, workers: int, duration_s: int) -> None:
        config = RunConfig(duration_s, "perfect", "auto", workers, workers, 0)
        choice = choose_strategy("perfect", Settings(), workers=workers, shards=1, boards=workers)
        self.state = RunState(config, choice, Settings(), workers, workers_alive=workers)
        self.state.shards = [ShardCount("http://127.0.0.1", True, 0, 0, 0, 0, 0, 0, True)]
        self.frames = RunFrames(None, is_modelled=False)
        self.frames.add(self.state)
        self._timeline, self._rng = list[Row](), Random(0)

    def play_a_second(self) -> RunResult:
        state, rng = self.state, self._rng
        state.elapsed_s, state.recent_s = state.elapsed_s + 1, 1
        move_ms = round(110 + 100 * sin(state.elapsed_s / 200), 1)
        changed = {
            f"LATENCY__{name}": f"{move_ms / 2:g},{1.5 * move_ms:g}" for name in ("HIT", "FLAG")
        }
        if not state.elapsed_s % CHANGE_EVERY_S:
            step = {"LATENCY__BOARD": str(rng.randrange(20, 50))}
            state.changes = [*state.changes, Change(state.elapsed_s, step)]
            changed |= step
        state.settings = state.settings.changed(changed)
        state.recent = self._stats(state.workers_alive * 800 / (move_ms + 150))
        state.total.add(state.recent)
        state.recent_points = state.recent.points
        state.shards = [replace(state.shards[0], score=state.score, checked=state.total.boards)]
        state.workers = list(map(self._worker, range(state.workers_alive)))
        state.close_second()
        self._timeline.append(timeline_row(state))
        return RunResult.read(summarise(state), self._timeline)

    def _stats(self, usual_boards: float) -> PlayStats:
        rng, boards = self._rng, round(usual_boards * self._rng.gauss(1, 0.05))
        stats = PlayStats(250 * boards, boards, boards, timed_boards=boards)
        for endpoint in set(Endpoint) - {Endpoint.SCORE}:
            wait = self.state.settings.latency[endpoint]
            times_s = [wait.quantile(rng.random()) + rng.expovariate(500) for _ in range(100)]
            stats.requests.row(endpoint, Outcome.OK).latency.record_many(times_s)
            stats.path_seconds[endpoint] = boards * min(wait.mean, 0.2)
        return stats

    def _worker(self, index: int) -> WorkerState:
        rng = self._rng
        solves = Counter({engine: rng.randrange(500) for engine in ENGINES})
        stats = PlayStats(boards=rng.randrange(20), solves=solves)
        report = WorkerReport(stats, 1, 5, 5, rng.random(), 0.5, 150_000_000, ([], 0))
        return WorkerState(index + 1, f"node-{index // WORKERS_A_NODE + 1}", report)
