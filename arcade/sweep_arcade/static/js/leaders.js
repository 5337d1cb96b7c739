// The leaderboards: best times, and win rates against each opponent.

import { get } from "./api.js";
import { choices, el, pager, preference, setChildren, table, tableRow } from "./dom.js";
import { askForSize } from "./lobby.js";
import { boardName, BOARDS, day, OPPONENTS, percent, RACE_BOARDS, seconds } from "./words.js";

const lastTable = preference("leaderboard", { opponent: "", board: "9x9/10", period: "all" });

export async function leadersPage({ player }) {
  const filters = el("div", { class: "filters" }),
    results = el("div", { class: "panel" });
  let query;

  async function load(change) {
    const wanted = { ...query, page: 1, ...change };
    if (wanted.opponent && !new Map(RACE_BOARDS).has(wanted.board))
      wanted.board = RACE_BOARDS[0][0];
    const found = await get(`leaderboard?${new URLSearchParams(wanted)}`);
    query = wanted;
    lastTable.set({ ...query, page: 1 });
    const focused = filters.querySelector(":focus")?.textContent;
    setChildren(filters, filterChoices(query, load));
    [...filters.querySelectorAll("button")].find((each) => each.textContent === focused)?.focus();
    const nobody = el(
      "p",
      { class: "lede" },
      `Nobody is on this ${boardName(query.board)} table yet. The top spot is yours to take.`,
    );
    setChildren(
      results,
      found.entries.length
        ? (query.opponent ? winRates : bestTimes)(found.entries, player)
        : nobody,
      pager(found, (page) => load({ page })),
    );
  }

  await load(lastTable.get());
  return el(
    "section",
    { class: "records" },
    el("h1", null, "Leaders"),
    filters,
    results,
    el(
      "p",
      { class: "note" },
      "Only games whose replays verify are counted. A race table ranks you after 20 races. Weeks start on Monday, 00:00 UTC.",
    ),
  );
}

function filterChoices({ opponent, board, period }, load) {
  const games = [
    ["", "Best times"],
    ...Object.entries(OPPONENTS).map(([level, { name }]) => [level, `v ${name}`]),
  ];
  const isNamed = new Map(BOARDS).has(board);
  const boards = opponent
    ? RACE_BOARDS
    : [...BOARDS, ["custom", isNamed ? "Custom" : boardName(board)]];
  const chooseBoard = (choice) =>
    choice === "custom"
      ? askForSize(board, (size) => load({ board: size }))
      : load({ board: choice });
  return [
    choices("Game", games, opponent, (choice) => load({ opponent: choice })),
    choices("Board", boards, isNamed ? board : "custom", chooseBoard),
    choices(
      "Period",
      [
        ["all", "All time"],
        ["week", "This week"],
      ],
      period,
      (choice) => load({ period: choice }),
    ),
  ];
}

function entryRow(entry, player, cells) {
  const isYou = entry.player === player.id;
  const rank = el("span", { class: `rank rank-${entry.rank}` }, entry.rank ?? "–");
  const name = [
    el("bdi", null, entry.name),
    el("small", null, isYou ? " you" : ` #${entry.player}`),
  ];
  return tableRow([rank, name, ...cells], { class: isYou && "you" });
}

const bestTimes = (entries, player) =>
  table(
    ["Rank", "Player", "Time", "Wins", "Date"],
    entries.map((entry) =>
      entryRow(entry, player, [
        el("b", { title: `Seal ${entry.best_seal}` }, seconds(entry.best_ms)),
        entry.wins,
        day(entry.best_at),
      ]),
    ),
  );

const winRates = (entries, player) =>
  table(
    ["Rank", "Player", "Win rate", "95% interval", "W/L/D", "Best"],
    entries.map((entry) =>
      entryRow(entry, player, [...winRateCells(entry), seconds(entry.best_ms)]),
    ),
  );

export function winRateCells({ win_rate, win_rate_interval: [low, high], wins, losses, draws }) {
  const whisker = el("span", {
    class: "whisker",
    "--low": low,
    "--high": high,
    "--rate": win_rate,
  });
  return [
    el("b", null, percent(win_rate)),
    [whisker, `${percent(low)}–${percent(high)}`],
    `${wins}/${losses}/${draws}`,
  ];
}
