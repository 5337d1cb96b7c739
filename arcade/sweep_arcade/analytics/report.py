"""The whole report on a replay, as JSON, and its tables as CSV."""

from dataclasses import fields
from typing import Any

import msgspec

from sweep_arcade.analytics.lead import TIMELINE_COLUMNS, lead_summary, timeline
from sweep_arcade.analytics.play import summarise
from sweep_arcade.analytics.risk import Rating
from sweep_arcade.analytics.steps import rate_steps
from sweep_arcade.exports import to_csv
from sweep_arcade.record import Side
from sweep_arcade.replays import Replay

FORMAT_VERSION = 1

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
