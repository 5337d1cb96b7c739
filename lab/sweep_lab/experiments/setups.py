"""Reads one combination of a plan's names and values as all that its trials need."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from sweep_core.errors import InputError
from sweep_core.settings import PREFIXES, Settings
from sweep_lab.experiments.plan_file import PLAN_KEYS, SECRETS, SEED, Typed
from sweep_lab.inputs.options import Placement
from sweep_lab.workloads.registry import WORKLOADS
from sweep_lab.workloads.workload import Workload

DEFAULT_SEED = 1


@dataclass(frozen=True)
class Setup:
    """A workload and its server's settings. Equal setups have equal `texts`, however typed.

    `probed` is what the running servers that it names reported, once they have been asked.
    """

    workload: Workload[Any]
    settings: Settings
    texts: dict[str, str]
    probed: dict[str, str] | None = None

    def settings_for(self, repeat: int) -> Settings:
        """The settings with a repeat's seed, which is the same for every setup."""
        return replace(self.settings, seed=((self.settings.seed or 0) + repeat) % 2**64)

    def check_unchanged(self) -> None:
        for name, digest in self.workload.check().items():
            if digest != self.texts.get(name):
                raise InputError(f"the {name} changed while the experiment ran")
        if self.probed and self.workload.probe() != self.probed:
            raise InputError(
                f"the settings of {self.texts['server']} changed while the experiment ran"
            )


def command_for(names: Collection[str]) -> str:
    """The workload that has the most of these options; the first, where several do."""
    return max(WORKLOADS, key=lambda command: len(WORKLOADS[command].declared().keys() & names))


class SetupReader:
    """Reads setups of one workload. Files are looked for beside the plan, then where we are."""

    def __init__(self, command: str, plan_folder: Path, varied: Collection[str]) -> None:
        if command not in WORKLOADS:
            raise InputError(f"command is one of {', '.join(WORKLOADS)}, not {command!r}")
        self._command, self._workload = command, WORKLOADS[command]
        self._options = self._workload.declared()
        self._plan_folder = plan_folder
        self._secrets: dict[str, dict[object, int]] = {n: {} for n in SECRETS.intersection(varied)}

    def check_name(self, name: str) -> None:
        if name.startswith(PREFIXES) or name in self._options:
            return
        if name in (*Placement.declared(), "out", "json"):
            raise InputError(f"{name} is not a trial's option; give experiment --{name}")
        if any(name in workload.declared() for workload in WORKLOADS.values()):
            raise InputError(f"{name} is not an option of {self._command}, which this plan sweeps")
        known = {n.lower(): n for n in (*self._options, *PLAN_KEYS, *Settings().variables())}
        nearest = known[get_close_matches(name.replace("-", "_"), known, n=1, cutoff=0)[0]]
        raise InputError(f"{name} is not a setting or an option; did you mean {nearest}?")

    def read(self, typed: Typed) -> Setup:
        variables = {name: value for name, value in typed.items() if name.isupper()}
        given = {**self._workload.plan_defaults, **{n: typed[n] for n in typed.keys() - variables}}
        if "seed" in self._options:  # the plan's seed is then the workload's, not a server's
            given["seed"] = variables.pop(SEED, DEFAULT_SEED)
        workload = self._workload.parse({n: self._located(n, v) for n, v in given.items()})
        if (settings := workload.settings(variables)).seed is None:
            settings = replace(settings, seed=DEFAULT_SEED)
        texts = {
            # The plan's folder is left out, so that moving it makes no other experiment.
            SEED if name == "seed" else name: _text(getattr(workload, field), self._plan_folder)
            for name, (field, _) in self._options.items()
        }
        # A secret's text lacks its value, so varied ones are told apart by their order in the plan.
        for name, numbers in self._secrets.items():
            if value := getattr(workload, self._options[name][0]):
                texts[name] += f" #{numbers.setdefault(value, len(numbers) + 1)}"
        texts |= workload.check() | (settings.variables() if workload.own_shards else {})
        return Setup(workload, settings, texts)

    def _located(self, name: str, value: object) -> object:
        if isinstance(value, list):
            return [self._located(name, each) for each in value]
        if name in SECRETS and isinstance(value, str) and value.startswith("@"):
            return f"@{path}" if (path := self._plan_folder / value[1:]).is_file() else value
        if self._options[name][1].names_a_file and isinstance(value, str) and "." in value:
            path = self._plan_folder / value.strip()
            return str(path) if path.with_name(path.name.partition(":")[0]).is_file() else value
        return value


def _text(value: object, plan_folder: Path) -> str:
    if type(value) is tuple:  # a board or a threshold is a named tuple, with a text of its own
        return " ".join(_text(each, plan_folder) for each in value)
    if isinstance(value, float | bool):
        return f"{value:.10g}" if isinstance(value, float) else str(value).lower()
    return "" if value is None else str(value).removeprefix(f"{plan_folder}/")
