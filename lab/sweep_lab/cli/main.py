"""The `sweepfarm` command: finds its subcommands, and turns failures into one line and a code."""

import os
import pkgutil
import sys
from importlib import import_module

import click

from sweep_core.errors import ExitCode, SweepfarmError
from sweep_lab import cli as commands


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [
            module.name
            for module in pkgutil.iter_modules(commands.__path__)
            if module.name not in ("main", "options")
        ]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return command


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="sweepfarm")
def sweepfarm() -> None:
    """A load-testing and solver farm that plays Minesweeper."""


def _fill_closed_streams() -> None:
    """Or a socket would get a standard stream's number, and a child would take it for one."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def main() -> None:
    _fill_closed_streams()
    try:
        sys.exit(sweepfarm(prog_name="sweepfarm", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except SweepfarmError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(ExitCode.INTERRUPTED)
