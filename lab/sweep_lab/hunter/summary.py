"""Wins and moves, as host and agent both report them."""

from typing import Any

from sweep_core.stats.intervals import wilson_interval
from sweep_lab.display.wording import counted


def summarise(board: str | None, episodes: int, wins: int, moves: int) -> dict[str, Any]:
    return {
        "board": board,
        "episodes": episodes,
        "wins": wins,
        "win_rate": wins / episodes if episodes else None,
        "interval": wilson_interval(wins, episodes),
        "moves": moves,
    }


def describe(result: dict[str, Any]) -> str:
    if not result["episodes"]:
        return "No episode was finished."
    low, high = result["interval"]
    speed = f", {result['moves_per_second']:,.0f} a second" if "duration_s" in result else ""
    abandoned = f"; {result['abandoned']:,} abandoned" if result.get("abandoned") else ""
    return (
        f"Won {result['wins']:,} of {counted(result['episodes'], 'episode')} on {result['board']}: "
        f"{result['win_rate']:.2%} (95% interval {low:.2%} to {high:.2%}){abandoned}\n"
        f"{counted(result['moves'], 'move')}{speed}"
    )
