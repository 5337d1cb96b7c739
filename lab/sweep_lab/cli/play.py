"""`sweepfarm play`"""

import socket
from pathlib import Path

import click

from sweep_lab.cli.options import PORT, TypedPath


@click.command()
@click.option("--host", default="127.0.0.1", help="Address to listen on; 0.0.0.0 lets phones in.")
@click.option("--port", type=PORT, default=8080, help="0 for any free port.")
@click.option(
    "--data",
    type=TypedPath(file_okay=False),
    default=lambda: Path(click.get_app_dir("sweepfarm"), "arcade"),
    show_default="arcade/ in your Sweepfarm settings folder",
    help="Folder that keeps the players and their games.",
)
@click.option(
    "--burst",
    type=click.IntRange(1, 1_000_000),
    default=250,
    help="Rate limit: new players from one address, and new games by one player, in two minutes.",
)
def command(host: str, port: int, data: Path, burst: int) -> None:
    """Play Minesweeper in the browser, alone or in a race against the solver."""
    from sweep_arcade.app import serve
    from sweep_server.hosting import listen, url_of

    with listen(host, port) as listener:
        banner = [
            f"Play at {url_of(listener)}  (Ctrl-C stops)",
            *(f"From another device: {url}" for url in _network_urls(*listener.getsockname()[:2])),
            f"Games are kept in {data}",
        ]
        serve(data, listener, burst, on_ready=lambda: click.echo("\n".join(banner), err=True))


def _network_urls(host: str, port: int) -> list[str]:
    import psutil

    if host != "0.0.0.0":
        return []
    found = (each for interface in psutil.net_if_addrs().values() for each in interface)
    addresses = (each.address for each in found if each.family == socket.AF_INET)
    return [f"http://{address}:{port}" for address in addresses if not address.startswith("127.")]
