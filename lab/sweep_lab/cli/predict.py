"""`sweepfarm predict`"""

import click

from sweep_core.errors import ExitCode
from sweep_lab.cli.options import json_option, options_of, print_result
from sweep_lab.predictions.predictor import PredictOptions, predict


@click.command()
@options_of(PredictOptions)
@json_option
def command(as_json: bool, **typed: object) -> ExitCode:
    """Predict a contest's score by playing it in virtual time.

    The server's settings are the LATENCY__*, BOARD__* and APP__* variables.
    """
    print_result(result := predict(PredictOptions.parse(typed), {}), as_json)
    return result.exit_code
