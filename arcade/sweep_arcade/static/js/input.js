// Mouse, touch and keyboard on a board, boiled down to three things a player can mean.

const LONG_PRESS_MS = 330;
const STEPS = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-10, 0],
  PageDown: [10, 0],
  Home: [0, -Infinity],
  End: [0, Infinity],
};

/** `intend(meaning, cell)` is told "primary" (click, tap, Enter), "secondary" (hold) or "flag". */
export function listen(view, intend) {
  const { grid, cells, rows, cols } = view;
  const indexOf = new Map(cells.map((node, cell) => [node, cell]));
  let cursor = Math.floor(rows / 2) * cols + Math.floor(cols / 2);
  let holdTimer,
    wasHeld = false;

  function moveCursor(cell) {
    cells[cursor].removeAttribute("tabindex");
    cells[(cursor = cell)].tabIndex = 0;
  }
  const onCell = (type, handle) =>
    grid.addEventListener(type, (event) => {
      if (indexOf.has(event.target)) handle(event, indexOf.get(event.target));
    });

  moveCursor(cursor);
  grid.classList.add("playable");
  grid.addEventListener("contextmenu", (event) => event.preventDefault());

  // On keyup too, which is all that the board hears of the Tab that brought the focus to it.
  for (const type of ["keydown", "keyup"]) onCell(type, () => grid.classList.add("by-keyboard"));

  onCell("pointerdown", (event, cell) => {
    grid.classList.remove("by-keyboard");
    moveCursor(cell);
    wasHeld = false;
    clearTimeout(holdTimer);
    if (event.pointerType === "mouse" || !event.isPrimary) return;
    holdTimer = setTimeout(() => {
      wasHeld = true;
      navigator.vibrate?.(20);
      intend("secondary", cell);
    }, LONG_PRESS_MS);
  });
  // A finger that starts to scroll is cancelled by the browser, and so plays nothing.
  for (const type of ["pointerup", "pointercancel", "pointerleave"]) {
    grid.addEventListener(type, () => clearTimeout(holdTimer));
  }

  onCell("mousedown", (event, cell) => {
    if (wasHeld) return;
    if (event.button === 2 || (event.button === 0 && event.ctrlKey)) intend("flag", cell);
    if (event.button === 1) {
      event.preventDefault();
      if (/[1-8]/.test(view.shown[cell])) intend("primary", cell);
    }
  });

  // Screen readers send a click with no pointer before it.
  onCell("click", (event, cell) => {
    if (!wasHeld && !event.ctrlKey) intend("primary", cell);
    wasHeld = false;
  });

  onCell("keydown", (event, cell) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in STEPS) {
      const { row, col } = view.place(cell),
        [down, across] = STEPS[event.key];
      const within = (value, size) => Math.min(Math.max(value, 0), size - 1);
      moveCursor(within(row + down, rows) * cols + within(col + across, cols));
      cells[cursor].focus();
    } else if (event.key === "Enter" || event.key === " ") {
      if (!event.repeat) intend("primary", cell);
    } else if (event.key.toLowerCase() === "f") {
      if (!event.repeat) intend("flag", cell);
    } else return;
    event.preventDefault();
  });

  return { focus: () => cells[cursor].focus({ preventScroll: true }) };
}
