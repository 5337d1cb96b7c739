"""`--junit` and `--markdown`, for the commands that can gate a CI job."""

import sys
from collections.abc import Callable
from typing import Any

import click

from sweep_core.errors import ExitCode, InputError, SweepfarmError
from sweep_lab.cli.options import TypedPath
from sweep_lab.results.ci_files import CiFiles
from sweep_lab.results.result import Result

_HELP = {
    "junit": "Write the checks as JUnit XML.",
    "markdown": "Write the checks and figures as Markdown; a file with other text is added to.",
}


class GateCommand(click.Command):
    """A command with both options. Its function returns a `Result`, and is not given them."""

    callback: Callable[..., Result | None]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += [
            click.Option([f"--{name}"], type=TypedPath(readable=False), metavar="FILE", help=text)
            for name, text in _HELP.items()
        ]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError as error:
            # A missing baseline is refused here, and must not leave an earlier passing report.
            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            super().parse_args(lenient, args)
            # Stray arguments are not repeated, as they may be an unquoted header's secret.
            is_stray = "extra argument" in error.message
            cause = "got extra arguments" if is_stray else error.format_message()
            self._files(lenient).write_error(InputError(cause))
            raise

    def invoke(self, ctx: click.Context) -> ExitCode:
        with self._files(ctx) as files:
            options = {name: each for name, each in ctx.params.items() if name not in _HELP}
            if (result := ctx.invoke(self.callback, **options)) is None:
                return ExitCode.DONE
            files.write(result, None if result.exit_code else _output_error(ctx))
        return result.exit_code

    def _files(self, ctx: click.Context) -> CiFiles:
        return CiFiles(str(self.name), ctx.params.get("junit"), ctx.params.get("markdown"))


def _output_error(ctx: click.Context) -> SweepfarmError | None:
    """The failure to print the result, for which `main` will exit with an error."""
    sys.stdout.flush()
    if ctx.obj and (failure := ctx.obj.failure):
        return InputError(f"cannot write to standard output: {failure.strerror}")
    return None
