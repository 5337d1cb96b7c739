"""The workload of `sweepfarm run`: a farm of Ray workers plays the contest."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from time import monotonic
from typing import Annotated, ClassVar, Self

from sweep_core.cores import local_cores
from sweep_core.errors import InputError
from sweep_core.schedule import scheduled
from sweep_core.settings import MAX_BOARDS, parse_settings
from sweep_farm.client.probe import combined_settings
from sweep_farm.driver.state import RunState, Status
from sweep_farm.driver.summary import summarise, timeline_row
from sweep_farm.simulator.forecast import forecast
from sweep_farm.strategies.user_file import UserFile
from sweep_farm.tracing.trace import BoardTrace
from sweep_farm.tuning import STRATEGY_NAMES, UserClass, check_strategy
from sweep_lab.contest import RunOptions, Stage, contest_stage
from sweep_lab.display.progress import console
from sweep_lab.inputs.options import MAX_WORKERS, Placement, one_of, whole_number
from sweep_lab.predictions.calibration import calibrated_costs, stored_costs
from sweep_lab.results.metrics import BOARD_RATE, SCORE, Metric
from sweep_lab.results.result import Row
from sweep_lab.runtime.probes import find_servers
from sweep_lab.steering.controls import Control
from sweep_lab.workloads.run.background import (
    BACKGROUND,
    BackgroundLoad,
    check_room_for_background,
    with_room_for_background,
)
from sweep_lab.workloads.run.gains import predict_gains, question_for
from sweep_lab.workloads.run.live import RunFrames
from sweep_lab.workloads.run.result import RunResult
from sweep_lab.workloads.run.scoreboard import scoreboard
from sweep_lab.workloads.steered import SteeredTest
from sweep_lab.workloads.workload import Context, Workload


@dataclass(frozen=True)
class RunWorkload(RunOptions, Workload[RunResult]):
    result_type = RunResult
    plan_defaults: ClassVar = {"duration": "10s"}
    work_rate, work_item = BOARD_RATE, "board"

    background: Annotated[float, BACKGROUND] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.background and self.schedule:
            raise InputError(
                "--background takes no --schedule: a server times its schedule from the first "
                "request, which would be the background's and not the contest's"
            )

    @classmethod
    @contextmanager
    def session(
        cls, workloads: Sequence[Self], placement: Placement
    ) -> Iterator[Callable[[Self, Context], RunResult]]:
        for servers, access in {(each.servers, each.access) for each in workloads}:
            find_servers(servers, access)  # a dead one is found before Ray has to start
        for servers, access in {
            (each.servers, each.access) for each in workloads if each.background
        }:
            check_room_for_background(find_servers(servers, access))
        most = max(each._most_workers for each in workloads)
        console.print(
            f"{'Joining' if placement.ray_address else 'Starting'} Ray and its workers..."
        )
        metrics_at = placement.metrics_host, placement.metrics_port
        with contest_stage(placement.ray_address, most, metrics_at) as stage:
            from sweep_lab.runtime.cluster import cluster_cpus

            room, cores = cluster_cpus().at_most, None if placement.ray_address else local_cores()
            if most > room and (len(workloads) > 1 or workloads[0].followed):
                raise InputError(f"the plan asks for {most} workers; the cluster can place {room}")
            yield partial(cls._play, stage=stage, cores=cores, room=room)

    @classmethod
    def headline(cls, settings: Sequence[Mapping[str, str]]) -> Metric:
        return SCORE

    @property
    def expected_s(self) -> float:
        return self.duration_s

    @property
    def controls(self) -> dict[str, Control]:
        return self._controls(MAX_WORKERS)

    def _controls(self, room: int) -> dict[str, Control]:
        # No other file can be named, since a page or a schedule must not make us run code.
        names = [n for n in STRATEGY_NAMES if (n, self.solver) != ("fast", "cpsat")]
        if (own := str(self.strategy)) not in names:
            names.append(own)
        return {
            "boards": Control(str(self.boards), whole_number(1, MAX_BOARDS)),
            "workers": Control(str(self.workers), whole_number(1, room)),
            "strategy": Control(
                own, lambda typed: own if typed == own else one_of(names)(typed), names
            ),
        }

    @property
    def _most_workers(self) -> int:
        later = (int(each.options.get("workers", 0)) for each in self.followed)
        return max(self.workers or self.min_workers or 0, *later, 0)

    @property
    def _is_modelled(self) -> bool:
        """Whether the simulator can play it. It knows no other's network, nor any other client."""
        return not (self.servers or self.background)

    def check(self) -> dict[str, str]:
        with redirect_stdout(sys.stderr):  # a user's file may print as it loads
            check_strategy(self.strategy, self.solver)
        if isinstance(self.strategy, UserClass):
            return {"strategy source": self.strategy.digest}
        if self.strategy in STRATEGY_NAMES:
            return {}
        source = UserFile.read(self.strategy).source
        return {"strategy source": sha256(source.encode()).hexdigest()[:16]}

    def as_trial(self, repeat: int) -> Self:
        # On a cluster that grows, a trial would otherwise begin with only some of its workers.
        return replace(self, min_workers=self.min_workers or self.workers)

    def forecast(self, result: RunResult, cores: int | None, effort_s: float) -> Row | None:
        # Options stay fixed in a model.
        if not self._is_modelled or self.followed:
            return None
        question = question_for(result, self, cores)
        settings = scheduled(parse_settings(result.settings), self.schedule)
        answer = forecast(settings, question, stored_costs(), effort_s=effort_s)
        return {**answer, "calibrated": calibrated_costs() is not None}

    def _play(self, context: Context, stage: Stage, cores: int | None, room: int) -> RunResult:
        servers, timeline = find_servers(self.servers, self.access), list[Row]()
        settings = combined_settings(servers) if servers else context.settings
        background, reserved, traces = None, 0, list[BoardTrace]()
        if self.background:
            background = BackgroundLoad(self.background, self, context.stop)
            reserved = len(servers) or self.shards
            settings = settings if servers else with_room_for_background(settings, self.shards)
        steering = SteeredTest(
            self,
            context,
            servers,
            self.duration_s,
            self._controls(room),
            cap_for=lambda changed: int(changed["boards"]) + reserved if "boards" in changed else 0,
        )
        page, frames = context.page, RunFrames(cores, is_modelled=self._is_modelled)
        if page and context.is_steerable and self._is_modelled:
            page.plot.start_simulator()

        def start_steering(state: RunState) -> None:
            firsts = {"boards": state.boards_wanted, "workers": state.config.workers}
            urls = [shard.url for shard in state.shards]
            steering.start(monotonic() - state.elapsed_s, urls, state.settings, **firsts)

        def result_of(summary: object) -> RunResult:
            steering.annotate(result := RunResult.read(summary, timeline))
            if background:
                background.annotate(result)
            return result

        with steering, scoreboard(is_hidden=bool(context.trial)) as show:

            def watch(state: RunState) -> None:
                if not steering.target:
                    start_steering(state)
                steering.observe(state.settings, is_ending=state.status is not Status.PLAYING)
                traces[:] = state.traces.kept()
                for line in state.printed:
                    console.print(line)
                if page:
                    frames.add(state)
                if state.recent_s:
                    timeline.append(timeline_row(state))
                    context.watch(so_far := result_of(summarise(state)))
                    show(so_far, state.config.workers)
                    if page:
                        page.show(frames.frame(state, so_far))

            summary = stage.play(
                replace(self, schedule=()),
                settings,
                [server.url for server in servers],
                stop=context.stop,
                watch=watch,
                trial=context.trial,
                option_changes=steering.option_changes,
                background=background,
            )
        result = result_of(summary)
        result.traces = traces
        if self._is_modelled and not (context.trial or result.problems):
            predict_gains(result, self, cores)
        return result
