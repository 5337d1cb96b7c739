"""From the names and values of a plan to all that one trial needs, read as the commands read it."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import click

from sweep_core.errors import InputError
from sweep_core.settings import PREFIXES, Settings, load_settings, parse_settings
from sweep_farm.strategies.user_file import UserFile
from sweep_farm.tuning import STRATEGY_NAMES, check_strategy
from sweep_lab.cli import load, run
from sweep_lab.contest import RunOptions
from sweep_lab.experiments.plan_file import PLAN_KEYS, Typed
from sweep_lab.load import LoadOptions
from sweep_lab.runtime.servers import shard_settings

DEFAULT_RUN_DURATION = "10s"
DEFAULT_SEED = 1
SOURCE_DIGEST = "strategy source"

_OF_THE_WHOLE_SWEEP = ("ray-address", "metrics-host", "metrics-port", "out", "json")
OPTIONS = {
    command: {
        name: option
        for option in module.command.params
        if (name := option.opts[0].removeprefix("--")) not in _OF_THE_WHOLE_SWEEP
    }
    for command, module in (("run", run), ("load", load))
}


@dataclass(frozen=True)
class Setup:
    """`texts` spell every setting in one way, so that equal setups have equal texts."""

    options: RunOptions | LoadOptions
    settings: Settings
    shards: int
    servers: tuple[str, ...]
    texts: dict[str, str]

    @property
    def expected_s(self) -> float:
        options = self.options
        return options.duration_s if isinstance(options, RunOptions) else options.expected_s

    def settings_for(self, repeat: int) -> Settings:
        """Within a repeat, every setup's server is given the same seed."""
        return replace(self.settings, seed=((self.settings.seed or 0) + repeat) % 2**64)

    def check_unchanged(self) -> None:
        options, digest = self.options, self.texts.get(SOURCE_DIGEST)
        if digest and isinstance(options, RunOptions) and digest != _digest_of(options.strategy):
            raise InputError(f"{options.strategy} was changed while the experiment ran")


def command_for(names: Collection[str]) -> str:
    return (
        "load" if any(name in OPTIONS["load"].keys() - OPTIONS["run"] for name in names) else "run"
    )


class SetupReader:
    """Strategy files are looked for beside the plan, and then in the working folder."""

    def __init__(self, command: str, plan_folder: Path) -> None:
        self._command = command
        self._plan_folder = plan_folder
        self._environment = load_settings().variables()
        self._strategy = cache(self._read_strategy)

    def check_name(self, name: str) -> None:
        if name.startswith(PREFIXES) or name in OPTIONS[self._command]:
            return
        if name in _OF_THE_WHOLE_SWEEP:
            raise InputError(f"{name} is not a trial's option; give experiment --{name}")
        if name in OPTIONS["run"] | OPTIONS["load"]:
            raise InputError(f"{name} is not an option of {self._command}, which this plan sweeps")
        known = {n.lower(): n for n in (*OPTIONS[self._command], *PLAN_KEYS, *self._environment)}
        nearest = known[get_close_matches(name.replace("-", "_"), known, n=1, cutoff=0)[0]]
        raise InputError(f"{name} is not a setting or an option; did you mean {nearest}?")

    def read(self, typed: Typed) -> Setup:
        variables = {name: _variable(name, v) for name, v in typed.items() if name.isupper()}
        given = {name: value for name, value in typed.items() if name not in variables}
        servers = self._convert("server", given.pop("server", []))
        if servers and (variables or "shards" in given):
            name = next(iter(variables), "shards")
            raise InputError(f"{name} is for a trial's own server, and this plan names a server")
        shards = self._convert("shards", given.pop("shards", 1))
        settings = parse_settings(self._environment | variables)
        if settings.seed is None:
            settings = replace(settings, seed=DEFAULT_SEED)
        shard_settings(settings, shards)
        texts = {"server": " ".join(servers), "shards": str(shards)}
        options: RunOptions | LoadOptions
        if self._command == "load":
            options = LoadOptions.parse(given)
            texts = self._texts(options.as_json()) | texts
        else:
            options, about_strategy = self._run_options(given, shards)
            texts = self._texts(asdict(options)) | texts | about_strategy
        texts |= {} if servers else settings.variables()
        return Setup(options, settings, shards, servers, texts)

    def _convert(self, name: str, value: object) -> Any:
        option = OPTIONS[self._command][name]
        values = [str(each) for each in value] if isinstance(value, list) else [str(value)]
        try:
            context = click.Context(run.command)
            return option.type_cast_value(context, values if option.multiple else str(value))
        except click.BadParameter as error:
            raise InputError(f"{name}={value!r}: {error.message}") from None

    def _run_options(self, given: Typed, shards: int) -> tuple[RunOptions, dict[str, str]]:
        given = {"duration": DEFAULT_RUN_DURATION} | given
        fields = {str(OPTIONS["run"][n].name): self._convert(n, v) for n, v in given.items()}
        options = RunOptions(**fields, shards=shards)
        if options.workers and (options.min_workers or 0) > options.workers:
            raise InputError(f"min-workers {options.min_workers} is more than {options.workers}")
        spec, texts = self._strategy(options.strategy.strip())
        return replace(options, strategy=spec), texts

    def _read_strategy(self, typed: str) -> tuple[str, dict[str, str]]:
        if typed.lower() in STRATEGY_NAMES:
            return typed.lower(), {"strategy": typed.lower()}
        is_beside_the_plan = (self._plan_folder / typed.partition(":")[0]).is_file()
        spec = str(self._plan_folder / typed) if is_beside_the_plan else typed
        check_strategy(spec)
        return spec, {"strategy": typed, SOURCE_DIGEST: _digest_of(spec)}

    def _texts(self, fields: Mapping[str, object]) -> dict[str, str]:
        fields = {"duration": fields["duration_s"], "threshold": fields.get("thresholds"), **fields}
        return {name: _text(fields.get(name.replace("-", "_"))) for name in OPTIONS[self._command]}


def _variable(name: str, value: object) -> str:
    is_a_range = name.startswith("LATENCY__") and isinstance(value, list) and len(value) == 2
    return ",".join(map(str, value)) if is_a_range and isinstance(value, list) else str(value)


def _text(value: object) -> str:
    if isinstance(value, list):
        return " ".join(value)
    if isinstance(value, float):
        return f"{value:.10g}"
    return "" if value is None else str(value).lower()


def _digest_of(strategy: str) -> str:
    return sha256(UserFile.read(strategy).source.encode()).hexdigest()[:16]
