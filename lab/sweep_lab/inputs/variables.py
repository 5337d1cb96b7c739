"""A server's settings as a command, a plan or a Python caller gives them."""

import os
from collections.abc import Mapping

from sweep_core.files import typed_path
from sweep_core.schedule import scheduled
from sweep_core.schedule_file import parse_schedule, read_schedule
from sweep_core.settings import Change, Settings, given_variables, load_settings


def settings_with(variables: Mapping[str, object], schedule: tuple[Change, ...] = ()) -> Settings:
    """Read `variables` over the environment, over `.env`, and check the schedule against them."""
    return scheduled(load_settings(given_variables(variables)), schedule)


def schedule_from(value: object) -> tuple[Change, ...]:
    """Read a schedule from a file's name, or from a list of what its `[[at]]` tables would hold."""
    if isinstance(value, str | os.PathLike):
        return read_schedule(typed_path(str(value)))
    return parse_schedule(value)
