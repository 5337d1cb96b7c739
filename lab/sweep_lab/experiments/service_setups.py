"""Reads the setups of a plan with a `[service]`, whose names in capitals are its environment."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from sweep_core.errors import InputError
from sweep_core.settings import ADMIN_TOKEN
from sweep_lab.experiments.plan_file import PLAN_KEYS, Typed
from sweep_lab.experiments.service_table import SERVICE, variable_text
from sweep_lab.experiments.setups import DEFAULT_SEED, Setup, SetupReader, abridged, nearest_to
from sweep_lab.inputs.options import ServerOptions, whole_number
from sweep_lab.runtime.masking import masked, masked_value
from sweep_lab.runtime.service import Service
from sweep_lab.workloads.registry import WORKLOADS

USUAL_COMMAND = "load"
# A workload is checked as one that was given a server. Nothing is ever sent to this address.
_STAND_IN = "http://127.0.0.1:1"
_CLIENTS = [name for name, workload in WORKLOADS.items() if issubclass(workload, ServerOptions)]


def command_for_a_service(names: Collection[str]) -> str:
    """The workload with a server that has the most of these options; in a tie, the usual one."""
    return max(
        [USUAL_COMMAND, *_CLIENTS], key=lambda each: len(WORKLOADS[each].declared().keys() & names)
    )


class ServiceSetupReader(SetupReader):
    """Reads setups that each have the service, with variables of their own."""

    def __init__(
        self, command: str, plan_folder: Path, varied: Collection[str], service: Service
    ) -> None:
        super().__init__(command, plan_folder, varied)
        if command not in _CLIENTS:
            raise InputError(f"{command} uses no server; [service] is for {' or '.join(_CLIENTS)}")
        self._service, self._varied = service, varied
        self._masked: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def _check_name(self, name: str) -> None:
        if name in ("server", "shards"):
            raise InputError(f"{name} cannot go with [service], which is each trial's server")
        if not (name.isupper() or name == "seed"):
            super()._check_name(name)

    def _advice_for(self, name: str) -> str:
        nearest = nearest_to(name, [*self._options, *PLAN_KEYS, "seed"])
        return f"did you mean {nearest}? A variable of the service is written in capitals"

    def read(self, typed: Typed) -> Setup:
        variables = {name: variable_text(name, v) for name, v in typed.items() if name.isupper()}
        options = {name: v for name, v in typed.items() if not (name.isupper() or name == "seed")}
        # With its token, a schedule can change a service that is a contest server.
        token = {name: text for name, text in variables.items() if name == ADMIN_TOKEN}
        setup = super().read(options | token | {"server": _STAND_IN})
        service = replace(self._service, variables=variables)
        service.fixed_port()  # to refuse a wrong one before the first trial
        seed = _read_seed(typed.get("seed", DEFAULT_SEED))
        texts = {n: text for n, text in setup.texts.items() if n not in ("server", "shards")}
        texts |= {"seed": str(seed), SERVICE: masked(service.command), "ready": service.ready or ""}
        shown = abridged({name: self._text(name, text) for name, text in variables.items()})
        settings = replace(setup.settings, seed=seed)
        return Setup(setup.workload, settings, texts | self._numbered(shown), service=service)

    def _text(self, name: str, value: str) -> str:
        """A value less its secret. Varied ones are then told apart by their order in the plan."""
        if (text := masked_value(name, value)) == value or name not in self._varied:
            return text
        numbers = self._masked[name]
        return f"{text} #{numbers.setdefault(value, len(numbers) + 1)}"


def _read_seed(typed: object) -> int:
    try:
        return whole_number(0, 2**64 - 1)(typed)
    except InputError as error:
        raise InputError(f"seed={typed!r}: {error}") from None
