// Joins the feed to the views, and redraws each view only when it must.

import { follow, post } from "./connection.js";
import { hasCurves, showCurves } from "./curves.js";
import { $, onSingleClick, setText } from "./dom.js";
import * as panels from "./panels.js";
import { showSeconds } from "./plot.js";
import { isOver, showEnding, showStatus } from "./status.js";
import { setUpSweep, showControls } from "./steering.js";
import { setUpTheme } from "./theme.js";
import { showTimeline } from "./timeline.js";

const state = { seconds: [], isLost: false, windowS: Infinity };

const showPlot = () => (hasCurves(state) ? showCurves : showSeconds)(state);

function showLayout() {
  $("figures").classList.toggle("service", Boolean(state.is_a_service));
  $("figures").classList.toggle("curves", Boolean(hasCurves(state)));
}

// Each view, the names in `state` that it shows, and for a costly one the node to watch.
const VIEWS = [
  [showLayout, "is_a_service trials"],
  [showEnding, "ending failure"],
  [showControls, "controls axes is_stopping isLost ending failure"],
  [panels.showTiles, "tiles"],
  [panels.showTimeSplit, "time_split"],
  [panels.showEndpoints, "seconds endpoint"],
  [panels.showThresholds, "thresholds"],
  [panels.showChanges, "marks trials"],
  [panels.showSchedule, "schedule"],
  [panels.showTrials, "trials"],
  [showPlot, "seconds axes simulated trials chart look", $("plot")],
  [showTimeline, "seconds marks windowS endpoint look", $("timeline")],
  [panels.showWorkers, "workers", $("workers-card")],
].map(([show, names, node]) => ({ show, names: names.split(" "), node, isStale: true, isInSight: true }));

// On a full machine, drawing takes CPU time from the test. So a page that is left alone rests.
const LEFT_ALONE_MS = 10_000;
const RESTING_EVERY_MS = 4500;

let frame = 0;
let [touchedAt, drawnAt] = [-Infinity, -Infinity];

const isResting = () => state.is_machine_full && !isOver(state) && performance.now() > touchedAt + LEFT_ALONE_MS;

/** Redraw what is stale and in sight, but only one costly view in a frame. A hidden tab has none. */
function redraw() {
  frame = 0;
  if (state.seconds.length) drawnAt = performance.now();
  for (const view of VIEWS.filter(({ isStale, isInSight, node }) => isStale && (isInSight || node.hidden))) {
    view.isStale = false;
    if (view.node) frame = requestAnimationFrame(redraw);
    view.show(state);
    if (view.node) return;
  }
}

function changed(names) {
  showStatus(state); // at once, so that the title of a hidden tab is right too
  for (const view of VIEWS) view.isStale ||= view.names.some((name) => names.includes(name));
  $("resting").hidden = !isResting();
  if (!isResting() || performance.now() > drawnAt + RESTING_EVERY_MS) {
    frame ||= requestAnimationFrame(redraw);
  }
}

function choose(name, value) {
  state[name] = value;
  changed([name]);
}

for (const view of VIEWS.filter(({ node }) => node)) {
  new IntersectionObserver((entries) => {
    view.isInSight = entries.at(-1).isIntersecting;
    frame ||= requestAnimationFrame(redraw);
  }, { rootMargin: "200px" }).observe(view.node);
}
for (const type of ["pointermove", "pointerdown", "keydown", "wheel"]) {
  addEventListener(type, () => {
    const wasResting = isResting();
    touchedAt = performance.now();
    if (wasResting) changed([]);
  }, { passive: true });
}
new ResizeObserver(() => changed(["look"])).observe($("plot"));

onSingleClick($("stop"), () => post("stop"));
$("axis").onchange = async ({ target: { value } }) => {
  if (hasCurves(state)) return choose("chart", Number(value));
  $("sweep").reset();
  if (state.ending) return choose("axes", { ...state.axes, chosen: value });
  setText($("sweep-error"), await post("axis", { axis: value }));
};
$("window").onclick = ({ target }) => {
  if (!target.value) return;
  for (const button of $("window").children) button.ariaPressed = button === target;
  choose("windowS", Number(target.value));
};
$("workers").parentNode.onscroll = () => changed(["workers"]);
$("endpoints").onclick = ({ target }) => {
  const button = target.closest("tbody tr")?.querySelector("button");
  if (button) choose("endpoint", button.value);
};

setUpSweep(state);
setUpTheme(() => changed(["look"]));
follow(state, changed);
