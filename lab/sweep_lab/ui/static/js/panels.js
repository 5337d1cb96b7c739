// The figures that are text and bars: tiles, the time split, endpoints, thresholds, workers and logs.

import { $, element, setDownload, setText, setTexts, syncChildren } from "./dom.js";
import { clock, counted, number, percent } from "./format.js";

const MOST_PARTS = 7;
const SATURATED = 0.8;
// An endpoint stays listed for this many seconds after its last answer.
const LISTED_S = 10;
const WORKER_ROW_PX = 30;
const ROWS_KEPT_FRESH = 24;

const row = (cells) => element("tr", "", ...Array.from({ length: cells }, () => element("td")));
const meter = () => element("span", "meter");

function setShares(bar, shares) {
  for (const [name, share] of Object.entries(shares)) bar.style.setProperty(`--${name}`, share.toFixed(3));
}

export function showTiles({ tiles = [] }) {
  const make = () => element("div", "card", element("dt"), element("dd", "value"), element("dd", "hint"));
  syncChildren($("tiles"), tiles, make, (tile, { name, value, detail, is_alarming }) => {
    setTexts(tile, name, value, detail);
    tile.style.setProperty("--letters", value.length);
    tile.classList.toggle("alarming", is_alarming);
  });
}

export function showTimeSplit({ time_split: split }) {
  if (!split) return;
  const parts = Object.entries(split.parts).sort(([, a], [, b]) => b - a);
  const sum = (some) => some.reduce((total, [, ms]) => total + ms, 0);
  const whole = sum(parts);
  if (parts.length > MOST_PARTS) {
    const rest = parts.splice(MOST_PARTS - 1);
    parts.push(["all the rest", sum(rest)]);
  }
  const make = () => element("div", "", element("span"), element("span"), element("span", "share"), meter());
  syncChildren($("split"), parts, make, (part, [name, ms]) => {
    setTexts(part, name, `${number(ms)} ms`, percent(ms / whole));
    part.className = split.injected.includes(name) ? "injected" : "";
    setShares(part.lastChild, { to: ms / whole });
  });
  setText($("split-title"), split.title);
  setText($("split-total"), whole ? `${number(whole)} ms` : "");
  setText($("limit-name"), split.limit);
  setText($("limit-reason"), split.reason);
  $("limit").hidden = false;
}

/** The answers of each endpoint in the last second that had any. */
const latestAnswers = (seconds) => Object.assign({}, ...seconds.slice(-LISTED_S).map((second) => second.endpoints));

/** The endpoint that the user chose; until then hits, or else the busiest. */
export function shownEndpoint({ seconds, endpoint, is_a_service }) {
  const latest = latestAnswers(seconds);
  const busiest = Object.keys(latest).sort((a, b) => latest[b].count - latest[a].count)[0];
  return endpoint ?? (latest.hit ? "hit" : busiest ?? (is_a_service ? "requests" : "hit"));
}

export const endpointLabel = ({ is_a_service }, name) => (is_a_service ? name : `/${name}`);

export function showEndpoints(state) {
  const [latest, endpoint] = [latestAnswers(state.seconds), shownEndpoint(state)];
  function make() {
    const made = row(5);
    made.firstChild.append(element("button", "", element("span"), meter()));
    return made;
  }
  syncChildren($("endpoints").tBodies[0], Object.entries(latest).sort(([a], [b]) => a.localeCompare(b)), make, (tr, [name, times]) => {
    const { injected, p50, p90, p99 } = times;
    const button = tr.firstChild.firstChild;
    tr.className = name in state.seconds.at(-1).endpoints ? "" : "earlier";
    button.value = name;
    button.ariaPressed = name === endpoint;
    setText(button.firstChild, endpointLabel(state, name));
    setTexts(tr, null, ...[injected, p50, p90, p99].map(number));
    const longest = 1.05 * Math.max(p99, injected ?? 0) || 1;
    setShares(button.lastChild, { from: p50 / longest - 0.01, to: p99 / longest, wait: (injected ?? 0) / longest });
  });
}

export function showThresholds({ thresholds = [] }) {
  $("thresholds-card").hidden = !thresholds.length;
  function make() {
    const made = row(3);
    made.lastChild.append(element("span"));
    return made;
  }
  syncChildren($("thresholds").tBodies[0], thresholds, make, (tr, { expression, value, passed }) => {
    setTexts(tr, expression, value);
    tr.lastChild.firstChild.className = `badge ${passed ? "good" : "bad"}`;
    setText(tr.lastChild.firstChild, passed ? "holds" : "fails");
  });
}

/** Each node, with its workers' mean CPU and the sums of their figures, and then those workers. */
export function showWorkers({ workers: table }) {
  $("workers-card").hidden = !table;
  if (!table) return;
  const nodes = Map.groupBy(table.rows, ({ node }) => node);
  const rows = [...nodes].flatMap(([name, its]) => {
    const sum = (of) => its.reduce((total, worker) => total + of(worker), 0);
    const figures = table.headings.map((_, column) => sum((worker) => worker.figures[column]));
    return [{ name, cpu: sum(({ cpu }) => cpu) / its.length, figures, isNode: true }, ...its];
  });
  const headings = ["node", "", "CPU", ...table.headings];
  function make() {
    const made = row(headings.length);
    made.children[1].append(meter());
    return made;
  }
  syncChildren($("workers").tHead.rows[0], headings, () => element("th"), setText);
  const top = $("workers").parentNode.scrollTop / WORKER_ROW_PX;
  syncChildren($("workers").tBodies[0], rows, make, (tr, { name, cpu, figures, isNode }, index) => {
    if (Math.abs(index - top) > ROWS_KEPT_FRESH) return; // a scroll brings it up to date
    tr.className = isNode ? "node" : cpu >= SATURATED ? "saturated" : "";
    setTexts(tr, name, null, percent(cpu), ...figures.map(number));
    setShares(tr.children[1].firstChild, { to: cpu });
  });
  setText($("workers-title"), table.title);
  setText($("workers-total"), `${number(table.rows.length)} on ${counted(nodes.size, "node")}`);
}

/** List entries of a number, a label, a note and a detail, with the newest first. */
function showLog(list, entries) {
  const make = () => element("li", "", element("span", "number"), element("span"), element("span", "hint"), element("span", "hint detail"));
  syncChildren(list, entries.toReversed(), make, (item, texts) => setTexts(item, ...texts));
}

export function showChanges({ marks = [], trials }) {
  const changes = marks.filter((mark) => !mark.is_a_start);
  const when = ({ t, over_s }) => clock(t) + (over_s ? `–${clock(t + over_s)}` : "");
  $("changes-card").hidden = Boolean(trials) && !changes.length;
  showLog($("changes"), changes.map((mark) => [mark.number, mark.label, when(mark), mark.detail]));
}

export function showSchedule({ schedule }) {
  setDownload($("schedule"), schedule, "application/toml");
}

export function showTrials({ trials }) {
  $("trials-card").hidden = !trials;
  if (!trials) return;
  const { noun, planned, outcomes } = trials;
  setText($("trials-title"), noun);
  setText($("trials-done"), `${outcomes.length}${planned ? ` of ${planned}` : ""} done`);
  showLog($("trials"), outcomes.map(([label, outcome], index) => [String(index + 1), label, "", outcome]));
}
