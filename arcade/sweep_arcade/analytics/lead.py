"""Who was ahead, and for how long. The lead is the player's safe cells less the opponent's."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from sweep_arcade.analytics.steps import Step
from sweep_arcade.record import Side

TIMELINE_COLUMNS = "at_ms", "player", "opponent", "lead"


def timeline(steps: Sequence[Step], is_race: bool) -> list[dict[str, Any]]:
    """Safe cells open on each board. Moves in the same millisecond make one point."""
    revealed = {Side.PLAYER: 0, Side.OPPONENT: 0}
    points = {}
    for step in steps:
        revealed[step.side] = step.revealed
        player, opponent = revealed.values()
        race_columns = (opponent, player - opponent) if is_race else (None, None)
        row = step.at_ms, player, *race_columns
        points[step.at_ms] = dict(zip(TIMELINE_COLUMNS, row, strict=True))
    return list(points.values())


def lead_summary(points: Sequence[dict[str, Any]], duration_ms: int) -> dict[str, int]:
    """Who was ahead, and for how long. The lead is the player's safe cells less the opponent's."""
    leads = [point["lead"] for point in points]
    moments = [*(point["at_ms"] for point in points), duration_ms]
    spans = [
        (lead, end - start) for lead, (start, end) in zip(leads, pairwise(moments), strict=True)
    ]
    is_ahead = [lead > 0 for lead in leads if lead]
    return {
        "ahead_ms": sum(ms for lead, ms in spans if lead > 0),
        "behind_ms": sum(ms for lead, ms in spans if lead < 0),
        "tied_ms": sum(ms for lead, ms in spans if lead == 0),
        "changes": sum(before != after for before, after in pairwise(is_ahead)),
        "peak_player": max([0, *leads]),
        "peak_opponent": -min([0, *leads]),
        "area_cell_ms": sum(lead * ms for lead, ms in spans),
    }
