"""The workload of `sweepfarm bench`: policies play the same classic games."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import Annotated, Self

from sweep_core.errors import InputError
from sweep_core.files import typed_path
from sweep_core.game.geometry import EXPERT, Shape, parse_shape
from sweep_core.game.layout import FirstClick
from sweep_core.solver import POLICY_NAMES, Policy
from sweep_farm.classic import load_policy, warm_up_for
from sweep_farm.classic.batches import effort, play_here, play_on_ray
from sweep_farm.classic.games import Dealer
from sweep_farm.classic.scores import Scores
from sweep_lab.classic.files import read_layout
from sweep_lab.display.progress import progress
from sweep_lab.inputs.options import WORKERS, Option, Placement, one_of, text, whole_number
from sweep_lab.results.metrics import WIN_RATE, Metric
from sweep_lab.runtime.cores import local_cores
from sweep_lab.runtime.ray_session import ray_session
from sweep_lab.workloads.bench.result import BenchResult
from sweep_lab.workloads.workload import Context, Workload

# Fewer cells than this, over all games and policies, are played in the time Ray takes to start.
_WORTH_RAY = 600_000
# Only for an experiment's estimate of its length.
_SECONDS_A_CELL = 1e-5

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
_SEED = Option(whole_number(-(2**128), 2**128), "N", "The same seed deals the same games.")
_WORKERS = Option(WORKERS, "N", "Ray workers, of one CPU each.  [default: all CPUs]")


@dataclass(frozen=True)
class BenchWorkload(Workload[BenchResult]):
    board: Annotated[Shape | None, _BOARD] = None
    layout: Annotated[Path | None, _LAYOUT] = None
    games: Annotated[int, Option(whole_number(), "N", "Games for each policy.")] = 1000
    first_click: Annotated[str, _FIRST_CLICK] = FirstClick.SAFE.value
    policies: Annotated[tuple[str, ...], _POLICY] = ("best",)
    seed: Annotated[int, _SEED] = 0
    workers: Annotated[int | None, _WORKERS] = None

    result_type = BenchResult
    saves_by_default = False

    @classmethod
    @contextmanager
    def session(
        cls, workloads: Sequence[Self], placement: Placement
    ) -> Iterator[Callable[[Self, Context], BenchResult]]:
        if not (address := placement.ray_address):
            for each in workloads:  # here the notice is seen, and the workers find the cache filled
                warm_up_for(each._policies().values())
        most = max(each.workers or local_cores() for each in workloads)
        is_long = any(each.games > 1 and each._cells > _WORTH_RAY for each in workloads)
        on_ray = bool(address or is_long or any(each.workers for each in workloads))
        with ray_session(address, most) if on_ray else nullcontext():
            yield partial(cls._play, on_ray=on_ray)

    @classmethod
    def headline(cls, settings: Sequence[Mapping[str, str]]) -> Metric:
        return WIN_RATE

    @property
    def expected_s(self) -> float:
        return self._cells * _SECONDS_A_CELL

    def check(self) -> dict[str, str]:
        for policy in self._policies().values():
            self._dealer().deal(0, policy)  # refuses a board that cannot be dealt
        files = filter(Path.is_file, map(typed_path, (*self.policies, self.layout or "")))
        content = b"".join(map(Path.read_bytes, files))
        return {"policy or layout": sha256(content).hexdigest()[:16]} if content else {}

    def as_trial(self, repeat: int) -> Self:
        return replace(self, seed=self.seed + repeat)

    @property
    def _cells(self) -> int:
        return self.games * len(set(self.policies)) * effort(self._dealer().shape)

    def _policies(self) -> dict[str, Policy]:
        return {name: load_policy(name) for name in self.policies}

    def _dealer(self) -> Dealer:
        layout = read_layout(self.layout) if self.layout else None
        if layout and self.board not in (None, layout.shape):
            raise InputError(f"{self.layout} is a {layout.shape} board, not {self.board}")
        shape = layout.shape if layout else self.board or EXPERT
        return Dealer(shape, FirstClick(self.first_click), self.seed, layout)

    def _play(self, context: Context, on_ray: bool) -> BenchResult:
        dealer, policies, started = self._dealer(), self._policies(), monotonic()
        scores, result = Scores(len(policies)), None
        job = dealer, list(policies.values()), self.games, lambda: bool(context.stop)
        with progress("Playing", self.games, is_hidden=bool(context.trial)) as report:
            for batch in play_on_ray(*job, self.workers) if on_ray else play_here(*job):
                scores.add(batch)
                if scores.games:
                    summary = {
                        "board": str(dealer.shape),
                        "layout": self.layout and str(self.layout),
                        "first_click": self.first_click,
                        "seed": self.seed,
                        "interrupted": scores.games < self.games,
                        "duration_s": round(monotonic() - started, 3),
                    }
                    result = BenchResult.read(summary | scores.summary(list(policies)))
                    context.watch(result)
                report(
                    scores.games, f"{result.win_rate:.2%} won" if result else "no game has ended"
                )
                if context.stop.urgent:
                    break
        if not result:
            raise KeyboardInterrupt
        return result
