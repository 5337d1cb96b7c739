"""Option types and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sweep_core.addresses import parse_server_url
from sweep_core.durations import parse_duration
from sweep_core.errors import InputError
from sweep_core.files import typed_path
from sweep_core.game.geometry import parse_shape

MAX_WORKERS = 10_000


class Parsed(click.ParamType[Any]):
    """An option that one of our parsers reads."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(str(value))
        except InputError as error:
            self.fail(str(error), param, ctx)


class TypedPath(click.Path):
    def __init__(self, **checks: Any) -> None:
        super().__init__(path_type=Path, **checks)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(typed_path(value), param, ctx)


BOARD = Parsed("board", parse_shape)
DURATION = Parsed("duration", parse_duration)
SERVER_URL = Parsed("url", parse_server_url)
PORT = click.IntRange(0, 65535)
WORKERS = click.IntRange(1, MAX_WORKERS)

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as JSON on standard output."
)
out_option = click.option(
    "--out",
    type=TypedPath(file_okay=False),
    help="Folder for the results; earlier ones are never overwritten.  [default: in results/]",
)
ray_address_option = click.option(
    "--ray-address", metavar="ADDRESS", help="A Ray cluster to use instead of a local Ray."
)
strategy_option = click.option(
    "--strategy",
    default="perfect",
    help="perfect, fast, auto, serial, blind, or your own as path/to/file.py:Class.",
)
solver_option = click.option(
    "--solver",
    type=click.Choice(["auto", "cpsat"], case_sensitive=False),
    default="auto",
    help="With cpsat, CP-SAT proves everything.",
)
