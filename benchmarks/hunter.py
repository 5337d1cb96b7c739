"""Mine Hunter over loopback: moves a second on one connection, and win rates.

By default only SMALL is played, in under a minute. All four sizes take several:

    python -m benchmarks.hunter small medium large mega
"""

import json
import subprocess
import sys
from typing import Any

import click

from benchmarks.figures import show

SWEEPFARM = [sys.executable, "-m", "sweep_lab"]
EPISODES = {"small": 20_000, "medium": 20_000, "large": 5_000, "mega": 1_500}
# The published records with a safe first click, times the chance that an unprotected one is safe.
RECORDS = {"small": 80.4, "medium": 66.0}


def play_episodes(size: str, episodes: int) -> dict[str, Any]:
    serve = [*SWEEPFARM, "hunter", "serve", f"--size={size}", "--port=0", "--seed=0", "--json"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as host:
        try:
            port = host.stderr.readline().split()[-1]
            play = ["hunter", "play", f"--port={port}", f"--episodes={episodes}", "--json"]
            played = json.loads(subprocess.check_output([*SWEEPFARM, *play]))
        finally:
            host.terminate()
        hosted = json.loads(host.communicate()[0])
    if any(played[key] != hosted[key] for key in ("episodes", "wins", "moves")):
        sys.exit(f"agent and host disagree: {played} against {hosted}")
    return played


@click.command()
@click.argument("sizes", nargs=-1, type=click.Choice(list(EPISODES), case_sensitive=False))
@click.option("--episodes", type=int, help="Instead of each size's own number.")
def main(sizes: tuple[str, ...], episodes: int | None) -> None:
    for size in sizes or ["small"]:
        played = play_episodes(size, episodes or EPISODES[size])
        name, (low, high) = f"hunter {size.upper()}", played["interval"]
        has_target = size in RECORDS and played["episodes"] >= EPISODES[size]
        show(
            f"{name}: won of {played['episodes']:,} ({low:.2%} to {high:.2%})",
            100 * played["win_rate"],
            "%",
            at_least=round(RECORDS[size] - 0.5, 1) if has_target else None,
        )
        show(f"{name}: moves an episode", played["moves"] / played["episodes"])
        speed_target = 5000 if size == "small" else None
        show(
            f"{name}: one connection", played["moves_per_second"], "moves/s", at_least=speed_target
        )


if __name__ == "__main__":
    main()
