// A finished game's boards under a slider, with heat maps.

import { BoardView, symbolsOf } from "./board.js";
import { button, choices, el, icon, setChildren } from "./dom.js";
import { clock, count, percent, seconds } from "./words.js";

const STEP_MS = 280;
const MAPS = [
  ["", "Board"],
  ["commands", "Clicks"],
  ["first_reveal_ms", "When opened"],
  ["flag_placements", "Flags"],
  ["uncertain_reveals", "Guesses"],
];
const VERBS = {
  opening: "opened at",
  reveal: "dug",
  flag: "flagged",
  unflag: "unflagged",
  chord: "dug around",
};

export function playback(report, sides, signal) {
  const { rows, cols, steps } = report,
    names = Object.fromEntries(sides);
  const views = Object.fromEntries(
    sides.map(([side, name]) => [side, new BoardView(rows, cols, `Board: ${name}`)]),
  );
  const slider = el("input", {
    type: "range",
    min: 0,
    max: steps.length,
    value: steps.length,
    "aria-label": "Move",
    oninput: show,
  });
  const player = button(icon("play"), () => setPlaying(!timer), {
    "aria-label": "Play",
    class: "primary",
  });
  const caption = el("p", { class: "caption" });
  let timer = null;

  function show() {
    const played = steps.slice(0, slider.valueAsNumber),
      latest = played.at(-1);
    for (const [side, view] of Object.entries(views)) {
      const symbols = Array(rows * cols).fill("#"),
        own = played.filter((step) => step.side === side);
      for (const step of own)
        step.cells.forEach((cell, index) => (symbols[cell] = step.symbols[index]));
      const { layout, exploded, completion } = report[side],
        last = own.at(-1);
      const mine_cells =
        played.length === steps.length &&
        layout?.mine_cells.map(([row, col]) => [0, row * cols + col]);
      view.draw(
        symbolsOf({ board: [symbols.join("")], mine_cells, exploded, safe_left: 1 - completion }),
      );
      view.point(last?.row == null ? null : last.row * cols + last.col);
    }
    caption.textContent = latest
      ? `${clock(latest.at_ms)} · ${describe(latest, names[latest.side])}`
      : "Before the first click";
    slider.setAttribute("aria-valuetext", caption.textContent);
  }

  function setPlaying(isPlaying) {
    clearInterval(timer);
    if (isPlaying && slider.valueAsNumber === steps.length) slider.value = 0;
    timer = isPlaying && setInterval(advance, STEP_MS);
    player.ariaLabel = isPlaying ? "Pause" : "Play";
    setChildren(player, icon(isPlaying ? "pause" : "play"));
  }

  function advance() {
    slider.stepUp();
    show();
    if (slider.valueAsNumber === steps.length) setPlaying(false);
  }

  function showMap(map, press) {
    press();
    for (const [side, view] of Object.entries(views))
      view.tint(map ? heatMarks(report[side].heat[map], map) : []);
  }

  signal.addEventListener("abort", () => clearInterval(timer));
  show();
  return el(
    "div",
    { class: "panel playback", "--boards": sides.length },
    choices("Show", MAPS, "", showMap),
    el(
      "div",
      { class: "boards" },
      sides.map(([side, name]) =>
        el("div", { class: side }, el("h2", null, name), views[side].element),
      ),
    ),
    el("div", { class: "transport" }, player, slider),
    caption,
  );
}

function describe(
  { action, row, col, opened, exploded, rating: { verdict, risk, risk_source, regret } },
  name,
) {
  if (action === "undo") return `${name} took a move back`;
  const judgement = {
    proven_safe: "proven safe",
    known_mine: "a known mine",
    uncertain: `${risk_source === "exact" ? "" : "about "}${percent(risk, 1)} risk${regret ? `, ${percent(regret, 1)} of it avoidable` : ""}`,
  }[verdict];
  const effect = exploded ? "boom" : opened > 0 && count(opened, "cell");
  return [`${name} ${VERBS[action]} row ${row + 1}, column ${col + 1}`, judgement, effect]
    .filter(Boolean)
    .join(" · ");
}

function heatMarks(values, map) {
  const isTime = map === "first_reveal_ms",
    most = values.reduce((a, b) => Math.max(a, b ?? 0), 1);
  return values.flatMap((value, cell) => {
    if (isTime ? value == null : !value) return [];
    const colour = `hsl(${55 - (95 * value) / most} 95% 70%)`;
    return {
      cell,
      colour,
      text: isTime ? Math.floor(value / 1000) : value,
      description: isTime ? seconds(value) : count(value, "time"),
    };
  });
}
