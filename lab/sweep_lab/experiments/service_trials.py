"""Runs a trial against a new start of the plan's own service."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sweep_core.addresses import LOOPBACK
from sweep_core.errors import SweepfarmError
from sweep_core.settings import shortened
from sweep_lab.inputs.options import Placement, ServerOptions
from sweep_lab.results.result import Measurement
from sweep_lab.runtime.service import (
    RunningService,
    Service,
    ServiceError,
    running_service,
)
from sweep_lab.workloads.workload import Context, Workload

# A client notices a service's end a moment before its exit code reaches us.
_EXIT_CODE_WITHIN_S = 0.5


class ServiceTrial(NamedTuple):
    """A trial's result, and what the service did.

    Attributes:
        problems: That the service ended, if it did, and otherwise the result's own.
        output: The end of all that it printed.
        last_output: If it ended, the last lines of that, for a message.
    """

    result: Measurement
    problems: list[str]
    output: str
    last_output: str = ""


@dataclass(frozen=True)
class ServiceRunner:
    """Measures workloads with a session's `run`. Services listen at `host`, with `environment`."""

    run: Callable[[Any, Context], Measurement]
    host: str
    environment: Mapping[str, str]

    def measure(self, service: Service, workload: Workload[Any], context: Context) -> ServiceTrial:
        with running_service(service, self.host, self.environment, context.stop) as running:

            def watch(so_far: Measurement) -> None:
                running.tail.trim()
                context.watch(so_far)

            try:
                result = self.run(aimed_at(workload, running.url), replace(context, watch=watch))
            except SweepfarmError:
                if ending := running.ending(_EXIT_CODE_WITHIN_S):
                    raise ServiceError(
                        f"the service {ending} before it could be measured. {running.last_output()}"
                    ) from None
                raise
            return _judged(result, running)


def _judged(result: Measurement, running: RunningService) -> ServiceTrial:
    if not (ending := running.ending(_EXIT_CODE_WITHIN_S if result.errors else 0)):
        # With its port in them, the same problem would count as another in each trial.
        problems = [each.replace(running.url, "the service") for each in result.problems]
        return ServiceTrial(result, problems, running.output())
    output = running.output()
    last_line = shortened(output.strip().rpartition("\n")[2].strip())
    problem = f"the service {ending} during the trial" + f" ({last_line})" * bool(last_line)
    return ServiceTrial(result, [problem], output, running.last_output())


def aimed_at(workload: Workload[Any], *urls: str) -> Workload[Any]:
    """The workload with these as its servers."""
    assert isinstance(workload, ServerOptions)
    return replace(workload, servers=urls)


def service_host(placement: Placement) -> str:
    """The address at which the trials' clients reach this machine. Ask inside their session."""
    if not placement.ray_address:
        return LOOPBACK
    import ray

    return str(ray.util.get_node_ip_address())
