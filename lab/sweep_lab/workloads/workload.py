"""The protocol behind `run`, `load` and `bench`, and the one way in which any of them is run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, Self, TypeVar

from sweep_core.errors import InputError
from sweep_core.schedule import for_the_server
from sweep_core.settings import ADMIN_TOKEN, Settings, from_texts, given_variables
from sweep_core.shards import shard_settings
from sweep_lab.inputs.options import Options, Placement, ServerOptions
from sweep_lab.inputs.variables import settings_with
from sweep_lab.results.files import result_folder
from sweep_lab.results.metrics import Metric
from sweep_lab.results.result import Measurement, Row, saving
from sweep_lab.results.writer import ResultWriter
from sweep_lab.runtime.interrupts import StopRequests, stop_requests
from sweep_lab.runtime.probes import find_servers
from sweep_lab.runtime.servers import with_admin_token
from sweep_lab.steering.controls import Control, read_scheduled
from sweep_lab.ui.page import LivePage, live_page

R = TypeVar("R", bound=Measurement)


@dataclass(frozen=True)
class Context:
    """What a workload is given for one measurement.

    Attributes:
        settings: For a server of its own.
        stop: Becomes true when the user asks to stop.
        watch: To be called with the result so far, about once a second.
        trial: The setting's label in an experiment, which then shows the progress.
        page: The live page, if there is one.
    """

    settings: Settings
    stop: StopRequests
    watch: Callable[[Measurement], None]
    trial: str = ""
    page: LivePage | None = None

    @property
    def is_steerable(self) -> bool:
        return bool(self.page) and not self.trial


class Workload(Options, ABC, Generic[R]):
    """Something to measure. A subclass is a frozen dataclass of its options.

    Attributes:
        work_rate: The figure that more `workers` should raise in proportion, if it has workers.
        work_item: What that figure counts.
    """

    result_type: type[R]
    plan_defaults: ClassVar[Mapping[str, object]] = {}
    saves_by_default: ClassVar[bool] = True
    work_rate: ClassVar[Metric | None] = None
    work_item: ClassVar[str] = ""

    @classmethod
    @abstractmethod
    def session(
        cls, workloads: Sequence[Self], placement: Placement
    ) -> AbstractContextManager[Callable[[Self, Context], R]]:
        """Start what `workloads` share, such as Ray, and yield a function that measures one."""

    @classmethod
    @abstractmethod
    def headline(cls, settings: Sequence[Mapping[str, str]]) -> Metric:
        """The main figure of an experiment whose points have these settings."""

    @property
    @abstractmethod
    def expected_s(self) -> float:
        """About how long it takes."""

    @property
    def own_shards(self) -> int:
        """How many shards of a server it starts; 0 if it needs no server, or was given one."""
        return 0

    @property
    def controls(self) -> dict[str, Control]:
        """The options that can be changed while it runs."""
        return {}

    def check(self) -> dict[str, str]:
        """Load the files that the options name, or refuse them. Returns their digests by name."""
        return {}

    def probe(self) -> dict[str, str] | None:
        """Ask the running servers that it names for their variables; None if one does not say."""
        if not (isinstance(self, ServerOptions) and self.servers):
            return {}
        servers = find_servers(self.servers, self.access)
        reports = [server.settings.variables() for server in servers if server.settings]
        if len(reports) < len(servers):
            return None
        values = {name: sorted({each[name] for each in reports}) for name in reports[0]}
        return {"shards": str(len(servers))} | {n: " / ".join(v) for n, v in values.items()}

    def as_trial(self, repeat: int) -> Self:
        """This workload as an experiment runs it in a repeat, which counts from zero."""
        return self

    def forecast(self, result: R, cores: int | None, effort_s: float) -> Row | None:
        """The simulator's answer for the setting that gave `result`; None if it has no model."""
        return None

    def settings(self, variables: Mapping[str, object]) -> Settings:
        """Those of its own server: `variables` over the environment, over `.env`.

        For another's server they hold at most its admin token.
        """
        schedule = self.schedule if isinstance(self, ServerOptions) else ()
        if schedule and (first_s := schedule[0].time_s) >= self.expected_s:
            raise InputError(
                f"the schedule begins at {first_s:g} s, and the test is over after "
                f"{self.expected_s:g} s; set a longer duration"
            )
        read_scheduled(schedule, self.controls)
        if not self.own_shards:
            given = given_variables(variables)
            if others := given.keys() - {ADMIN_TOKEN}:
                raise InputError(f"{min(others)} is for its own server, and it starts none")
            return from_texts(given)
        settings = settings_with(variables, for_the_server(schedule))
        shard_settings(settings, self.own_shards)
        return with_admin_token(settings)


def measure(
    kind: type[Workload[R]],
    typed: Mapping[str, object],
    out: Path | None,
    variables: Mapping[str, object] | None = None,
    show: Callable[[R], None] = lambda _: None,
    ui: bool = False,
) -> R:
    """Run a workload, keep its files current in a new folder, and then write its report.

    Args:
        kind: The workload.
        typed: Its options and those of `Placement`, by name.
        out: Where its folder goes.
        variables: For its own server, over those of the environment.
        show: Gets the result as soon as there is one, even if it cannot be saved.
        ui: Whether to serve the live page.
    """
    placing = typed.keys() & vars(Placement())
    placement = Placement.parse({name: typed[name] for name in placing})
    workload = kind.parse({name: value for name, value in typed.items() if name not in placing})
    workload.check()
    settings, is_saved = workload.settings(variables or {}), out or workload.saves_by_default
    with ExitStack() as whole:
        folder = (
            whole.enter_context(result_folder(out, kind.result_type.kind)) if is_saved else None
        )
        stop, writer = StopRequests(), ResultWriter(folder)
        page = whole.enter_context(live_page(kind.result_type.kind, stop, is_wanted=ui))
        with stop_requests(stop), workload.session([workload], placement) as run:
            result = run(workload, Context(settings, stop, writer.update, page=page))
            try:
                with saving(result):
                    writer.close(result)
            finally:
                show(result)
        result.folder = folder
        with saving(result):
            report = result.save_report()
        if page:
            page.end(result, report)
    return result
