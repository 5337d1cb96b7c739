"""`sweepfarm monitor`"""

import json
import signal
from contextlib import suppress
from pathlib import Path

import click

from sweep_lab.cli.options import PORT, TypedPath, json_option


@click.command()
@click.option("--prometheus-port", type=PORT, help="[default: 9090 or, if taken, a free one]")
@click.option("--grafana-port", type=PORT, help="[default: 3000 or, if taken, a free one]")
@click.option(
    "--data",
    type=TypedPath(file_okay=False),
    help="Folder for 15 days of metrics.  [default: ~/.local/share/sweepfarm/metrics]",
)
@json_option
def command(
    prometheus_port: int | None, grafana_port: int | None, data: Path | None, as_json: bool
) -> None:
    """Start Prometheus, and Grafana if it is installed, on loopback.

    Every run, load, experiment and serve on this machine shows up by itself.
    """
    from sweep_lab.monitor.stack import default_data_folder, monitoring

    data = (data or default_data_folder()).absolute()
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) is not signal.SIG_IGN:  # as nohup leaves it
            signal.signal(stop, signal.default_int_handler)
    click.echo("Starting; Prometheus takes about five seconds to begin scraping...", err=True)
    with suppress(KeyboardInterrupt), monitoring(data, prometheus_port, grafana_port) as stack:
        places = {"grafana": None, **stack.urls, "data": str(data)}
        if as_json:
            click.echo(json.dumps(places))
        else:
            absent = "not running" if stack.grafana_fault else "not installed, so no dashboards"
            for name, place in places.items():
                click.echo(f"{name.title():12}{place or absent}")
        if stack.grafana_fault:
            click.echo(f"Warning: {stack.grafana_fault}", err=True)
        click.echo("Watching every run, load, experiment and serve here  (Ctrl-C stops)", err=True)
        stack.wait(until=lambda: False)
