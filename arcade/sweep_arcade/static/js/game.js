// The page on which a game is played, classic or race.

import { get } from "./api.js";
import { BoardView, symbolsOf } from "./board.js";
import { announce, button, el, icon, setChildren } from "./dom.js";
import { confetti, sound } from "./effects.js";
import { listen } from "./input.js";
import { boardChoices, startGame } from "./lobby.js";
import { rivalPanel } from "./rival.js";
import { isOver, Session } from "./session.js";
import { toolbar } from "./toolbar.js";
import { boardName, boardOf, clock, count, ending, gameName, OPPONENTS, seconds } from "./words.js";

const SLOW_START_MS = 400;

export async function gamePage({ argument: id, signal }) {
  const first = await get(`games/${id}`);
  const board = boardOf(first),
    level = first.opponent?.level;
  const view = new BoardView(first.rows, first.cols, "Your board");
  const session = new Session(first, signal, show, followNewGame);
  const tools = toolbar(session, view),
    rival = level && rivalPanel(first);
  const input = listen(view, intend);
  const minesLeft = el("b"),
    time = el("b", { role: "timer" });
  const hint = el("p", { class: "hint" }),
    banner = el("div", { class: "banner", role: "status" });
  const playAgain = () => startGame(board, level);
  const newGame = button([icon("again"), "New game"], playAgain, { "aria-keyshortcuts": "N" });
  let lastPlayed = null;

  async function intend(meaning, cell) {
    const symbol = view.shown[cell],
      node = view.cells[cell];
    if (isOver(session.state) || session.state.exploded) return;
    const wantsFlag = meaning === "flag" || (meaning === "secondary") !== tools.tapFlags();
    const action = /[0-8]/.test(symbol) ? "chord" : wantsFlag ? "flag" : "reveal";
    if (action === "chord" && meaning === "flag") return;
    const slowStart = setTimeout(() => {
      if (level && session.state.status === "ready")
        hint.textContent = "Your opponent is getting ready. The clock has not started.";
    }, SLOW_START_MS);
    lastPlayed = cell;
    node.setAttribute("data-pending", "");
    await session.move(action, view.place(cell));
    node.removeAttribute("data-pending");
    clearTimeout(slowStart);
  }

  function show(before) {
    const { state } = session;
    const changed = view.draw(symbolsOf(state), before && lastPlayed);
    minesLeft.textContent = state.status === "won" ? 0 : state.mines - state.flags;
    hint.textContent = hintFor(state);
    newGame.disabled = Boolean(level) && !isOver(state);
    page.dataset.status = state.status;
    page.classList.toggle("blown", state.exploded);
    tools.update();
    rival?.update(state, before);
    tick();
    if (!before || ["status", "exploded", "can_undo"].some((key) => state[key] !== before[key]))
      showBanner(state);
    if (before) react(state, before, changed);
  }

  function showBanner(state) {
    const tell = ([headline, detail], ...actions) =>
      setChildren(
        banner,
        el("div", null, el("h2", null, headline), el("p", null, detail)),
        el("div", { class: "row" }, actions),
      );
    if (isOver(state)) {
      tell(
        ending(state.reason, state.elapsed_ms, level),
        state.can_undo && [
          button("Undo", () => session.move("undo")),
          button("Show mines", () => session.request("show-mines")),
        ],
        state.reason !== "unplayed" &&
          el("a", { class: "button", href: `#/review/${id}` }, "Review"),
        button(level ? "Rematch" : "Play again", playAgain, { class: "primary" }),
      );
      if (state.status === "won" && state.ranked) tellBest(state.elapsed_ms);
    } else if (state.exploded) {
      tell(
        ["Boom!", `It is a draw if the ${OPPONENTS[level].name} hits one too.`],
        button("Skip to the end", () => session.request("skip"), { class: "primary" }),
      );
    } else {
      if (banner.contains(document.activeElement)) input.focus();
      banner.replaceChildren();
    }
  }

  async function tellBest(ms) {
    const { tables } = await get("me/profile");
    const own = tables.find((each) => each.board === board && each.opponent === (level ?? null));
    const best = own?.clear_ms.min ?? ms;
    banner
      .querySelector("p")
      .append(best < ms ? ` Your best is ${seconds(best)}.` : " Your best yet!");
  }

  // Another device has moved on. A game in progress here is left alone.
  function followNewGame(state) {
    if (session.state.status !== "playing") location.hash = `#/game/${state.id}`;
  }

  const tick = () => (time.textContent = clock(session.elapsedMs));
  const ticker = setInterval(tick, 200);
  signal.addEventListener("abort", () => clearInterval(ticker));
  document.addEventListener(
    "keydown",
    (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("dialog")) return;
      if (!event.repeat) ({ ...tools.keys, n: newGame })[event.key.toLowerCase()]?.click();
    },
    { signal },
  );

  const hud = el(
    "div",
    { class: "hud" },
    gauge("flag", "Mines left", minesLeft),
    level ? el("b", null, boardName(board)) : newGame,
    gauge("clock", "Time", time),
  );
  const own = el("div", { class: "panel own" }, hud, view.element, tools.element);
  const fields = el("div", { class: "fields" }, own, rival?.element);
  const page = el(
    "section",
    { class: level ? "game race" : "game", "data-section": level ? "race" : "classic" },
    el("h1", { class: "unseen" }, gameName(board, level)),
    !level && boardChoices(board),
    fields,
    banner,
    hint,
    controlsHelp(),
  );
  show(null);
  page.addEventListener("shown", () => {
    view.centre();
    fields.scrollIntoView({ block: "nearest" });
    if (!document.activeElement.closest("nav")) input.focus();
  });
  return page;
}

const gauge = (name, label, reading) =>
  el("span", { class: "gauge" }, icon(name), el("span", { class: "unseen" }, label), reading);

function hintFor({ status, opponent, unranked, exploded }) {
  if (status === "ready" && opponent)
    return "Dig anywhere to open both fields and start the clock.";
  if (unranked) return `Unranked, because ${unranked}.`;
  if (status === "ready") return "Dig anywhere: the first cell is always safe.";
  if (status !== "playing" || exploded) return "";
  if (opponent)
    return opponent.exploded ? "Your opponent hit a mine. Clear your field to win." : "";
  return "Undo and Risk are for practice: they leave the game unranked.";
}

function react(state, before, changed) {
  const opened = before.safe_left - state.safe_left;
  if (state.status === "won" && before.status !== "won") {
    sound("win");
    confetti();
  } else if (state.exploded && !before.exploded) {
    sound("boom");
  } else if (opened > 0) {
    sound(opened > 8 ? "flood" : "dig");
    const found =
      changed.length === 1 ? state.board.join("")[changed[0]] : `Opened ${count(opened, "cell")}`;
    announce(`${found}. ${state.safe_left} to go.`);
  } else if (state.flags !== before.flags) {
    sound("flag");
    announce(
      `Flag ${state.flags > before.flags ? "placed" : "removed"}. ${count(state.mines - state.flags, "mine")} left.`,
    );
  } else if (state.revision !== before.revision) {
    announce("Move undone.");
  }
}

function controlsHelp() {
  const key = (name) => el("kbd", null, name);
  return el(
    "div",
    { class: "note" },
    el(
      "p",
      { class: "for-touch" },
      "Tap to dig, hold to flag. Tap a number that has all its flags to dig around it.",
    ),
    el(
      "p",
      { class: "for-mouse" },
      "Click to dig, right-click to flag. Click a number that has all its flags to dig around it. ",
      key("Arrows"),
      " move ",
      key("Enter"),
      " dig ",
      key("F"),
      " flag ",
      key("N"),
      " new game",
    ),
  );
}
