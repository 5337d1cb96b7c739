"""The workload of `sweepfarm load`: Locust, in a child process, loads a server."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from random import getrandbits
from typing import Self

from dotenv import dotenv_values
from msgspec import structs

from sweep_core.latency import decimal
from sweep_core.settings import MAX_BOARDS, Settings
from sweep_farm.client.probe import combined_settings
from sweep_lab.display.progress import console, progress
from sweep_lab.inputs.options import Placement, whole_number
from sweep_lab.inputs.variables import settings_with
from sweep_lab.results.metrics import CAPACITY, P99, SERVED, Metric
from sweep_lab.runtime.ray_session import ray_session
from sweep_lab.runtime.servers import local_server
from sweep_lab.steering.controls import Control, read_scheduled
from sweep_lab.workloads.load.capacity import find_capacity
from sweep_lab.workloads.load.options import LoadOptions
from sweep_lab.workloads.load.result import LoadResult
from sweep_lab.workloads.load.runner import LoadContext, check_that_the_users_fit, run_test
from sweep_lab.workloads.load.servers import named_servers, probe_for
from sweep_lab.workloads.load.stages import read_rate
from sweep_lab.workloads.steered import SteeredTest
from sweep_lab.workloads.workload import Context, Workload

_CAP, _SEED = "APP__MAX_BOARDS", "APP__SEED"

# Runs a contest server with these settings and shards during its block, and gives their URLs.
Serving = Callable[[Settings, int], AbstractContextManager[list[str]]]


@dataclass(frozen=True)
class LoadWorkload(LoadOptions, Workload[LoadResult]):
    result_type = LoadResult

    @classmethod
    @contextmanager
    def session(
        cls, workloads: Sequence[Self], placement: Placement
    ) -> Iterator[Callable[[Self, Context], LoadResult]]:
        for each in {(w.servers, w.access, w.profile): w for w in workloads}.values():
            named_servers(each)  # a dead one is found before the first trial
        if not placement.ray_address:
            yield partial(cls._test, placement=placement, serving=_serving_here)
            return
        console.print("Joining Ray...")
        with ray_session(placement.ray_address):
            from sweep_lab.runtime.cluster import HeadNode
            from sweep_lab.workloads.load.ray_workers import check_room

            check_room(max(each.processes for each in workloads))
            head = cache(HeadNode)
            yield partial(cls._test, placement=placement, serving=lambda *how: head().serving(*how))

    @classmethod
    def headline(cls, settings: Sequence[Mapping[str, str]]) -> Metric:
        if all(each["find-capacity"] == "true" for each in settings):
            return CAPACITY
        # Where a plan dictates the rate, throughput says nothing, and latency is the result.
        return P99 if all(each["rate"] for each in settings) else SERVED

    def check(self) -> dict[str, str]:
        return {"locustfile source": self.locustfile.digest()} if self.locustfile else {}

    def probe(self) -> dict[str, str] | None:
        return super().probe() if self.is_the_game or self.own_shards else None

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
        settings = super().settings(variables)
        # The server counts from the warm-up's first request, and a test from the warm-up's end.
        later = (structs.replace(c, time_s=c.time_s + self.warmup_s) for c in settings.schedule)
        return replace(settings, schedule=tuple(later))

    @property
    def controls(self) -> dict[str, Control]:
        return self._controls([None], is_here=False)

    def _controls(self, shards: Sequence[Settings | None], is_here: bool) -> dict[str, Control]:
        def read_users(typed: str) -> int:
            users = whole_number()(typed)
            check_that_the_users_fit(replace(self, users=users), shards, is_here=is_here)
            return users

        if self.find_capacity or self.has_own_shape:
            return {}
        if self.rate:
            return {"rate": Control(decimal(self.rate), read_rate)}
        return {"users": Control(str(self.users), read_users)}

    def _test(self, context: Context, placement: Placement, serving: Serving) -> LoadResult:
        with ExitStack() as stack:
            servers = named_servers(self)
            shards = [each.settings for each in servers] or [context.settings] * self.own_shards
            urls, page = [server.url for server in servers], context.page
            if self.own_shards:
                urls = stack.enter_context(serving(context.settings, self.own_shards))
                if not (self.is_the_game or context.trial):
                    console.print(
                        "No --server was given, so this tests a contest server of its own."
                    )
            total_s = self.length_s and self.expected_s
            report = stack.enter_context(
                progress("Load test", total_s, is_hidden=bool(context.trial))
            )
            shared = LoadContext(
                context.stop, probe_for(self), placement, page, bool(context.trial)
            )

            def watch(so_far: LoadResult, done_s: float, note: str) -> None:
                context.watch(so_far)
                report(done_s, note)
                if page and self.find_capacity and not context.trial:
                    page.show_progress(note.partition(":")[0], done_s, self.expected_s)

            options = replace(self, servers=tuple(urls), shards=1, schedule=())
            seed = self._arrival_seed(context.settings)
            if self.find_capacity:
                return find_capacity(options, shared, watch, seed)
            # A cap that holds every user at the start is kept so; a lower one is the user's choice.
            cap = (combined_settings(servers) if servers else context.settings).max_boards
            shares = len(urls) * (self.is_the_game and cap >= options.boards_needed)
            steering = SteeredTest(
                self,
                context,
                servers,
                self.duration_s,
                self._controls(shards, is_here=not placement.ray_address),
                cap_for=lambda changed: int(changed.get("users", 0)) * shares,
            )
            return run_test(options, shared, watch, seed, stack.enter_context(steering))

    def _arrival_seed(self, settings: Settings) -> int | None:
        if not self.is_poisson:
            return None
        return getrandbits(32) if settings.seed is None else settings.seed


@contextmanager
def _serving_here(settings: Settings, shards: int) -> Iterator[list[str]]:
    with local_server(settings, shards) as server:
        yield server.urls
