"""The whole report on a replay, as JSON, and its tables as CSV."""

from collections.abc import Sequence
from dataclasses import fields
from itertools import pairwise
from typing import Any

import msgspec

from sweep_arcade.analytics.play import summarise
from sweep_arcade.analytics.risk import Rating
from sweep_arcade.analytics.steps import Step, rate_steps
from sweep_arcade.exports import to_csv
from sweep_arcade.record import Side
from sweep_arcade.replays import Replay

FORMAT_VERSION = 1

TIMELINE_COLUMNS = "at_ms", "player", "opponent", "lead"
_STEP_COLUMNS = "at_ms", "side", "name", "action", "row", "col", "opened", "exploded", "revealed"


def report(replay: Replay) -> dict[str, Any]:
    match, steps, raters = rate_steps(replay)
    duration_ms, points = replay.result.duration_ms, timeline(steps, match.is_race)
    sides: dict[Side, dict[str, Any] | None] = {Side.OPPONENT: None}
    for side, board in match.boards.items():
        summary = summarise(board, [step for step in steps if step.side is side], duration_ms)
        forecasts = {"chosen": raters[side].chosen, "all": raters[side].all_rated}
        sides[side] = summary | {"calibration": {k: v.summary() for k, v in forecasts.items()}}
    return {
        "format_version": FORMAT_VERSION,
        "terms": replay.terms,
        "rows": match.shape.height,
        "cols": match.shape.width,
        "mines": match.shape.mines,
        "result": replay.result,
        "seeds": replay.seeds,
        "seal": replay.seal,
        "player": sides[Side.PLAYER],
        "opponent": sides[Side.OPPONENT],
        "lead": lead_summary(points, duration_ms) if match.is_race else None,
        "timeline": points,
        "steps": steps,
    }


def export(replay: Replay, file_name: str) -> bytes:
    """The content of report.json, actions.csv or timeline.csv."""
    found = report(replay)
    if file_name == "timeline.csv":
        return to_csv(TIMELINE_COLUMNS, found["timeline"])
    if file_name == "actions.csv":
        names = {Side.PLAYER: replay.terms.player, Side.OPPONENT: replay.terms.opponent}
        rows = (vars(s) | vars(s.rating) | {"name": names[s.side]} for s in found["steps"])
        return to_csv([*_STEP_COLUMNS, *(each.name for each in fields(Rating))], rows)
    return msgspec.json.encode(found)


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
