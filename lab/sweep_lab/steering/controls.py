"""The options that can be changed while a test runs, and the checking of new values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from msgspec import structs

from sweep_core.errors import InputError
from sweep_core.latency import decimal
from sweep_core.settings import Change, shortened


@dataclass(frozen=True)
class Control:
    """An option's `first` value, the reader of new ones, and any fixed `choices`."""

    first: str
    read: Callable[[str], object]
    choices: Sequence[str] = ()


def read_options(variables: Mapping[str, str], controls: Mapping[str, Control]) -> dict[str, str]:
    """A change's variables, with each option checked and written in its usual way."""
    read = dict(variables)
    for name in filter(str.islower, variables):
        if name not in controls:
            others = f", only its {', '.join(controls)}" if controls else ""
            raise InputError(f"this test has no {name} to change{others}")
        try:
            if isinstance(value := controls[name].read(variables[name].strip()), float):
                controls[name].read(value := decimal(value))  # rounding may have made it 0
        except InputError as error:
            raise InputError(f"{name}={shortened(variables[name])!r}: {error}") from None
        read[name] = str(value)
    return read


def read_scheduled(changes: Iterable[Change], controls: Mapping[str, Control]) -> list[Change]:
    """A schedule's changes with their options checked."""
    checked = []
    for change in changes:
        try:
            variables = read_options(change.variables, controls)
        except InputError as error:
            raise InputError(f"the schedule's change at {change.time_s:g} s: {error}") from None
        checked.append(structs.replace(change, variables=variables))
    return checked
