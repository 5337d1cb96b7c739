// The strips over time: the score, the requests, and one endpoint's latency, with changes marked.

import { axis, draw, fromZero, plain, showLegend } from "./chart.js";
import { $, element, setText, syncChildren } from "./dom.js";
import { clock } from "./format.js";
import { endpointLabel, shownEndpoint } from "./panels.js";
import { colours, translucent } from "./theme.js";

const MARGIN = { l: 56, r: 8, t: 0, b: 26 };
const LEGEND_PX = 34;
const MARKS_PX = 18;
const SHORTEST_WINDOW_S = 30;
const MANY_MARKS = 15;
const PIXELS_A_BUCKET = 4;
const PIXELS_A_NUMBER = 24;
const PIXELS_A_TICK = 90;
const TICKS_S = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];

function stripsFor(state) {
  const endpoint = shownEndpoint(state);
  const column = (key) => (second) => second.row[key];
  const latency = (key) => (second) => second.endpoints[endpoint]?.[key];
  return [
    { title: "Points a second", lines: [
      { name: "score", colour: "accent", of: column("points_per_second"), isFilled: true },
    ] },
    { title: "Requests a second", lines: [
      { name: "target", colour: "muted", of: column("target_rate"), look: "dash" },
      { name: "sent", colour: "accent", of: column("requests_per_second"), isBroad: true },
      { name: "served", colour: "good", of: column("served_per_second") },
      { name: "failed", colour: "bad", of: (second) => second.failed },
    ] },
    { title: `Latency of ${endpointLabel(state, endpoint)}, ms`, lines: [
      { name: "mean injected wait", colour: "muted", of: latency("injected"), look: "dash" },
      { name: "p50", colour: "accent", of: latency("p50") },
      { name: "p90", colour: "mark", of: latency("p90") },
      { name: "p99", colour: "warm", of: latency("p99") },
    ] },
  ];
}

/** A line's points from `first` on. Each bucket keeps its least and greatest, so no spike is lost. */
function thinned(seconds, first, size, of) {
  const [x, y] = [[], []];
  for (let start = first - (first % size); start < seconds.length; start += size) {
    let least, greatest;
    for (const second of seconds.slice(start, start + size)) {
      const value = of(second);
      if (value == null) continue;
      if (!least || value < of(least)) least = second;
      if (!greatest || value > of(greatest)) greatest = second;
    }
    const kept = least === greatest ? [least ?? seconds[start]] : [least, greatest].sort((a, b) => a.t - b.t);
    for (const second of kept) {
      x.push(second.t);
      y.push(of(second) ?? null);
    }
  }
  return { x, y };
}

function lineTrace({ name, colour, look, isFilled, isBroad, x, y }, yaxis) {
  // A line needs two neighbours, so an endpoint that is seldom asked is drawn as dots too.
  const isSparse = y.some((value, i) => value !== null && y[i - 1] == null && y[i + 1] == null);
  return {
    x, y, name, yaxis,
    mode: isSparse ? "lines+markers" : "lines",
    marker: { size: 3 },
    // A broad line still shows where another lies on top of it.
    line: isBroad ? { color: translucent(colour, 0.35), width: 5 } : { color: colours[colour], width: 1.6, dash: look ?? "solid" },
    ...(isFilled && { fill: "tozeroy", fillcolor: translucent(colour, 0.1) }),
    hovertemplate: "%{y:,.4~r}",
  };
}

/** A line through every strip at each change, a band for each ramp, and their numbers below. */
function markTraces(marks, [from, to], width) {
  const [steps, ramps, numbers] = [{ x: [], y: [] }, { x: [], y: [] }, { x: [], text: [], hovertext: [] }];
  marks.forEach(({ number, t, over_s, label }) => {
    if (t + over_s < from) return;
    steps.x.push(t, t, null);
    steps.y.push(0, 1, null);
    if (over_s) {
      const end = Math.min(t + over_s, to);
      ramps.x.push(t, t, end, end, null);
      ramps.y.push(0, 1, 1, 0, null);
    }
    const hasRoom = ((t - (numbers.x.at(-1) ?? -Infinity)) / (to - from)) * width >= PIXELS_A_NUMBER;
    if (hasRoom && number) {
      numbers.x.push(t);
      numbers.text.push(number);
      numbers.hovertext.push(plain(label));
    }
  });
  const common = { yaxis: "y9", hoverinfo: "skip" };
  return [
    { ...common, ...ramps, mode: "none", fill: "toself", fillcolor: translucent("mark", 0.08) },
    { ...common, ...steps, mode: "lines", line: { color: translucent("mark", steps.x.length > 3 * MANY_MARKS ? 0.25 : 0.6), width: 1, dash: "dot" } },
    { ...common, ...numbers, y: numbers.x.map(() => 0), mode: "text", textposition: "top right",
      textfont: { color: colours.mark, weight: 700 }, hoverinfo: "text", name: "" },
  ];
}

export function showTimeline(state) {
  const { seconds, marks = [], windowS } = state;
  const node = $("timeline");
  const end = seconds.at(-1)?.t ?? 0;
  const range = [Math.max(end - windowS, 0), Math.max(end, SHORTEST_WINDOW_S)];
  const first = Math.max(seconds.findIndex((second) => second.t >= range[0]) - 1, 0);
  const width = Math.max(node.clientWidth - MARGIN.l - MARGIN.r, 100);
  const size = Math.ceil(((seconds.length - first) * PIXELS_A_BUCKET) / width) || 1;

  const strips = stripsFor(state).flatMap(({ title, lines }, index) => {
    const drawn = lines.map((line) => ({ ...line, ...thinned(seconds, first, size, line.of) }));
    const measured = drawn.filter(({ y }) => y.some((value) => value !== null));
    return measured.length || index ? [{ title, lines: measured }] : [];
  });

  const tickS = TICKS_S.find((step) => (step / (range[1] - range[0])) * width >= PIXELS_A_TICK) ?? TICKS_S.at(-1);
  const tickvals = [];
  for (let t = Math.ceil(range[0] / tickS) * tickS; t <= range[1]; t += tickS) tickvals.push(t);
  const layout = {
    margin: MARGIN,
    hovermode: "x unified",
    hoversubplots: "axis",
    xaxis: axis({
      range, tickvals, ticktext: tickvals.map(clock), anchor: "y9", showgrid: false, zeroline: false,
      unifiedhovertitle: { text: "%{x:,.0f} s" }, spikecolor: colours.faint, spikethickness: 1, spikedash: "solid",
    }),
    yaxis9: { visible: false, fixedrange: true, range: [0, 1] },
  };
  const height = node.clientHeight - MARGIN.b;
  const stripPx = (height - MARKS_PX) / strips.length;
  const traces = strips.flatMap(({ lines }, index) => {
    layout[`yaxis${index + 10}`] = axis({
      domain: [1 - ((index + 1) * stripPx) / height, 1 - (index * stripPx + LEGEND_PX) / height],
      range: fromZero(lines.flatMap(({ y }) => y)),
      nticks: 5,
    });
    return lines.map((line) => lineTrace(line, `y${index + 10}`));
  });
  draw(node, [...markTraces(marks, range, width), ...traces], { ...layout, plot_bgcolor: "rgba(0,0,0,0)" });

  const makeLegend = () => element("div", "legend", element("h3"), element("ul", "legend"));
  syncChildren($("strip-legends"), strips, makeLegend, (legend, { title, lines }, index) => {
    legend.style.top = `${index * stripPx + 9}px`;
    setText(legend.firstChild, title);
    showLegend(legend.lastChild, lines.length > 1 ? lines : []);
  });
}
