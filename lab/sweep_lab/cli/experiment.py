"""`sweepfarm experiment`"""

import json
from dataclasses import replace
from pathlib import Path

import click

from sweep_core.errors import ExitCode
from sweep_lab.cli.options import PORT, json_option, out_option, ray_address_option
from sweep_lab.experiments.examples import examples, find_plan


@click.command(epilog=f"\b\nExample plans: {', '.join(examples())}")
@click.argument("name", metavar="PLAN")
@ray_address_option
@click.option(
    "--target", metavar="RATE", help="Like 3000/s or 1.8M/10m; the report says what that needs."
)
@click.option("--fresh", is_flag=True, help="Start anew, beside any earlier results of this plan.")
@click.option("--show", is_flag=True, help="Check the plan and print it; run nothing.")
@click.option("--metrics-host", default="127.0.0.1", help="Where Prometheus scrapes the farm.")
@click.option("--metrics-port", type=PORT, default=0, help="0 takes a free one.")
@out_option
@json_option
def command(
    name: str,
    ray_address: str | None,
    target: str | None,
    fresh: bool,
    show: bool,
    metrics_host: str,
    metrics_port: int,
    out: Path | None,
    as_json: bool,
) -> ExitCode:
    """Sweep server variables and the options of run or load.

    PLAN is a TOML file, or the name of an example. The same command resumes an experiment that
    was stopped.
    """
    from sweep_lab.display.progress import console
    from sweep_lab.experiments.conductor import Venue, conduct
    from sweep_lab.experiments.plan import read_plan
    from sweep_lab.experiments.plan_file import parse_target
    from sweep_lab.experiments.predictions import predict
    from sweep_lab.experiments.printing import print_experiment
    from sweep_lab.experiments.store import open_store
    from sweep_lab.results import SUMMARY, read_result
    from sweep_lab.runtime.interrupts import stop_requests

    plan = read_plan(path := find_plan(name), ray_address)
    design = replace(plan.design, target=parse_target(target)) if target else plan.design
    if show:
        click.echo(path.read_text(encoding="utf-8-sig"), nl=False)
        console.print(f"The plan is valid. Settings: {len(design.points)}; trials: {design.trials}")
        return ExitCode.DONE

    with open_store(design, out, fresh=fresh) as store, stop_requests() as stop:
        if store.trials:
            console.print(
                f"{len(store.trials)} of {design.trials} trials are already in {store.folder}; "
                "--fresh would measure them anew"
            )
        if store.pending:
            conduct(plan, store, Venue(ray_address, (metrics_host, metrics_port)), stop)
        if not store.trials:
            return ExitCode.INTERRUPTED
        predict(plan, store, stop)

        from sweep_lab.reports import write_report  # last, so that no trial waits for matplotlib

        report = write_report(store.folder)

    summary = read_result(store.folder / SUMMARY)
    if as_json:
        click.echo(json.dumps(summary | {"folder": str(store.folder)}))
    else:
        print_experiment(summary)
    console.print(f"Results   {store.folder}\nReport    {report}")
    if store.pending:
        return ExitCode.INTERRUPTED
    if summary["trials_left_out"]:
        return ExitCode.INVALID_RUN
    return ExitCode.THRESHOLD_FAILED if summary["thresholds_failed"] else ExitCode.DONE
