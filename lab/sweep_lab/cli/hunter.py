"""`sweepfarm hunter serve` and `sweepfarm hunter play`"""

import json
import re
from typing import Any

import click

from sweep_core.errors import ExitCode, InputError, UnreachableError
from sweep_core.game.geometry import Shape
from sweep_core.solver import POLICY_NAMES
from sweep_lab.cli.options import BOARD, DURATION, PORT, Parsed, json_option, ray_address_option
from sweep_lab.hunter.summary import describe

MAX_AGENTS = 10_000


def _parse_host(text: str) -> str:
    host = text.strip()
    if not re.fullmatch(r"[\w.-]+|\[?[0-9A-Fa-f]*:[0-9A-Fa-f]*:[\w:.%]*\]?", host):
        raise InputError(f"{text!r} is not a host's name or address; the port goes in --port")
    return host.strip("[]")


_HOST = Parsed("host", _parse_host)


@click.group()
def command() -> None:
    """Host or play Mine Hunter, the AI Sandbox's protocol."""


@command.command()
@click.option("--size", type=BOARD, default="SMALL", help="SMALL, MEDIUM, LARGE, MEGA or WxH/M.")
@click.option("--host", type=_HOST, default="127.0.0.1", help="Where to listen; 0.0.0.0 for all.")
@click.option("--port", type=PORT, default=9000, help="The agents' port; 0 for a free one.")
@click.option("--metrics-port", type=PORT, default=0, help="Prometheus's port; 0 for a free one.")
@click.option("--seed", type=int, help="Deal the nth connection the same layouts on every run.")
@click.option("--idle-timeout", type=DURATION, default="10m", help="Drop an agent this silent.")
@json_option
def serve(
    size: Shape,
    host: str,
    port: int,
    metrics_port: int,
    seed: int | None,
    idle_timeout: float,
    as_json: bool,
) -> None:
    """Host any number of agents, each on boards of its own, until Ctrl-C."""
    from sweep_lab.hunter.serving import host_agents

    _print(host_agents(size, host, port, metrics_port, seed, idle_timeout), as_json)


@command.command()
@click.option("--host", type=_HOST, default="127.0.0.1", help="The host's name or address.")
@click.option("--port", type=click.IntRange(1, 65535), default=9000, help="The host's port.")
@click.option("--episodes", type=click.IntRange(min=1), default=1000, help="In all, not each.")
@click.option(
    "--policy", default="best", help=f"{', '.join(POLICY_NAMES)}, or a file that `train` wrote."
)
@click.option(
    "--agents",
    type=click.IntRange(1, MAX_AGENTS),
    default=1,
    help="Connections at once; more than one are spread over Ray's CPUs.",
)
@click.option("--timeout", type=DURATION, default="30s", help="How long to wait for the host.")
@ray_address_option
@json_option
def play(
    host: str,
    port: int,
    episodes: int,
    policy: str,
    agents: int,
    timeout: float,
    ray_address: str | None,
    as_json: bool,
) -> ExitCode:
    """Play episodes against any Mine Hunter host."""
    from sweep_farm.classic import load_policy
    from sweep_farm.hunter.agents import AgentConfig
    from sweep_lab.hunter.playing import play_episodes

    result = play_episodes(
        AgentConfig(host, port, load_policy(policy), episodes, agents, timeout), ray_address
    )
    if result["episodes"] or not result["error"]:
        _print({"policy": policy, **result}, as_json)
    if result["error"]:
        raise UnreachableError(result["error"])
    return ExitCode.INTERRUPTED if result["interrupted"] else ExitCode.DONE


def _print(result: dict[str, Any], as_json: bool) -> None:
    click.echo(json.dumps(result) if as_json else describe(result))
