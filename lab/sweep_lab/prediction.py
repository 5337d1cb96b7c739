"""A forecast with its caveats, and in words."""

from typing import Any

from sweep_core.settings import Settings
from sweep_farm.driver.shard import MOST_CONNECTIONS
from sweep_farm.simulator.forecast import Question
from sweep_farm.simulator.outcome import LATENCY
from sweep_lab.display.terminal import labelled
from sweep_lab.display.wording import counted, number, percent

# The largest board on which predictions have been held against real runs.
_LARGEST_CHECKED_CELLS = 1600
_BAR_WIDTH = 30


def extrapolations(
    answer: dict[str, Any], settings: Settings, question: Question, cores: int, calibrated: bool
) -> list[str]:
    """Each way in which `answer` reaches beyond what a machine of `cores` cores can check."""
    processes, found = answer["workers"] + answer["shards"], []
    if not calibrated:
        found.append("CPU costs are those of a Cortex-A78 core, not this machine's.")
    if (needed := min(question.cores or processes, processes)) > cores:
        found.append(
            f"This takes {counted(needed, 'core')} and this machine has {cores}. Each is assumed "
            "to be as quick as these, on a network as quick as loopback."
        )
    if processes > (question.cores or processes) and answer["limited_by"] != LATENCY:
        found.append(
            "Busy processes outnumber the cores, so the score depends on how the kernel switches "
            "between them; it may be off by 15%."
        )
    if answer["requests_in_flight"] > MOST_CONNECTIONS * answer["shards"]:
        found.append(
            f"{answer['requests_in_flight']:,} requests would be in flight, more than the "
            f"{MOST_CONNECTIONS:,} connections that a run opens to each shard; it may score less."
        )
    if settings.shape.cells > _LARGEST_CHECKED_CELLS:
        found.append(f"Costs measured on 9x9 boards are applied to {settings.shape}.")
    return found


def describe(answer: dict[str, Any]) -> str:
    low, high = map(number, answer["points_per_second_interval"])
    busy = f"workers {answer['worker_cpu']:.0%} busy, shards {answer['server_cpu']:.0%}"
    rows = [
        ("Predicted", f"{number(answer['points_per_second'])} points/s ({low} to {high})"),
        ("Score", f"{answer['score']:,} in {answer['duration_s']:g} s"),
        ("Strategy", f"{answer['strategy']}  {answer['strategy_reason']}".strip()),
        ("Cluster", _cluster(answer)),
        (
            "Boards",
            f"{number(answer['points_per_board'])} points each, "
            f"{percent(answer['perfect_share'])} perfect, "
            f"{number(answer['requests_per_second'])} requests/s",
        ),
        ("Limit", f"{answer['limited_by']} ({busy})"),
        *_time_bars(answer["board_ms"]),
    ]
    if "target" in answer:
        rows.append(("Target", _target(answer["target"])))
    rows += [("Note", note) for note in answer["notes"]]
    rows += [("Extrapolated", reason) for reason in answer["extrapolations"]]
    return labelled(rows, indent=14)


def _cluster(answer: dict[str, Any]) -> str:
    sizes = {"worker": "workers", "shard": "shards", "board": "boards_outstanding"}
    return ", ".join(counted(answer[key], noun) for noun, key in sizes.items())


def _time_bars(board_ms: dict[str, float]) -> list[tuple[str, str]]:
    whole = sum(board_ms.values()) or 1
    return [
        ("" if index else "Board's time", f"{phase:<10}{ms:>10,.1f} ms  {bar}".rstrip())
        for index, (phase, ms) in enumerate(board_ms.items())
        for bar in ["#" * round(_BAR_WIDTH * ms / whole)]
    ]


def _target(target: dict[str, Any]) -> str:
    if not (needs := target["needs"]):
        return f"{target['score']:,} is out of reach of this strategy at any cap on boards"
    return (
        f"{target['score']:,} needs {_cluster(needs)} "
        f"(APP__MAX_BOARDS={needs['boards_outstanding']}), predicted to score {needs['score']:,}"
    )
