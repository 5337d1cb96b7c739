"""`sweepfarm experiment`"""

from pathlib import Path

import click

from sweep_core.errors import InputError
from sweep_lab.cli.ci import GateCommand
from sweep_lab.cli.options import (
    json_option,
    options_of,
    out_option,
    print_result,
    say_where_saved,
    ui_option,
)
from sweep_lab.display.progress import console
from sweep_lab.experiments.examples import examples, find_plan
from sweep_lab.experiments.plan import read_plan
from sweep_lab.experiments.runner import run_experiment
from sweep_lab.experiments.secrets import text_without_secrets
from sweep_lab.inputs.options import Placement
from sweep_lab.results.result import Result, UnsavedResultError


@click.command("experiment", GateCommand, epilog=f"\b\nExample plans: {', '.join(examples())}")
@click.argument("name", metavar="PLAN")
@click.option(
    "--target", metavar="RATE", help="Like 3000/s or 1.8M/10m; the report says what that needs."
)
@click.option("--fresh", is_flag=True, help="Start anew, even if this plan was left unfinished.")
@click.option("--show", is_flag=True, help="Check the plan and print it, less any secrets.")
@options_of(Placement)
@ui_option
@out_option
@json_option
def command(
    name: str,
    target: str | None,
    fresh: bool,
    show: bool,
    out: Path,
    as_json: bool,
    ui: bool,
    **typed: str,
) -> Result | None:
    """Sweep server variables and the options of run, load or bench, or compare scenarios.

    PLAN is a TOML file, or the name of an example. The same command resumes an experiment that
    was stopped, and measures a finished one anew. A plan's [service] is started for each trial.
    """
    path, placement, overrides = find_plan(name), Placement.parse(typed), {"target": target or None}
    if show:
        if any(map(click.get_current_context().params.get, ("junit", "markdown"))):
            raise InputError("--show runs no trial, so it takes no --junit or --markdown")
        design = read_plan(path, placement.ray_address, overrides).design
        click.echo(text_without_secrets(path), nl=False)
        console.print(f"The plan is valid. Settings: {len(design.points)}; trials: {design.trials}")
        return None
    try:
        result = run_experiment(path, overrides, placement, out, fresh, ui)
    except UnsavedResultError as error:
        print_result(error.result, as_json)
        raise
    print_result(result, as_json)
    say_where_saved(result)
    return result
