// The player's own page: name, devices, totals and history.

import { call, download, get, post, token } from "./api.js";
import { ask, button, el, field, icon, pager, setChildren, table, tableRow } from "./dom.js";
import { winRateCells } from "./leaders.js";
import { day, gameName, OUTCOMES, percent, seconds } from "./words.js";

export const tiles = (figures) =>
  el(
    "dl",
    { class: "tiles" },
    figures.map(([name, value]) => el("div", null, el("dt", null, name), el("dd", null, value))),
  );

export const saveButton = (label, path, name) =>
  button([icon("save"), label], () => download(path, name));

export async function profilePage() {
  const history = el("div");
  const turnTo = async (page) => {
    const found = await get(`me/history?page=${page}`);
    setChildren(history, historyTable(found.games), pager(found, turnTo));
  };
  const [profile, open] = await Promise.all([get("me/profile"), get("games"), turnTo(1)]);
  const unfinished = open.filter((game) => game.started);
  const title = el("h1", null, profile.name);
  const rename = () =>
    ask(
      "Your name",
      field("As the leaderboards show it", {
        name: "name",
        value: title.textContent,
        maxlength: 64,
      }),
      "Save",
      async (naming) => {
        title.textContent = (await call("PATCH", "me", naming)).name;
      },
    );
  const panel = (heading, ...content) =>
    el("div", { class: "panel" }, el("h2", null, heading), content);

  return el(
    "section",
    { class: "records" },
    title,
    el(
      "div",
      { class: "row" },
      button("Change name", rename),
      button("Add a device", showCode),
      button("Enter a code", enterCode),
    ),
    el(
      "div",
      { class: "cards" },
      panel("Classic", totals(profile.classic)),
      panel("Races", totals(profile.race)),
    ),
    unfinished.length > 0 &&
      panel(
        "Unfinished",
        table(
          ["Game", "Begun", "Link"],
          unfinished.map((game) =>
            tableRow([
              gameName(game.board, game.opponent),
              day(game.created_at),
              el("a", { href: `#/game/${game.id}` }, "Resume"),
            ]),
          ),
        ),
      ),
    profile.tables.length > 0 &&
      panel(
        "Ranked games, by board",
        table(
          ["Game", "Win rate", "95% interval", "W/L/D", "Best", "Median"],
          profile.tables.map((each) =>
            tableRow([
              gameName(each.board, each.opponent),
              ...winRateCells(each),
              seconds(each.clear_ms.min),
              seconds(each.clear_ms.p50),
            ]),
          ),
        ),
      ),
    panel("History", history),
    el(
      "div",
      { class: "row" },
      saveButton("History CSV", "me/history.csv", "history.csv"),
      saveButton("Profile JSON", "me/profile", "profile.json"),
    ),
  );
}

const totals = ({ games, win_rate, streak, best_streak }) =>
  tiles([
    ["Ranked games", games],
    ["Win rate", percent(win_rate)],
    ["Streak", streak],
    ["Best streak", best_streak],
  ]);

function historyTable(games) {
  if (!games.length) return el("p", { class: "lede" }, "Finish a game and it will be here.");
  return table(
    ["Result", "Game", "Time", "Date", "Link"],
    games.map((game) =>
      tableRow([
        el("span", { class: `badge ${game.outcome}` }, OUTCOMES[game.outcome]),
        [
          gameName(game.board, game.opponent),
          game.unranked && el("small", { title: game.unranked }, " unranked"),
        ],
        seconds(game.duration_ms),
        day(game.finished_at),
        el("a", { href: `#/review/${game.game}` }, "Review"),
      ]),
    ),
  );
}

async function showCode() {
  const { code } = await post("me/pairing-code");
  const how = "On the other device open You, then Enter a code. It works once, within ten minutes.";
  ask("Add a device", [el("p", { class: "code" }, code), el("p", null, how)], "Done", () => {});
}

function enterCode() {
  const fields = [
    field("The code from your other device", {
      name: "code",
      autocomplete: "off",
      autocapitalize: "characters",
    }),
    el("p", null, "This browser then plays as that player, and leaves its present one behind."),
  ];
  ask("Enter a code", fields, "Join", async (pairing) => {
    token.set((await post("devices", pairing)).token);
    location.assign("./");
  });
}
