"""Options that several commands share, and the printing of a result."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from sweep_core.durations import parse_duration
from sweep_core.errors import ExitCode, InputError
from sweep_core.files import typed_path
from sweep_core.game.geometry import parse_shape
from sweep_lab.inputs.options import MAX_WORKERS, Options
from sweep_lab.reports.pictures import parse_picture
from sweep_lab.results.files import REPORT

if TYPE_CHECKING:
    from sweep_lab.results.result import Result

Command = TypeVar("Command", bound=Callable[..., object])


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
PORT = click.IntRange(0, 65535)
WORKERS = click.IntRange(1, MAX_WORKERS)

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as JSON on standard output."
)
ui_option = click.option(
    "--ui", is_flag=True, help="Serve a live page on loopback, and print its address."
)
out_option = click.option(
    "--out",
    type=TypedPath(file_okay=False),
    help="Folder for the results; earlier ones are never overwritten.  [default: in results/]",
)
ray_address_option = click.option(
    "--ray-address", metavar="ADDRESS", help="A Ray cluster to use instead of a local Ray."
)
picture_option = click.option(
    "--picture",
    type=Parsed("file", parse_picture),
    help="Also draw the result: .png, .svg or .pdf. It replaces only an earlier such picture.",
)


def options_of(options: type[Options]) -> Callable[[Command], Command]:
    """Give a command the options of a dataclass. It gets them as text, for `options.parse`."""

    def decorate(command: Command) -> Command:
        for name, (field, option) in reversed(options.declared().items()):
            default, flags = getattr(options, field), f"--{name}"
            if default not in (None, ()) and option.metavar and "[default" not in option.help:
                option = replace(option, help=f"{option.help}  [default: {default}]")
            if not option.metavar and default is None:
                flags += f"/--no-{name}"
            how: Any = {"metavar": option.metavar} if option.metavar else {"is_flag": True}
            add = click.option(
                flags, default=None, multiple=bool(option.each), help=option.help, **how
            )
            command = add(command)
        return command

    return decorate


def print_result(result: "Result", as_json: bool) -> None:
    for traceback in result.tracebacks:
        click.echo(f"The strategy raised:\n{traceback}", err=True)
    click.echo(json.dumps(result.as_json()) if as_json else result.describe())


def say_where_saved(result: "Result") -> None:
    from sweep_lab.display.progress import console

    if result.folder:
        console.print(f"Results   {result.folder}\nReport    {result.folder / REPORT}")


def conclude(result: "Result") -> ExitCode:
    """Say where a result was saved, and return its exit code."""
    say_where_saved(result)
    return result.exit_code
