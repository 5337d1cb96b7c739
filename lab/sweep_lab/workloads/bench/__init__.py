"""The workload of `sweepfarm bench`: policies play the same classic games."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import Annotated, Self

import psutil

from sweep_core.cores import local_cores
from sweep_core.errors import InputError
from sweep_core.files import typed_path
from sweep_core.game.geometry import EXPERT, Shape, parse_shape
from sweep_core.game.layout import FirstClick
from sweep_core.solver import POLICY_NAMES, Policy
from sweep_farm.classic import load_policy, warm_up_for
from sweep_farm.classic.batches import BenchState, play_here
from sweep_farm.classic.games import Dealer
from sweep_lab.classic.files import read_layout
from sweep_lab.display.progress import console, progress
from sweep_lab.display.wording import counted
from sweep_lab.inputs.options import WORKERS, Option, Placement, one_of, text, whole_number
from sweep_lab.results.metrics import GAME_RATE, WIN_RATE, Metric
from sweep_lab.runtime.ray_session import ray_session
from sweep_lab.workloads.bench.limits import bench_limit
from sweep_lab.workloads.bench.result import BenchResult
from sweep_lab.workloads.workload import Context, Workload

# Less play than this is over in about the time that Ray takes to start.
_WORTH_RAY_S = 6
# Rough costs, only for that choice and for an experiment's estimate of its length.
_SECONDS_A_CELL = {"auto": 1e-5, "cpsat": 1e-4}
_DEALING_CELLS = 60
# With Numba and OR-Tools loaded.
_WORKER_BYTES = 250 * 2**20
_SHOW_EVERY_S, _REMIND_EVERY_S = 0.5, 15

_BOARD = Option(text(parse_shape), "BOARD", "A name, or WxH/M.  [default: expert]")
_LAYOUT = Option(
    text(typed_path),
    "FILE",
    "Play this .mbf layout instead, from a random first cell in each game.",
    names_a_file=True,
)
_FIRST_CLICK = Option(
    one_of(list(FirstClick)),
    "|".join(FirstClick),
    "What the first click is promised: nothing, no mine, or no mine around it either.",
)
_POLICY = Option(
    str,
    "POLICY",
    f"{', '.join(POLICY_NAMES)}, or a file from `train`. Repeat it to compare.  [default: best]",
    each="policy",
    names_a_file=True,
)
_SOLVER = Option(
    one_of(list(_SECONDS_A_CELL)),
    "|".join(_SECONDS_A_CELL),
    "With cpsat, CP-SAT makes every proof of safest and best. They win the same games.",
)
_SEED = Option(whole_number(-(2**128), 2**128), "N", "The same seed deals the same games.")
_WORKERS = Option(WORKERS, "N", "Ray workers, of one CPU each.  [default: all CPUs]")


@dataclass(frozen=True)
class BenchWorkload(Workload[BenchResult]):
    board: Annotated[Shape | None, _BOARD] = None
    layout: Annotated[Path | None, _LAYOUT] = None
    games: Annotated[int, Option(whole_number(), "N", "Games for each policy.")] = 1000
    first_click: Annotated[str, _FIRST_CLICK] = FirstClick.SAFE.value
    policies: Annotated[tuple[str, ...], _POLICY] = ("best",)
    solver: Annotated[str, _SOLVER] = "auto"
    seed: Annotated[int, _SEED] = 0
    workers: Annotated[int | None, _WORKERS] = None

    result_type = BenchResult
    saves_by_default = False
    work_rate, work_item = GAME_RATE, "game"

    @classmethod
    @contextmanager
    def session(
        cls, workloads: Sequence[Self], placement: Placement
    ) -> Iterator[Callable[[Self, Context], BenchResult]]:
        asked = max(min(each.workers or 0, each.games) for each in workloads)
        if not (address := placement.ray_address):
            _check_room(asked, is_a_cluster=False)
            for each in workloads:  # here the notice is seen, and the workers find the cache filled
                warm_up_for(each._policies("auto").values())
        is_long = any(each.games > 1 and each.expected_s > _WORTH_RAY_S for each in workloads)
        if not (address or is_long or asked):
            yield lambda each, context: each._play(context, play_here)
            return
        usual = None if address else local_cores()
        with ray_session(address, max(asked, local_cores())):
            from sweep_farm.classic.on_ray import BenchPool

            if address and len(workloads) > 1:  # a plain bench plays on the CPUs that there are
                _check_room(asked, is_a_cluster=True)
            pool = BenchPool()
            yield lambda each, context: each._play(
                context,
                partial(pool.play, workers=each.workers or usual, awaits_all=bool(context.trial)),
            )

    @classmethod
    def headline(cls, settings: Sequence[Mapping[str, str]]) -> Metric:
        # Neither changes who wins. Experiments from before there was a solver have no rate.
        speeds = {(each["workers"], each["solver"]) for each in settings if "solver" in each}
        return GAME_RATE if len(speeds) > 1 else WIN_RATE

    @property
    def expected_s(self) -> float:
        cells = max(self._dealer().shape.cells, _DEALING_CELLS)
        return self.games * len(set(self.policies)) * cells * _SECONDS_A_CELL[self.solver]

    def check(self) -> dict[str, str]:
        for policy in self._policies().values():
            self._dealer().deal(0, policy)  # refuses a board that cannot be dealt
        files = filter(Path.is_file, map(typed_path, (*self.policies, self.layout or "")))
        content = b"".join(map(Path.read_bytes, files))
        return {"policy or layout": sha256(content).hexdigest()[:16]} if content else {}

    def as_trial(self, repeat: int) -> Self:
        return replace(self, seed=self.seed + repeat)

    def _policies(self, solver: str | None = None) -> dict[str, Policy]:
        return {name: load_policy(name, solver or self.solver) for name in self.policies}

    def _dealer(self) -> Dealer:
        layout = read_layout(self.layout) if self.layout else None
        if layout and self.board not in (None, layout.shape):
            raise InputError(f"{self.layout} is a {layout.shape} board, not {self.board}")
        shape = layout.shape if layout else self.board or EXPERT
        return Dealer(shape, FirstClick(self.first_click), self.seed, layout)

    def _play(self, context: Context, play: Callable[..., Iterator[BenchState]]) -> BenchResult:
        dealer, policies = self._dealer(), self._policies()
        state, shown_at, remind_at = None, 0.0, monotonic() + _REMIND_EVERY_S
        with progress("Playing", self.games, is_hidden=bool(context.trial)) as report:
            job = dealer, list(policies.values()), self.games, lambda: bool(context.stop)
            for state in play(*job):
                if not state.workers and monotonic() > remind_at:
                    console.print("Waiting for workers: the CPUs are in use, or yet to start.")
                    remind_at += _REMIND_EVERY_S
                if not state.scores.games:
                    report(0, "no game has ended")
                elif monotonic() - shown_at >= _SHOW_EVERY_S:
                    context.watch(so_far := self._result(dealer, list(policies), state))
                    report(so_far.games, f"{so_far.win_rate:.2%} won")
                    shown_at = monotonic()
                if context.stop.urgent:
                    break
        if not (state and state.scores.games):
            raise KeyboardInterrupt
        return self._result(dealer, list(policies), state)

    def _result(self, dealer: Dealer, names: list[str], state: BenchState) -> BenchResult:
        nodes = state.meter.use(state.elapsed_s)
        limited_by, limit_reason = bench_limit(state, nodes, names)
        summary = {
            "board": str(dealer.shape),
            "layout": self.layout and str(self.layout),
            "first_click": self.first_click,
            "seed": self.seed,
            "interrupted": state.scores.games < self.games,
            "duration_s": round(state.elapsed_s, 4),
            "games_per_second": round(state.scores.games / state.elapsed_s, 3),
            "solver": self.solver,
            "workers": state.workers,
            "workers_lost": state.workers_lost,
            "batches": state.batches,
            "worker_cpu_s": round(sum(state.scores.cpu_s), 4),
            "driver_cpu_s": round(state.driver_cpu_s, 4),
            "nodes": nodes,
            "limited_by": limited_by,
            "limit_reason": limit_reason,
        }
        return BenchResult.read(summary | state.scores.summary(names))


def _check_room(workers: int, is_a_cluster: bool) -> None:
    """Refuse more workers than can play at once."""
    if is_a_cluster:
        from sweep_lab.runtime.cluster import cluster_cpus

        where, room = "the cluster can place", cluster_cpus().at_most
    else:
        fitting = psutil.virtual_memory().available // _WORKER_BYTES
        where, room = "this machine has the memory for", max(fitting, local_cores())
    if workers > room:
        raise InputError(f"{where} {counted(room, 'worker')}, not {workers:,}; ask for fewer")
