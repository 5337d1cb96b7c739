"""The workload of `sweepfarm load`: Locust, in a child process, loads the contest server."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from random import getrandbits
from typing import Self

from dotenv import dotenv_values

from sweep_core.errors import InputError
from sweep_core.latency import decimal
from sweep_core.settings import MAX_BOARDS, Settings
from sweep_farm.client.probe import combined_settings
from sweep_lab.display.progress import progress
from sweep_lab.inputs.options import Placement, whole_number
from sweep_lab.inputs.variables import settings_with
from sweep_lab.results.metrics import CAPACITY, P99, SERVED, Metric
from sweep_lab.runtime.probes import find_servers
from sweep_lab.runtime.servers import local_server
from sweep_lab.steering.controls import Control, read_scheduled
from sweep_lab.workloads.load.capacity import find_capacity
from sweep_lab.workloads.load.options import LoadOptions, read_rate
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.load.runner import check_that_the_users_fit, run_test
from sweep_lab.workloads.steered import SteeredTest
from sweep_lab.workloads.workload import Context, Workload

_CAP, _SEED = "APP__MAX_BOARDS", "APP__SEED"


@dataclass(frozen=True)
class LoadWorkload(LoadOptions, Workload[LoadResult]):
    result_type = LoadResult

    @classmethod
    @contextmanager
    def session(
        cls, workloads: Sequence[Self], placement: Placement
    ) -> Iterator[Callable[[Self, Context], LoadResult]]:
        if placement.ray_address:
            raise InputError("--ray-address is for plans that sweep run; load tests do not use Ray")
        for servers, access in {(each.servers, each.access) for each in workloads}:
            find_servers(servers, access)  # a dead one is found before the first trial
        yield cls._test

    @classmethod
    def headline(cls, settings: Sequence[Mapping[str, str]]) -> Metric:
        if all(each["find-capacity"] == "true" for each in settings):
            return CAPACITY
        # Where a plan dictates the rate, throughput says nothing, and latency is the result.
        return P99 if all(each["rate"] for each in settings) else SERVED

    def settings(self, variables: Mapping[str, object]) -> Settings:
        """Those of its own server, with a cap that fits the load unless the user set one.

        With another's server, they hold only the seed, which is also that of Poisson arrivals.
        """
        read_scheduled(self.schedule, self.controls)  # before `boards_needed` counts its users
        if self.is_poisson and not self.own_shards:
            seed = {name: v for name, v in variables.items() if name.strip().upper() == _SEED}
            others = super().settings({n: v for n, v in variables.items() if n not in seed})
            return replace(others, seed=settings_with(seed).seed)
        if self.own_shards and self.boards_needed > settings_with(variables).max_boards:
            named = *variables, *os.environ, *dotenv_values(".env", encoding="utf-8-sig")
            if _CAP not in (name.strip().upper() for name in named):
                variables = {**variables, _CAP: min(self.boards_needed, MAX_BOARDS)}
        return super().settings(variables)

    @property
    def controls(self) -> dict[str, Control]:
        return self._controls([None])

    def _controls(self, shards: Sequence[Settings | None]) -> dict[str, Control]:
        def read_users(typed: str) -> int:
            users = whole_number()(typed)
            check_that_the_users_fit(replace(self, users=users), shards)
            return users

        if self.find_capacity:
            return {}
        if self.rate:
            return {"rate": Control(decimal(self.rate), read_rate)}
        return {"users": Control(str(self.users), read_users)}

    def _test(self, context: Context) -> LoadResult:
        with ExitStack() as stack:
            servers = find_servers(self.servers, self.access)
            shards = [each.settings for each in servers] or [context.settings] * self.shards
            urls = [server.url for server in servers]
            urls = urls or stack.enter_context(local_server(context.settings, self.shards)).urls
            bar = progress("Load test", self.expected_s, is_hidden=bool(context.trial))
            report, page = stack.enter_context(bar), context.page

            def watch(so_far: LoadResult, done_s: float, note: str) -> None:
                context.watch(so_far)
                report(done_s, note)
                if page and self.find_capacity and not context.trial:
                    page.show_progress(note.partition(":")[0], done_s, self.expected_s)

            options = replace(self, servers=tuple(urls), shards=1, schedule=())
            seed = self._arrival_seed(context.settings)
            if self.find_capacity:
                return find_capacity(options, context.stop, watch, seed, page, bool(context.trial))
            # A cap that holds every user at the start is kept so; a lower one is the user's choice.
            cap = (combined_settings(servers) if servers else context.settings).max_boards
            shares = len(urls) * (cap >= options.boards_needed)
            steering = SteeredTest(
                self,
                context,
                servers,
                self.duration_s,
                self._controls(shards),
                cap_for=lambda changed: int(changed.get("users", 0)) * shares,
            )
            return run_test(options, context.stop, watch, seed, page, stack.enter_context(steering))

    def _arrival_seed(self, settings: Settings) -> int | None:
        if not self.is_poisson:
            return None
        return getrandbits(32) if settings.seed is None else settings.seed
