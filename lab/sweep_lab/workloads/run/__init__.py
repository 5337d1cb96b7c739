"""The workload of `sweepfarm run`: a farm of Ray workers plays the contest."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from typing import ClassVar, Self

from sweep_core.errors import InputError
from sweep_core.schedule import scheduled
from sweep_core.settings import parse_settings
from sweep_farm.client.probe import combined_settings
from sweep_farm.driver.state import RunState
from sweep_farm.driver.summary import summarise, timeline_row
from sweep_farm.simulator.forecast import forecast
from sweep_farm.strategies.user_file import UserFile
from sweep_farm.tuning import STRATEGY_NAMES, UserClass, check_strategy
from sweep_lab.contest import RunOptions, Stage, contest_stage
from sweep_lab.display.progress import console
from sweep_lab.inputs.options import Placement
from sweep_lab.predictions.calibration import calibrated_costs, stored_costs
from sweep_lab.results.metrics import SCORE, Metric
from sweep_lab.results.result import Row
from sweep_lab.runtime.cores import local_cores
from sweep_lab.runtime.probes import find_servers
from sweep_lab.workloads.run.gains import predict_gains, question_for
from sweep_lab.workloads.run.result import RunResult
from sweep_lab.workloads.run.scoreboard import scoreboard
from sweep_lab.workloads.workload import Context, Workload


@dataclass(frozen=True)
class RunWorkload(RunOptions, Workload[RunResult]):
    result_type = RunResult
    plan_defaults: ClassVar = {"duration": "10s"}

    @classmethod
    @contextmanager
    def session(
        cls, workloads: Sequence[Self], placement: Placement
    ) -> Iterator[Callable[[Self, Context], RunResult]]:
        for servers, access in {(each.servers, each.access) for each in workloads}:
            find_servers(servers, access)  # a dead one is found before Ray has to start
        most = max(each.workers or each.min_workers or 0 for each in workloads)
        console.print(
            f"{'Joining' if placement.ray_address else 'Starting'} Ray and its workers..."
        )
        metrics_at = placement.metrics_host, placement.metrics_port
        with contest_stage(placement.ray_address, most, metrics_at) as stage:
            from sweep_lab.runtime.cluster import cluster_cpus

            if len(workloads) > 1 and most > (room := cluster_cpus().at_most):
                raise InputError(f"the plan asks for {most} workers; the cluster can place {room}")
            yield partial(
                cls._play, stage=stage, cores=None if placement.ray_address else local_cores()
            )

    @classmethod
    def headline(cls, settings: Sequence[Mapping[str, str]]) -> Metric:
        return SCORE

    @property
    def expected_s(self) -> float:
        return self.duration_s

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
        if self.servers:  # what lies between us and them, and how fast they are, is not known
            return None
        question = question_for(result, self, cores)
        settings = scheduled(parse_settings(result.settings), self.schedule)
        answer = forecast(settings, question, stored_costs(), effort_s=effort_s)
        return {**answer, "calibrated": calibrated_costs() is not None}

    def _play(self, context: Context, stage: Stage, cores: int | None) -> RunResult:
        servers, timeline = find_servers(self.servers, self.access), list[Row]()
        urls = [server.url for server in servers]
        settings = combined_settings(servers) if servers else context.settings
        with scoreboard(is_hidden=bool(context.trial)) as show:

            def watch(state: RunState) -> None:
                for line in state.printed:
                    console.print(line)
                if state.recent_s:
                    timeline.append(timeline_row(state))
                    context.watch(so_far := RunResult.read(summarise(state), timeline))
                    show(so_far, state.config.workers)

            summary = stage.play(
                self, settings, urls, stop=context.stop, watch=watch, trial=context.trial
            )
        result = RunResult.read(summary, timeline)
        if not (context.trial or self.servers or result.problems):
            predict_gains(result, self, cores)
        return result
