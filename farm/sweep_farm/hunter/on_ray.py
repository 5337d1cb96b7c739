"""Agents spread over Ray's CPUs, one group to each."""

from collections.abc import Callable, Iterator
from typing import Any

import ray
from ray.exceptions import RayError

from sweep_farm.hunter.agents import REPORT_EVERY_S, AgentConfig, AgentGroup, EpisodeStats
from sweep_farm.waiting import poll_until_done


def play_on_ray(
    config: AgentConfig, stopping: Callable[[], bool], notify: Callable[[str], None]
) -> Iterator[EpisodeStats]:
    """Play on Ray actors, yielding the stats so far a few times a second."""
    if stopping():
        return
    quotas = config.quotas()
    size = min(len(quotas), max(int(ray.available_resources().get("CPU", 0)), 1))
    actor: Any = ray.remote(num_cpus=1)(AgentGroup)
    groups = [actor.remote(config, quotas[first::size]) for first in range(size)]

    def remind(pending: int) -> None:
        notify(f"Waiting for {pending} of {size} Ray workers to find a free CPU and start")

    starting = [group.__ray_ready__.remote() for group in groups]
    for _ in poll_until_done(starting, REPORT_EVERY_S, remind):
        if stopping():
            return
        yield EpisodeStats()

    stats = {group: EpisodeStats() for group in groups}
    playing = {group.play.remote(stopping()): group for group in groups}
    while playing:
        for report in ray.wait(list(playing), timeout=REPORT_EVERY_S)[0]:
            group = playing.pop(report)
            try:
                stats[group] = ray.get(report)
            except RayError as error:
                cause = str(error).strip().splitlines()[-1].strip()
                stats[group].error = f"a Ray worker failed before its last episode: {cause}"
                stats[group].is_final = True
            if not stats[group].is_final:
                playing[group.play.remote(stopping())] = group
        yield EpisodeStats.total(list(stats.values()))
