"""`sweepfarm bench`"""

from functools import partial
from pathlib import Path

import click

from sweep_core.errors import ExitCode
from sweep_lab.cli import options
from sweep_lab.reports.pictures import save_picture
from sweep_lab.workloads.bench import BenchWorkload
from sweep_lab.workloads.workload import measure


@click.command()
@options.options_of(BenchWorkload)
@options.ray_address_option
@options.picture_option
@click.option("--out", type=options.TypedPath(file_okay=False), help="Save the results here.")
@options.json_option
def command(picture: Path | None, out: Path | None, as_json: bool, **typed: object) -> ExitCode:
    """Measure the solver's win rates at the classic game.

    Every policy plays the same games, so their differences are measured game by game.
    """
    result = measure(BenchWorkload, typed, out, show=partial(options.print_result, as_json=as_json))
    if picture:
        save_picture(result.chart, picture)
    return options.conclude(result)
