"""Reads a plan's `[service]` table, and the variables that the plan gives that service."""

import os
import re
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from sweep_core.durations import parse_duration
from sweep_core.errors import InputError
from sweep_lab.runtime.service import START_TIMEOUT_S, Service

SERVICE = "service"
_KEYS = "command", "ready", "start-timeout"


def parse_service(table: Mapping[str, Any], folder: Path) -> Service:
    """Check the table's keys and values. No error repeats the command, which may hold a secret."""
    if unknown := [key for key in table if key not in _KEYS]:
        raise InputError(
            f"{unknown[0]} is not a key of [service], which has {', '.join(_KEYS)}. "
            "Options and variables go above it, or under [set]"
        )
    command, ready = table.get("command"), table.get("ready")
    if not (isinstance(command, str) and command.strip()) or "\0" in command:
        raise InputError(
            '[service] needs a shell line, like command = "uvicorn shop:app --port {port}"'
        )
    if not (ready is None or (isinstance(ready, str) and re.fullmatch("/[!-~]*", ready))):
        raise InputError('in [service], ready is a path without spaces, like "/health"')
    try:
        timeout_s = parse_duration(table.get("start-timeout", START_TIMEOUT_S))
    except InputError as error:
        raise InputError(f"in [service], start-timeout: {error}") from None
    return Service(command.strip(), folder.absolute(), ready, timeout_s)


def variable_text(name: str, value: object) -> str:
    """A variable's value as the service gets it. No error repeats it, since it may be a secret."""
    if not re.fullmatch("[A-Z_][A-Z0-9_]*", name):
        raise InputError(f"{name} is no variable's name, which has only A to Z, digits and _")
    if not isinstance(value, str | Real | os.PathLike):
        raise InputError(f"{name} takes text, a number, true or false; put its value in quotes")
    if "\0" in (text := str(value)):
        raise InputError(f"{name} holds a NUL character")
    return text.lower() if isinstance(value, bool) else text
