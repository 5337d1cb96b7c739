"""The `sweepfarm` command: finds its subcommands, and turns failures into one line and a code."""

import sys
from importlib import import_module

import click

from sweep_core.errors import ExitCode, SweepfarmError
from sweep_lab.runtime.collection import collect_less
from sweep_lab.runtime.streams import GuardedOutput, guard_streams

# Listed here, so that `--help` imports none of them.
_SECTIONS = {
    "Scale workers, load-test a server, run experiments": {
        "run": "Play the contest with a farm of Ray workers.",
        "load": "Load-test any service, or the contest server, with Locust.",
        "experiment": "Sweep server variables and the options of a workload.",
        "predict": "Predict a contest's score by playing it in virtual time.",
        "compare": "Say what changed between two results beyond noise.",
        "report": "Rebuild the report of a result from its files.",
        "bench": "Measure the solver's win rates at the classic game.",
        "serve": "Run the contest server.",
        "monitor": "Start Prometheus, and Grafana if it is installed.",
    },
    "More ways to play": {
        "play": "Play in the browser, alone or in a race against the solver.",
        "replay": "Check a replay saved from the arcade.",
        "solve": "Show each cell's risk and the best move.",
        "hunter": "Host or play Mine Hunter, the AI Sandbox's protocol.",
        "train": "Teach a player the classic game from rewards alone.",
    },
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in _SECTIONS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{__package__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl(commands.items())


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="sweepfarm")
def sweepfarm() -> None:
    """A load-testing and solver farm that plays Minesweeper."""


def main() -> None:
    collect_less()
    output = guard_streams()
    code = _run_command(output)
    sys.stdout.flush()
    if output.failure:
        click.echo(f"Error: cannot write to standard output: {output.failure.strerror}", err=True)
        code = code or ExitCode.BAD_INPUT
    sys.exit(code)


def _run_command(output: GuardedOutput) -> int:
    try:
        return sweepfarm(prog_name="sweepfarm", standalone_mode=False, obj=output) or ExitCode.DONE
    except click.ClickException as error:
        if "--header" in sys.argv and "extra argument" in error.message:  # it would repeat a secret
            error = click.UsageError(
                "Got extra arguments. Put quotes around a header: 'Name: value'"
            )
        error.show()
        return error.exit_code
    except SweepfarmError as error:
        click.echo(f"Error: {error}", err=True)
        return error.exit_code
    except click.Abort:
        return ExitCode.INTERRUPTED
