"""`sweepfarm predict`"""

from functools import partial
from pathlib import Path

import click

from sweep_core.errors import ExitCode
from sweep_lab.cli.options import TypedPath, conclude, json_option, options_of, print_result
from sweep_lab.predictions.predictor import PredictOptions, predict


@click.command()
@options_of(PredictOptions)
@click.option(
    "--out",
    type=TypedPath(file_okay=False),
    help="Folder for the results.  [default: none, or with --trace one in results/]",
)
@json_option
def command(out: Path | None, as_json: bool, **typed: object) -> ExitCode:
    """Predict a contest's score by playing it in virtual time.

    The server's settings are the LATENCY__*, BOARD__* and APP__* variables.
    """
    show = partial(print_result, as_json=as_json)
    return conclude(predict(PredictOptions.parse(typed), {}, out, show))
