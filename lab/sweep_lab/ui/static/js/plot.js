// The large chart: each second against the injected latency, or an experiment's curves.

import { axis, draw, fromZero, plain, showLegend } from "./chart.js";
import { $, setOptions, setText } from "./dom.js";
import { counted, number } from "./format.js";
import { colours, translucent } from "./theme.js";

const MARGIN = { l: 68, r: 14, t: 8, b: 46 };
const LINE_COLOURS = ["accent", "warm", "good", "mark", "bad", "muted"];
const MOST_DOTS = 250;
const MOST_EARLIER_LINES = 3;
// The measured line joins the means of stretches of the axis. One with few dots joins the next.
const STRETCHES = 12;
const FEWEST_DOTS = 4;

const titled = (text) => ({ text: plain(text), standoff: 8 });

/** At most about `MOST_DOTS` of them: where they crowd, one stands for its neighbours. */
function spreadOut(dots, xRange, yRange) {
  for (let cells = 100, kept = dots; ; cells /= 1.5) {
    if (kept.length <= MOST_DOTS) return kept;
    const cell = (value, [low, high]) => Math.round((cells * (value - low)) / (high - low));
    kept = [...new Map(dots.map((dot) => [1000 * cell(dot.x, xRange) + cell(dot.y, yRange), dot])).values()];
  }
}

function means(dots, [, right]) {
  const stretches = Map.groupBy(dots, ({ x }) => Math.floor(STRETCHES * Math.sqrt(x / right)));
  const groups = [];
  for (const [, its] of [...stretches].sort(([a], [b]) => a - b)) {
    groups.push(groups.at(-1)?.length < FEWEST_DOTS ? groups.pop().concat(its) : its);
  }
  const mean = (group, key) => group.reduce((sum, dot) => sum + dot[key], 0) / group.length;
  return groups.map((group) => ({ x: mean(group, "x"), y: mean(group, "y") }));
}

const columns = (dots) => ({ x: dots.map(({ x }) => x), y: dots.map(({ y }) => y) });

function showSeconds({ seconds, axes, heading, simulated, controls }) {
  const { key, name, unit } = heading?.metric ?? { name: "Score", unit: "points a second" };
  const [axisTitle, axisUnit] = axes?.all[axes.chosen] ?? ["hits and flags", "ms"];
  const [position, curve] = axes?.now[axes.chosen] ?? [];
  const dots = seconds.flatMap(({ places, row }) => {
    const place = places?.[axes.chosen];
    return place && row[key] !== null ? [{ x: place[0], y: row[key], curve: place[1] }] : [];
  });
  const present = dots.filter((dot) => dot.curve === curve);
  const earlier = dots.filter((dot) => dot.curve !== curve);
  const isSimulated = simulated && simulated.axis === axes.chosen && simulated.curve === curve;
  const predicted = isSimulated ? simulated.points.map(([x, y]) => ({ x, y })) : [];

  const all = columns([...dots, ...predicted]);
  const xRange = fromZero([...all.x, position ?? 100, dots.length < 2 ? controls?.sweep?.high : 0]);
  const yRange = fromZero(all.y);
  const line = means(present, xRange);
  const earlierLines = [...Map.groupBy(earlier, (dot) => dot.curve).values()]
    .map((its) => means(its, xRange))
    .filter((points) => points.length > 2)
    .slice(-MOST_EARLIER_LINES)
    .flatMap((points) => [...points, { x: null, y: null }]);
  const hovertemplate = `%{x:,.4~r} ${axisUnit}: %{y:,.4~r} ${unit}`;
  const markers = (some, marker) => ({ ...columns(spreadOut(some, xRange, yRange)), mode: "markers", marker });
  const layers = [
    [{ name: "simulator", colour: "muted", look: "dash" }, predicted.length > 1, {
      ...columns(predicted), mode: "lines", fill: "tozeroy", fillcolor: translucent("muted", 0.07),
      line: { color: colours.muted, width: 1.5, dash: "dash", shape: "spline", smoothing: 0.6 },
    }],
    [{ name: "under other settings", colour: "faint", look: "dots" }, earlier.length,
      markers(earlier, { size: 5, color: translucent("faint", 0.7) })],
    [{ name: "their mean", isUnlisted: true }, earlierLines.length,
      { ...columns(earlierLines), mode: "lines", line: { color: colours.faint, width: 2 } }],
    [{ name: "each second", colour: "accent", look: "dots" }, present.length,
      markers(present, { size: 7, color: translucent("accent", 0.45) })],
    [{ name: "mean", colour: "accent" }, line.length > 2,
      { ...columns(line), mode: "lines", line: { color: colours.accent, width: 2.5 } }],
  ].filter(([, isShown]) => isShown);
  const latest = markers(present.slice(-1), { size: 13, color: colours.accent, line: { color: colours.card, width: 2.5 } });
  const traces = [...layers, [{ name: "latest" }, true, latest]].map(([{ name }, , trace]) => ({ ...trace, name, hovertemplate }));

  setText($("plot-title"), `${name} against ${unit === "ms" ? "the injected wait" : "latency"}`);
  setOptions($("axis"), Object.entries(axes?.all ?? {}).map(([id, [title]]) => [id, title]), axes?.chosen ?? "");
  showLegend($("plot-legend"), layers.map(([entry]) => entry).filter(({ isUnlisted }) => !isUnlisted));
  draw($("plot"), traces, {
    margin: MARGIN,
    hovermode: "closest",
    xaxis: axis({ range: xRange, title: titled(axisUnit === "ms" ? `mean injected wait of ${axisTitle}, ms` : "latency scale") }),
    yaxis: axis({ range: yRange, title: titled(unit) }),
    annotations: all.x.length ? [] : [notice(seconds.length && !curve ? "This server does not report its latencies." : "Waiting for the first seconds…")],
  });
}

const notice = (text) => ({ text, xref: "paper", yref: "paper", x: 0.5, y: 0.5, showarrow: false, font: { size: 13 } });

function showCurves({ experiment: { charts, metric }, chart: wanted = 0 }) {
  const chart = charts[wanted] ?? charts[0];
  const lines = Object.entries(chart.lines).map(([name, points], index) => (
    { name, points, colour: LINE_COLOURS[index % LINE_COLOURS.length] }));
  const points = lines.flatMap((line) => line.points);
  const isOrdered = points.every(({ x }) => typeof x === "number");
  // A logarithmic axis has no place for zero.
  const isLogarithmic = chart.is_logarithmic && points.every(({ x }) => x > 0);
  const levels = new Map(points.map(({ x, level }) => [x, plain(level)]));
  const traces = lines.map(({ name, points: its, colour }) => ({
    name: plain(name),
    x: its.map(({ x }) => (isOrdered ? x : plain(x))),
    y: its.map(({ mean }) => mean),
    error_y: { array: its.map(({ margin }) => margin ?? 0), color: colours.muted, thickness: 1, width: 3 },
    hovertext: its.map(({ level, mean, trials }) => `${plain(level)}: ${number(mean)}, ${counted(trials, "trial")}`),
    hoverinfo: "text+name",
    ...(isOrdered ? { mode: "lines+markers", line: { width: 2.5 } } : { type: "bar" }),
    marker: { color: colours[colour], size: 8 },
  }));
  const ticks = (isLogarithmic || levels.size < 8) && { tickvals: [...levels.keys()], ticktext: [...levels.values()] };

  setText($("plot-title"), `${metric.name} so far, with 95% intervals`);
  setOptions($("axis"), charts.map((each, index) => [index, each.axis]), String(charts.indexOf(chart)));
  showLegend($("plot-legend"), lines.filter(({ name }) => name));
  draw($("plot"), traces, {
    margin: MARGIN,
    hovermode: "closest",
    bargap: 0.5,
    xaxis: axis({ title: titled(chart.axis), ...(isOrdered ? { type: isLogarithmic ? "log" : "linear", ...ticks } : { type: "category" }) }),
    // Two trials give so wide an interval that it would flatten the curve.
    yaxis: axis({ range: fromZero(points.map(({ mean }) => 1.1 * mean)), title: titled(metric.unit) }),
  });
}

export const hasCurves = (state) => state.experiment?.charts.length > 0;

export const showPlot = (state) => (hasCurves(state) ? showCurves : showSeconds)(state);
