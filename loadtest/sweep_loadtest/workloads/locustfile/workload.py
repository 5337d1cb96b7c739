"""How Locust is set up for a user's file."""

import os
from functools import partial
from typing import Any

import locust.main
from locust.argument_parser import get_empty_argument_parser, get_parser, setup_parser_arguments

from sweep_loadtest.engine.workload import GeneratorWorkload

# These choose among the file's tasks, for which `sweepfarm load` has no option of its own.
_KEPT = "LOCUST_TAGS", "LOCUST_EXCLUDE_TAGS"


class LocustfileWorkload(GeneratorWorkload):
    """Its options are the `host` that outages name, and the request names that are `watched`."""

    def labels(self, options: dict[str, Any]) -> dict[str, str]:
        return {"profile": "locustfile"}


def ignore_locust_settings() -> None:
    """Keep Locust's configuration files and variables from changing the load or opening a port.

    The variables of options that the locustfile itself adds still count.
    """
    locust.main.get_parser = partial(get_parser, default_config_files=())  # type: ignore[attr-defined]
    setup_parser_arguments(parser := get_empty_argument_parser())
    for option in parser._actions:
        if (variable := getattr(option, "env_var", None)) and variable not in _KEPT:
            os.environ.pop(variable, None)
