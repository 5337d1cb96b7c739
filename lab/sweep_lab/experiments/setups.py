"""Reads one combination of a plan's names and values as all that its trials need."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from sweep_core.errors import InputError
from sweep_core.settings import ADMIN_TOKEN, PREFIXES, Change, Settings, shortened
from sweep_lab.experiments.axes import NONE
from sweep_lab.experiments.plan_file import PLAN_KEYS, SCHEDULE, SECRETS, SEED, Typed
from sweep_lab.inputs.options import Placement, ServerOptions
from sweep_lab.runtime.service import Service
from sweep_lab.workloads.registry import WORKLOADS
from sweep_lab.workloads.workload import Workload

DEFAULT_SEED = 1
# After a name, for the digest of a value that is shown only by a file's name or cut short.
SOURCE = " source"


@dataclass(frozen=True)
class Setup:
    """A workload and its server's settings. Equal setups have equal `texts`, however typed.

    A text is short enough for a label. Where that leaves something out, a digest stands beside it.
    `probed` is what the running servers that it names reported, once they have been asked.
    With a `service`, the workload's server is a stand-in until a trial has started that service.
    """

    workload: Workload[Any]
    settings: Settings
    texts: dict[str, str]
    probed: dict[str, str] | None = field(default_factory=dict)
    service: Service | None = None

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


def nearest_to(name: str, names: Collection[str]) -> str:
    known = {each.lower(): each for each in names}
    return known[get_close_matches(name.replace("-", "_"), known, n=1, cutoff=0)[0]]


class SetupReader:
    """Reads setups of one workload. Files are looked for beside the plan, then where we are."""

    def __init__(self, command: str, plan_folder: Path, varied: Collection[str]) -> None:
        if command not in WORKLOADS:
            raise InputError(f"command is one of {', '.join(WORKLOADS)}, not {command!r}")
        self.command, self._workload = command, WORKLOADS[command]
        self._options = self._workload.declared()
        self._plan_folder = plan_folder
        self._secrets: dict[str, dict[object, int]] = {n: {} for n in SECRETS.intersection(varied)}
        self._sources: dict[tuple[str, str], dict[str, int]] = {}

    def check_names(self, names: Collection[str]) -> None:
        for name in names:
            self._check_name(name)

    def _check_name(self, name: str) -> None:
        if name.startswith(PREFIXES) or name in self._options:
            return
        if name in (*Placement.declared(), "out", "json"):
            raise InputError(f"{name} is not a trial's option; give experiment --{name}")
        if any(name in workload.declared() for workload in WORKLOADS.values()):
            raise InputError(f"{name} is not an option of {self.command}, which this plan sweeps")
        raise InputError(f"{name} is not a setting or an option; {self._advice_for(name)}")

    def _advice_for(self, name: str) -> str:
        known = *self._options, *PLAN_KEYS, *Settings().variables(), ADMIN_TOKEN
        return f"did you mean {nearest_to(name, known)}?"

    def read(self, typed: Typed) -> Setup:
        located = {name: self._located(name, value) for name, value in typed.items()}
        variables = {name: value for name, value in located.items() if name.isupper()}
        given = {n: v for n, v in located.items() if not (n in variables or self._is_off(n, v))}
        if "seed" in self._options:  # the plan's seed is then the workload's, not a server's
            given["seed"] = variables.pop(SEED, DEFAULT_SEED)
        workload = self._parse({**self._workload.plan_defaults, **given})
        if (settings := workload.settings(variables)).seed is None:
            settings = replace(settings, seed=DEFAULT_SEED)
        texts, digests = self._option_texts(workload), workload.check()
        if workload.own_shards:
            texts |= _server_texts(settings, typed)
        followed = workload.followed if isinstance(workload, ServerOptions) else ()
        if changes := (*settings.schedule, *followed):
            is_a_file = isinstance(typed[SCHEDULE], str | os.PathLike)
            text = str(typed[SCHEDULE]).strip() if is_a_file else _in_words(changes)
            texts |= {SCHEDULE: text, SCHEDULE + SOURCE: _digest(changes)}
        return Setup(workload, settings, self._numbered(texts) | digests)

    def _parse(self, given: Typed) -> Workload[Any]:
        try:
            return self._workload.parse(given)
        except InputError as error:
            if not isinstance(given.get(SCHEDULE), list):
                raise
            raise InputError(str(error).replace("[[at]]", "[[schedule]]")) from None

    def _is_off(self, name: str, value: object) -> bool:
        """Whether `none` turns off an option that is off by default. TOML has no null."""
        default = getattr(self._workload, self._options[name][0], None)
        return not default and str(value).strip().lower() == NONE

    def _option_texts(self, workload: Workload[Any]) -> dict[str, str]:
        texts = {
            # The plan's folder is left out, so that moving it makes no other experiment.
            SEED if name == "seed" else name: _text(getattr(workload, key), self._plan_folder)
            for name, (key, _) in self._options.items()
        }
        # A secret's text lacks its value, so varied ones are told apart by their order in the plan.
        for name, numbers in self._secrets.items():
            if value := getattr(workload, self._options[name][0]):
                texts[name] += f" #{numbers.setdefault(value, len(numbers) + 1)}"
        return texts

    def _numbered(self, texts: dict[str, str]) -> dict[str, str]:
        """Tell apart values that differ only in what is not shown, by their order in the plan."""
        for name in [name for name in texts if name + SOURCE in texts]:
            numbers = self._sources.setdefault((name, texts[name]), {})
            if (number := numbers.setdefault(texts[name + SOURCE], len(numbers) + 1)) > 1:
                texts[name] += f" #{number}"
        return texts

    def _located(self, name: str, value: object) -> object:
        """The value, with the path of each file that it names and that lies beside the plan."""
        if isinstance(value, list):
            return [self._located(name, each) for each in value]
        if name == SCHEDULE and isinstance(value, dict):
            return {key: self._located(key.strip().upper(), each) for key, each in value.items()}
        if not isinstance(value, str):
            return value
        if "\0" in (text := value.strip()):
            raise InputError(f"{name} holds a NUL character")
        if text.startswith("@") and (name in SECRETS or name.startswith("LATENCY__")):
            path = self._plan_folder / text[1:].strip()
            return f"@{path}" if _is_a_file(path) else value
        names_a_file = name in self._options and self._options[name][1].names_a_file
        if names_a_file and ("." in text or name == SCHEDULE):  # a strategy's name has no dot
            path = self._plan_folder / text
            return str(path) if _is_a_file(path.parent / path.name.partition(":")[0]) else value
        return value


def _server_texts(settings: Settings, typed: Typed) -> dict[str, str]:
    texts = abridged(variables := settings.variables())
    for name, value in variables.items():
        if (file := str(typed.get(name)).strip()).startswith("@"):
            texts |= {name: file, name + SOURCE: _digest(value)}
    return texts


def abridged(variables: Mapping[str, str]) -> dict[str, str]:
    """Variables with each long value cut short, and its digest beside it."""
    long = {name: value for name, value in variables.items() if shortened(value) != value}
    texts = {name: shortened(value) for name, value in variables.items()}
    return texts | {name + SOURCE: _digest(value) for name, value in long.items()}


def _digest(value: object) -> str:
    return sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def _in_words(changes: tuple[Change, ...]) -> str:
    return shortened("; ".join(f"{change} at {change.time_s:g} s" for change in changes))


def _is_a_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path's own raises for too long a name)


def _text(value: object, plan_folder: Path) -> str:
    if type(value) is tuple:  # a board or a threshold is a named tuple, with a text of its own
        return " ".join(_text(each, plan_folder) for each in value)
    if isinstance(value, float | bool):
        return f"{value:.10g}" if isinstance(value, float) else str(value).lower()
    return "" if value is None else str(value).removeprefix(f"{plan_folder}/")
