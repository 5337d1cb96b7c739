"""`sweepfarm load`"""

from functools import partial
from pathlib import Path

import click

from sweep_lab.cli.ci import GateCommand
from sweep_lab.cli.options import (
    json_option,
    options_of,
    out_option,
    print_result,
    say_where_saved,
    ui_option,
)
from sweep_lab.inputs.options import Placement
from sweep_lab.results.result import Result
from sweep_lab.workloads.load import LoadWorkload
from sweep_lab.workloads.workload import measure


@click.command("load", GateCommand)
@options_of(LoadWorkload)
@options_of(Placement)
@ui_option
@out_option
@json_option
def command(out: Path | None, as_json: bool, ui: bool, **typed: object) -> Result:
    """Load-test any service, or the contest server, with Locust.

    Give --url or --locustfile for a service of your own. With neither, its users play boards on
    --server, or on a server that it starts, set by the LATENCY__*, BOARD__* and APP__* variables.
    """
    show = partial(print_result, as_json=as_json)
    say_where_saved(result := measure(LoadWorkload, typed, out, show=show, ui=ui))
    return result
