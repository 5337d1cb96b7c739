"""`sweepfarm run`"""

from functools import partial
from pathlib import Path

import click

from sweep_core.errors import ExitCode
from sweep_lab.cli.options import (
    conclude,
    json_option,
    options_of,
    out_option,
    print_result,
    ui_option,
)
from sweep_lab.inputs.options import Placement
from sweep_lab.workloads.run import RunWorkload
from sweep_lab.workloads.workload import measure


@click.command()
@options_of(RunWorkload)
@options_of(Placement)
@ui_option
@out_option
@json_option
def command(out: Path | None, as_json: bool, ui: bool, **typed: object) -> ExitCode:
    """Play the contest with a farm of Ray workers.

    Without --server it starts a server, set by the LATENCY__*, BOARD__* and APP__* variables.
    Without --ray-address it starts a Ray of its own, on loopback.
    """
    show = partial(print_result, as_json=as_json)
    return conclude(measure(RunWorkload, typed, out, show=show, ui=ui))
