// Signs in, and shows the page that the address names.

import { signIn } from "./api.js";
import { el, sentence, toast } from "./dom.js";
import { gamePage } from "./game.js";
import { leadersPage } from "./leaders.js";
import { classicPage, racePage } from "./lobby.js";
import { profilePage } from "./profile.js";
import { reviewPage } from "./review.js";

// A page is given {player, argument, signal}, and returns its element unless it redirects.
const PAGES = new Map(
  Object.entries({
    classic: classicPage,
    race: racePage,
    game: gamePage,
    review: reviewPage,
    leaders: leadersPage,
    me: profilePage,
  }),
);
const PATIENCE_MS = 300;

const main = document.querySelector("main");
let visit, player;

async function showPage() {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const [, name, argument = ""] = location.hash.split("/");
  const waiting = setTimeout(() => {
    if (!signal.aborted)
      main.replaceChildren(el("p", { class: "lede waiting", role: "status" }, "Working on it…"));
  }, PATIENCE_MS);
  let page;
  try {
    player ??= await signIn();
    page = await (PAGES.get(name) ?? classicPage)({
      player,
      argument: encodeURIComponent(argument),
      signal,
    });
  } catch (error) {
    page = el(
      "section",
      { class: "lobby" },
      el("h1", null, "That did not work"),
      el("p", { class: "lede" }, sentence(error.message)),
      el("a", { class: "button primary", href: "./" }, "Back to the game"),
    );
  }
  clearTimeout(waiting);
  if (!page || signal.aborted) return;
  main.replaceChildren(page);
  scrollTo(0, 0);
  document.title = `${page.querySelector("h1").textContent} · Sweepfarm`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${page.dataset.section ?? name}` ? "page" : null;
  }
  page.dispatchEvent(new Event("shown"));
}

addEventListener("hashchange", showPage);
addEventListener("unhandledrejection", ({ reason }) => toast(reason.message));
showPage();
