// The large chart in an experiment or a search for capacity: the curves of the trials so far.

import { drawPlot, fromZero, metricTitle, plain, showLegend } from "./chart.js";
import { $, setOptions, setText } from "./dom.js";
import { counted, number } from "./format.js";
import { colours } from "./theme.js";

const COLOURS = ["accent", "warm", "good", "mark", "bad", "muted"];
// Two trials give so wide an interval that showing it whole would flatten the curve.
const WIDEST_MARGIN_SHOWN = 0.3;

export const hasCurves = ({ trials }) => trials?.charts.length > 0;

function trace({ name, points, colour }, isOrdered) {
  return {
    name: plain(name),
    x: points.map(({ x }) => (isOrdered ? x : plain(x))),
    y: points.map(({ mean }) => mean),
    error_y: { array: points.map(({ margin }) => margin), color: colours.ink, thickness: 1, width: 3 },
    hovertext: points.map(({ level, mean, trials }) => `${plain(level)}: ${number(mean)}, ${counted(trials, "trial")}`),
    hoverinfo: "text+name",
    marker: { color: colours[colour], size: 8 },
    ...(isOrdered ? { mode: "lines+markers", line: { width: 2.5 } } : { type: "bar" }),
  };
}

function xAxis(points, isOrdered, isWide) {
  if (!isOrdered) return { type: "category" };
  if (!isWide || points.some(({ x }) => x <= 0)) return { rangemode: "tozero" };
  const levels = new Map(points.map(({ x, level }) => [x, plain(level)]));
  return { type: "log", tickvals: [...levels.keys()], ticktext: [...levels.values()] };
}

export function showCurves({ trials: { charts, metric }, chart: wanted = 0 }) {
  const chart = charts[wanted] ?? charts[0];
  const lines = Object.entries(chart.lines)
    .map(([name, points], index) => ({ name, points, colour: COLOURS[index % COLOURS.length] }))
    .filter(({ points }) => points.length);
  const points = lines.flatMap((line) => line.points);
  const isOrdered = points.every(({ x }) => typeof x === "number");
  const tops = points.map(({ mean, margin }) => mean + Math.min(margin ?? 0, WIDEST_MARGIN_SHOWN * mean));

  setText($("plot-title"), chart.title);
  setOptions($("axis"), charts.length > 1 ? charts.map((each, index) => [index, each.axis]) : [], String(charts.indexOf(chart)));
  showLegend($("plot-legend"), lines.filter(({ name }) => name));
  drawPlot(
    $("plot"),
    lines.map((line) => trace(line, isOrdered)),
    [chart.axis, xAxis(points, isOrdered, chart.is_logarithmic)],
    [metricTitle(metric), { range: fromZero(tops) }],
    { bargap: 0.5 },
  );
}
