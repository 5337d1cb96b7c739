// Drawing a board. It knows no rules: it shows the symbols that it is given.

import { el } from "./dom.js";

// Beyond the server's symbols: M is a mine shown at the end, and X a flag that was wrong.
const LOOKS = {
  "#": ["covered", "covered"],
  F: ["covered flag", "flagged"],
  X: ["covered flag wrong", "wrongly flagged"],
  M: ["mine", "mine"],
  "*": ["mine exploded", "exploded mine"],
  0: ["open", "empty"],
};
const MOST_ANIMATED = 700;

export class BoardView {
  constructor(rows, cols, label) {
    Object.assign(this, {
      rows,
      cols,
      cells: [],
      marks: new Map(),
      shown: "#".repeat(rows * cols),
    });
    const cell = el("div", { role: "gridcell", class: "covered", "aria-label": "covered" });
    const row = el(
      "div",
      { role: "row" },
      Array.from({ length: cols }, () => cell.cloneNode()),
    );
    const lines = Array.from({ length: rows }, () => row.cloneNode(true));
    for (const line of lines) this.cells.push(...line.children);
    this.grid = el("div", { class: "board", role: "grid", "aria-label": label }, lines);
    this.grid.classList.toggle("huge", rows * cols > 2500);
    this.element = el("div", { class: "field-frame", "--rows": rows, "--cols": cols }, this.grid);
  }

  /** Returns the cells that changed. Given an `origin`, the change ripples out from that cell. */
  draw(symbols, origin = null) {
    const changed = [];
    for (let cell = 0; cell < symbols.length; cell++) {
      if (symbols[cell] !== this.shown[cell]) changed.push(cell);
    }
    const animate = origin != null && changed.length <= MOST_ANIMATED;
    for (const cell of changed) {
      const node = this.cells[cell],
        symbol = symbols[cell];
      const [look, label] = LOOKS[symbol] ?? [`open n${symbol}`, symbol];
      node.className = animate ? `${look} fresh` : look;
      node.setAttribute("aria-label", label);
      node.textContent = symbol in LOOKS ? "" : symbol;
      if (animate) node.style.setProperty("--ripple", Math.min(this.distance(cell, origin), 24));
    }
    this.shown = symbols;
    return changed;
  }

  /** Paints over cells. Each mark is {cell, colour, text, description}. */
  tint(marks) {
    const earlier = this.marks;
    this.marks = new Map(marks.map((mark) => [mark.cell, mark]));
    for (const cell of earlier.keys()) {
      if (this.marks.has(cell)) continue;
      for (const name of ["data-tint", "aria-description", "title"])
        this.cells[cell].removeAttribute(name);
    }
    for (const { cell, colour, text, description } of marks) {
      const node = this.cells[cell],
        was = earlier.get(cell);
      if (was?.colour === colour && was.description === description) continue;
      node.dataset.tint = text;
      node.title = description;
      node.setAttribute("aria-description", description);
      node.style.setProperty("--tint", colour);
    }
  }

  /** Outlines the cell of the latest move. */
  point(cell) {
    this.pointed?.removeAttribute("data-latest");
    this.pointed = this.cells[cell];
    this.pointed?.setAttribute("data-latest", "");
  }

  centre(across = 0.5, down = 0.5) {
    const frame = this.element;
    frame.scrollTo(
      across * frame.scrollWidth - frame.clientWidth / 2,
      down * frame.scrollHeight - frame.clientHeight / 2,
    );
  }

  /** Resizes the cells, and keeps in the middle of the frame what was there. */
  zoom(factor) {
    const frame = this.element;
    const across = (frame.scrollLeft + frame.clientWidth / 2) / frame.scrollWidth,
      down = (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight;
    frame.style.setProperty("--zoom", factor);
    this.centre(across, down);
  }

  place = (cell) => ({ row: Math.floor(cell / this.cols), col: cell % this.cols });

  distance(a, b) {
    const from = this.place(a),
      to = this.place(b);
    return Math.round(Math.hypot(from.row - to.row, from.col - to.col));
  }
}

/** A board's symbols as one string, with its mines if the server has told them. */
export function symbolsOf({ board, mine_cells, safe_left, exploded }) {
  if (!mine_cells) return board.join("");
  const symbols = [...board.join("").replaceAll("F", "X")];
  const unflagged = safe_left === 0 && !exploded ? "F" : "M";
  for (const [row, col] of mine_cells) {
    const cell = row * board[0].length + col;
    symbols[cell] = { X: "F", "#": unflagged }[symbols[cell]] ?? symbols[cell];
  }
  return symbols.join("");
}
