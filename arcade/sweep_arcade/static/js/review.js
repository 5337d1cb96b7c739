// After a game: the replay, the charts, the figures and the files.

import { get } from "./api.js";
import { barChart, calibrationChart, leadChart, progressChart, riskChart } from "./charts.js";
import { button, el, table, tableRow } from "./dom.js";
import { startGame } from "./lobby.js";
import { playback } from "./playback.js";
import { saveButton, tiles } from "./profile.js";
import { isOver } from "./session.js";
import { ending, gameName, number, OPPONENTS, percent, seconds } from "./words.js";

const FILES = [
  ["Replay", "replay.json"],
  ["Report JSON", "report.json"],
  ["Actions CSV", "actions.csv"],
  ["Timeline CSV", "timeline.csv"],
  ["Events JSONL", "events.jsonl"],
];

const FIGURES = {
  Pace: [
    ["Cleared", (side) => percent(side.completion)],
    ["Clear time", (side) => seconds(side.clear_ms)],
    ["3BV (fewest clicks without flags)", (side) => number(side.layout?.three_bv)],
    ["3BV a second", (side) => number(side.three_bv_per_second, 2)],
    ["Actions", (side) => side.actions.total],
    ["Actions a second", (side) => number(side.actions.per_second, 2)],
    ["Safe cells an action", (side) => number(side.actions.safe_cells_per_action, 2)],
    ["Longest pause", (side) => seconds(side.idle.gaps_ms.max)],
  ],
  Judgement: [
    ["Reveals proven safe", (side) => side.risk.proven_safe],
    ["Guesses", (side) => side.risk.uncertain],
    ["Guesses while a safe cell was on offer", (side) => side.risk.avoidable_reveals],
    ["Guesses survived", (side) => percent(side.risk.survival)],
    ["Regret in all", (side) => percent(side.risk.regret.sum, 1)],
    ["Flags that were right", (side) => percent(side.flags.precision)],
    ["Mines flagged", (side) => percent(side.flags.recall)],
    ["Brier score of the forecasts", (side) => number(side.calibration.all.brier, 3)],
  ],
};

export async function reviewPage({ argument: id, signal }) {
  // The history lists a loss that was undone, though that game may still be going on.
  if (!isOver(await get(`games/${id}`))) return location.replace(`#/game/${id}`);
  const report = await get(`games/${id}/files/report.json`);
  const { terms, result, player } = report;
  const sides = [
    ["player", "You"],
    ...(terms.opponent ? [["opponent", OPPONENTS[terms.opponent].name]] : []),
  ];
  const [headline, detail] = ending(result.reason, result.duration_ms, terms.opponent);
  const actions = (side) => {
    const made = report[side].actions;
    return [
      made.reveals,
      made.safe_chords + made.unsafe_chords,
      made.flags_placed,
      made.flags_removed,
    ];
  };

  return el(
    "section",
    { class: "records wide", "data-section": "me" },
    el("h1", null, headline),
    el(
      "p",
      { class: "lede" },
      `${gameName(terms.board, terms.opponent)}. ${detail}`,
      result.unranked && ` Unranked, because ${result.unranked}.`,
    ),
    tiles([
      ["Time", seconds(result.duration_ms)],
      ["3BV", number(player.layout?.three_bv)],
      ["Actions", player.actions.total],
      ["Guesses", player.risk.uncertain],
    ]),
    playback(report, sides, signal),
    el(
      "div",
      { class: "cards" },
      report.lead && leadChart(report, sides),
      progressChart(report, sides),
      riskChart(report, sides),
      calibrationChart(report, sides),
      barChart(
        "Actions",
        "Moves of each kind, without the opening.",
        ["Digs", "Chords", "Flags", "Unflags"],
        sides,
        actions,
      ),
      player.layout &&
        barChart(
          "The field",
          "How many safe cells show each number.",
          [..."012345678"],
          sides,
          (side) => report[side].layout.numbers,
        ),
    ),
    el(
      "div",
      { class: "cards" },
      Object.entries(FIGURES).map(([title, figures]) =>
        el(
          "div",
          { class: "panel" },
          table(
            [title, ...sides.map(([, name]) => name)],
            figures.map(([name, read]) =>
              tableRow([name, ...sides.map(([side]) => read(report[side]))]),
            ),
          ),
        ),
      ),
    ),
    el(
      "div",
      { class: "row" },
      FILES.map(([label, name]) => saveButton(label, `games/${id}/files/${name}`, `${id}-${name}`)),
    ),
    el(
      "p",
      { class: "note" },
      "Check the replay with ",
      el("code", null, "sweepfarm replay verify FILE"),
      ". Its seal is ",
      el("code", null, report.seal),
    ),
    button("Play again", () => startGame(terms.board, terms.opponent), { class: "primary big" }),
  );
}
