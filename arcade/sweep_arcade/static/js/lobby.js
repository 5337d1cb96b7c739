// Choosing a game: the classic boards, and the race's opponents.

import { get, post } from "./api.js";
import { ask, button, choices, el, field, preference } from "./dom.js";
import { BOARDS, OPPONENTS, RACE_BOARDS } from "./words.js";

const classicBoard = preference("classic-board", "9x9/10");
const raceBoard = preference("race-board", "9x9/10");
const raceLevel = preference("race-level", "rules");

export async function startGame(board, opponent = null) {
  const { id } = await post("games", { board, opponent });
  if (!opponent) classicBoard.set(board);
  location.hash = `#/game/${id}`;
}

/** Goes on with the latest game. One that the player has since left for another stays left. */
export async function classicPage() {
  const [unfinished, history] = await Promise.all([get("games"), get("me/history")]);
  const [open, ended] = [unfinished, history.games].map((games) =>
    games.find((game) => !game.opponent),
  );
  // A game whose loss was undone is in both lists.
  const isLatest =
    open && (!ended || open.id === ended.game || open.created_at > ended.finished_at);
  const { id } = isLatest ? open : await post("games", { board: classicBoard.get() });
  location.replace(`#/game/${id}`);
}

export function boardChoices(current) {
  const chosen = new Map(BOARDS).has(current) ? current : "custom";
  const choose = (board) =>
    board === "custom" ? askForSize(current, startGame) : startGame(board);
  return choices("New game on", [...BOARDS, ["custom", "Custom"]], chosen, choose);
}

export function askForSize(current, onChoose) {
  const [cols, rows, mines] = current.split(/[x/]/);
  const side = { type: "number", min: 1, max: 200 };
  const fields = el(
    "div",
    { class: "row" },
    field("Columns", { name: "cols", value: cols, ...side }),
    field("Rows", { name: "rows", value: rows, ...side }),
    field("Mines", { name: "mines", value: mines, type: "number", min: 0 }),
  );
  ask("Custom board", fields, "Go", (size) =>
    onChoose(`${+size.cols}x${+size.rows}/${+size.mines}`),
  );
}

export const portrait = (level) =>
  el("img", { class: "portrait", src: `static/img/${level}.svg`, alt: "" });

export async function racePage() {
  const running = (await get("games")).find((game) => game.opponent && game.started);
  if (running) return location.replace(`#/game/${running.id}`);
  const keepIn = (kept) => (value, press) => {
    kept.set(value);
    press();
  };
  const cards = Object.entries(OPPONENTS).map(([level, { name, thinks }], index) => [
    level,
    [
      portrait(level),
      el("b", null, name),
      el(
        "span",
        { class: "stars", role: "img", "aria-label": `level ${index + 1} of 4` },
        "★".repeat(index + 1).padEnd(4, "☆"),
      ),
      el("small", null, thinks),
    ],
  ]);
  return el(
    "section",
    { class: "lobby" },
    el("h1", null, "Race the solver"),
    el(
      "p",
      { class: "lede" },
      "Two fields, opened at the same square. It moves once a second; you move as fast as you dare. The first to clear wins.",
    ),
    choices("Opponent", cards, raceLevel.get(), keepIn(raceLevel), "rivals"),
    choices("Board", RACE_BOARDS, raceBoard.get(), keepIn(raceBoard)),
    button("Start the race", () => startGame(raceBoard.get(), raceLevel.get()), {
      class: "primary big",
    }),
    el(
      "p",
      { class: "note" },
      "No opponent sees its mines, or errs on purpose. A mine only stops whoever hits it: the other must still clear.",
    ),
  );
}
