// The controls under a board: what a tap does, practice aids, zoom and sound.

import { post } from "./api.js";
import { ask, button, choices, el, icon, preference } from "./dom.js";
import { soundOn } from "./effects.js";
import { isOver } from "./session.js";

const ZOOMS = [0.3, 0.45, 0.6, 0.8, 1, 1.25, 1.6];

const tool = (name, label, onclick, attributes) =>
  button([icon(name), el("span", { class: "label" }, label)], onclick, {
    title: label,
    ...attributes,
  });

export function toolbar(session, view) {
  const { opponent, rows, cols } = session.state;
  const zoom = preference(`zoom-${cols}x${rows}`, ZOOMS.indexOf(1));
  const overlay = riskOverlay(session, view);
  let tap = "dig";

  function zoomBy(steps) {
    zoom.set(Math.min(Math.max(zoom.get() + steps, 0), ZOOMS.length - 1));
    view.zoom(ZOOMS[zoom.get()]);
  }
  function chooseTap(choice, press) {
    tap = choice;
    press();
  }
  function toggleSound() {
    soundOn.set(!soundOn.get());
    speaker.setAttribute("aria-pressed", soundOn.get());
  }
  const confirmResign = () =>
    ask(
      "Resign this race?",
      el("p", null, "Once the clock has started it counts as a loss."),
      "Resign",
      () => session.request("resign"),
    );

  const undo = tool("undo", "Undo", () => session.move("undo"), { "aria-keyshortcuts": "U" });
  const resign = button("Resign", confirmResign);
  const speaker = tool("sound", "Sound", toggleSound, {
    class: "bare",
    "aria-pressed": soundOn.get(),
  });
  const element = el(
    "div",
    { class: "toolbar" },
    choices(
      "A tap",
      [
        ["dig", [icon("dig"), "Dig"]],
        ["flag", [icon("flag"), "Flag"]],
      ],
      tap,
      chooseTap,
    ),
    el("div", { class: "row" }, opponent ? resign : [undo, overlay.toggle]),
    el(
      "div",
      { class: "row" },
      tool("smaller", "Smaller cells", () => zoomBy(-1), { class: "bare" }),
      tool("larger", "Larger cells", () => zoomBy(1), { class: "bare" }),
      speaker,
    ),
  );

  function update() {
    undo.disabled = !session.state.can_undo;
    resign.disabled = overlay.toggle.disabled = isOver(session.state);
    overlay.refresh();
  }
  zoomBy(0);
  return {
    element,
    update,
    tapFlags: () => tap === "flag",
    keys: opponent ? {} : { u: undo, r: overlay.toggle },
  };
}

function riskOverlay(session, view) {
  let isOn = false,
    isAsking = false;
  const isWanted = () => isOn && !isOver(session.state) && !session.signal.aborted;

  async function refresh() {
    if (!isWanted()) return view.tint([]);
    if (isAsking) return;
    isAsking = true;
    toggle.setAttribute("aria-busy", true);
    try {
      const { revision, risk, exact } = await post(`${session.path}/risk`);
      if (revision < session.state.revision) return queueMicrotask(refresh);
      view.tint(isWanted() ? marks(risk, exact) : []);
    } catch (error) {
      if (isWanted()) throw error;
    } finally {
      isAsking = false;
      toggle.removeAttribute("aria-busy");
    }
  }
  function flip() {
    toggle.setAttribute("aria-pressed", (isOn = !isOn));
    refresh();
  }
  const toggle = tool("risk", "Risk", flip, { "aria-pressed": false, "aria-keyshortcuts": "R" });
  return { toggle, refresh };
}

function marks(risk, exact) {
  const isBesideNumber = (row, col) =>
    [-1, 0, 1].some((down) =>
      [-1, 0, 1].some((across) => risk[row + down]?.[col + across] === null),
    );
  return risk.flatMap((line, row) =>
    line.flatMap((p, col) => {
      const cell = row * line.length + col;
      if (p === null) return [];
      if (p === 0) return { cell, colour: "#d9fff0", text: "✓", description: "proven safe" };
      if (p === 1) return { cell, colour: "#ff7a6b", text: "✕", description: "proven mine" };
      const chance = Math.min(Math.max(Math.round(100 * p), 1), 99);
      // Cells far from any number all share one risk, and in colour would drown the rest.
      const colour = isBesideNumber(row, col)
        ? `hsl(${95 - 85 * Math.sqrt(p)} 85% 68%)`
        : "transparent";
      return {
        cell,
        colour,
        text: `${exact ? "" : "~"}${chance}`,
        description: `${exact ? "" : "about "}${chance}% risk`,
      };
    }),
  );
}
