"""Running agents, here or on Ray, with progress."""

from contextlib import ExitStack
from typing import Any

from sweep_core.errors import InputError
from sweep_core.file_limit import raise_file_limit
from sweep_farm.hunter.agents import AgentConfig, EpisodeStats, play_here
from sweep_lab.display.progress import console, progress
from sweep_lab.hunter.summary import summarise
from sweep_lab.runtime.interrupts import stop_requests
from sweep_lab.runtime.ray_session import ray_session


def play_episodes(config: AgentConfig, ray_address: str | None = None) -> dict[str, Any]:
    """Play until the last episode, Ctrl-C or a failure, and return the totals."""
    raise_file_limit()
    agents, stats = len(config.quotas()), EpisodeStats()
    with stop_requests() as stop, ExitStack() as stack:
        if agents > 1 or ray_address:
            stack.enter_context(ray_session(ray_address))
            from sweep_farm.hunter.on_ray import play_on_ray
            from sweep_lab.runtime.cluster import cluster_cpus

            if not cluster_cpus().at_most:
                raise InputError(f"the Ray cluster at {ray_address} has no CPUs for agents")
            updates = play_on_ray(config, lambda: bool(stop), console.print)
        else:
            updates = play_here(config, lambda: bool(stop))
        report = stack.enter_context(progress("Playing", config.episodes))
        for stats in updates:
            report(stats.episodes, f"{stats.wins / max(stats.episodes, 1):.1%} won")
            if stop.urgent:
                break
    return {
        **summarise(stats.board, stats.episodes, stats.wins, stats.moves),
        "agents": agents,
        "duration_s": stats.duration_s,
        "moves_per_second": stats.moves / stats.duration_s if stats.duration_s else 0.0,
        "interrupted": bool(stop) and stats.episodes < config.episodes,
        "error": stats.error,
    }
