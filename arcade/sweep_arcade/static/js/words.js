// What things are called, and how figures are written.

export const RACE_BOARDS = [
  ["9x9/10", "Beginner"],
  ["16x16/40", "Intermediate"],
  ["30x16/99", "Expert"],
];
export const BOARDS = [...RACE_BOARDS, ["24x24/99", "Large"], ["40x40/150", "Mega"]];

export const OPPONENTS = {
  random: { name: "Scarecrow", thinks: "No brain at all. Digs anywhere." },
  rules: {
    name: "Farmhand",
    thinks: "Reads one number at a time, and guesses blindly when stuck.",
  },
  safest: {
    name: "Surveyor",
    thinks: "Proves all that can be proved, then takes the smallest risk.",
  },
  best: { name: "Harvester", thinks: "Looks ahead, and guesses to win the whole board." },
};

export const OUTCOMES = { won: "Won", lost: "Lost", drawn: "Draw", void: "Void" };

export const boardOf = ({ cols, rows, mines }) => `${cols}x${rows}/${mines}`;
export const boardName = (board) => new Map(BOARDS).get(board) ?? board.replace("x", "×");
export const gameName = (board, level) =>
  level ? `${boardName(board)} against the ${OPPONENTS[level].name}` : boardName(board);

export const clock = (ms) =>
  `${Math.floor(ms / 60000)}:${String(Math.floor(ms / 1000) % 60).padStart(2, "0")}`;

const orDash =
  (write) =>
  (value, ...options) =>
    value == null ? "–" : write(value, ...options);
export const seconds = orDash((ms) => `${(ms / 1000).toFixed(2)}\u00a0s`);
export const percent = orDash((share, digits = 0) => `${(100 * share).toFixed(digits)}%`);
export const number = orDash((value, digits = 0) => value.toFixed(digits));
export const day = orDash((time) => new Date(time).toLocaleDateString([], { dateStyle: "medium" }));
export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;

/** A headline and a sentence for a game that has ended. */
export function ending(reason, ms, level) {
  const rival = level && `The ${OPPONENTS[level].name}`;
  return {
    cleared: [level ? "You win!" : "Field cleared!", `Every safe cell in ${seconds(ms)}.`],
    mine: ["Boom!", "That one was a mine."],
    outraced: [`${rival} wins`, "It cleared its field first."],
    dead_heat: ["A dead heat", "You both finished in the same tenth of a second."],
    both_exploded: ["A draw", "You both hit a mine."],
    time_limit: ["A draw", "Neither field was cleared in 15 minutes."],
    resigned: ["You resigned", "It counts as a loss."],
    absent: ["Forfeited", "You were away for 30 seconds."],
    unplayed: ["Called off", "The game was never started."],
    too_many_moves: ["Called off", "The game reached its limit of moves."],
  }[reason];
}
