// The opponent's side of a race: its board, and a lane for each racer.

import { BoardView, symbolsOf } from "./board.js";
import { announce, el } from "./dom.js";
import { portrait } from "./lobby.js";
import { OPPONENTS, percent } from "./words.js";

export function rivalPanel({ rows, cols, mines, opponent: { level } }) {
  const { name } = OPPONENTS[level],
    view = new BoardView(rows, cols, `The ${name}'s board`);
  const done = ({ safe_left }) => 1 - safe_left / (rows * cols - mines);
  const lanes = [lane("You", "player"), lane(name, "opponent")];
  view.grid.setAttribute("aria-readonly", true);

  function update(state, before) {
    const changed = [...state.opponent.board.join("")].findIndex(
      (symbol, cell) => symbol !== view.shown[cell],
    );
    view.draw(symbolsOf(state.opponent), before && Math.max(changed, 0));
    [state, state.opponent].forEach((side, index) =>
      lanes[index].update(done(side), side.exploded),
    );
    if (!before) return;
    const quarters = Math.floor(4 * done(state.opponent));
    if (state.opponent.exploded && !before.opponent.exploded) announce(`The ${name} hit a mine.`);
    else if (before.status === "playing" && quarters > Math.floor(4 * done(before.opponent))) {
      announce(
        `The ${name} has cleared ${percent(done(state.opponent))}; you have ${percent(done(state))}.`,
      );
    }
  }

  const element = el(
    "aside",
    { class: "panel rival" },
    el("h2", null, portrait(level), name),
    view.element,
    el(
      "div",
      { class: "lanes" },
      lanes.map((each) => each.element),
    ),
  );
  return { element, update };
}

function lane(name, side) {
  const bar = el("div", {
    class: "track",
    role: "progressbar",
    "aria-label": `Cleared by ${name}`,
  });
  const figure = el("b");
  const element = el("div", { class: `lane ${side}` }, el("span", null, name), figure, bar);
  function update(share, exploded) {
    const whole = Math.floor(100 * share + 1e-9);
    bar.style.setProperty("--done", share);
    bar.setAttribute("aria-valuenow", whole);
    figure.textContent = exploded ? `Boom at ${whole}%` : `${whole}%`;
    element.classList.toggle("out", exploded);
  }
  return { element, update };
}
