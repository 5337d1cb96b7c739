// The large chart of a run or a load test: each second against the injected latency.

import { drawPlot, fromZero, metricTitle, showLegend } from "./chart.js";
import { $, setOptions, setText } from "./dom.js";
import { colours, translucent } from "./theme.js";
import { spreadOut, trend } from "./trend.js";

const SCORE = { name: "Score", unit: "points a second" };
const MOST_EARLIER_TRENDS = 3;
// Earlier dots stay in view only while they do not squash the present ones by more than this.
const MOST_SQUASHED = 2.5;

const columns = (dots) => ({ x: dots.map(({ x }) => x), y: dots.map(({ y }) => y) });

/** The seconds on the present curve, those on others, and the simulator's points. */
function dotsOf({ seconds, axes, simulated }, key) {
  const curve = axes?.now[axes.chosen]?.[1];
  const dots = seconds.flatMap(({ places, row }) => {
    const place = places?.[axes.chosen];
    return place && row[key] !== null ? [{ x: place[0], y: row[key], curve: place[1] }] : [];
  });
  const isSimulated = simulated && simulated.axis === axes.chosen && simulated.curve === curve;
  return {
    present: dots.filter((dot) => dot.curve === curve),
    earlier: dots.filter((dot) => dot.curve !== curve),
    predicted: isSimulated ? simulated.points.map(([x, y]) => ({ x, y })) : [],
  };
}

function rangeOf(wanted, optional) {
  const most = wanted.length ? MOST_SQUASHED * fromZero(wanted)[1] : Infinity;
  return fromZero([...wanted, ...optional.filter((value) => value <= most)]);
}

/** What is drawn, from the back. A layer with a `colour` is in the legend. */
function layersOf({ present, earlier, predicted }, xRange, yRange) {
  const dots = (some, marker) => ({ dots: spreadOut(some, xRange, yRange), style: { mode: "markers", marker } });
  const line = (some, options, fill) => ({ dots: some, style: { mode: "lines", line: options, ...fill } });
  const earlierTrends = [...Map.groupBy(earlier, ({ curve }) => curve).values()]
    .map(trend)
    .filter((points) => points.length)
    .slice(-MOST_EARLIER_TRENDS)
    .flatMap((points) => [...points, { x: null, y: null }]);
  return [
    { name: "simulator", colour: "muted", look: "dash", ...line(
      predicted,
      { color: colours.muted, width: 1.5, dash: "dash", shape: "spline", smoothing: 0.6 },
      { fill: "tozeroy", fillcolor: translucent("muted", 0.07) },
    ) },
    { name: "under other settings", colour: "faint", look: "dots", ...dots(earlier, { size: 5, color: translucent("faint", 0.7) }) },
    { name: "earlier trend", ...line(earlierTrends, { color: colours.faint, width: 2 }) },
    { name: "each second", colour: "accent", look: "dots", ...dots(present, { size: 7, color: translucent("accent", 0.45) }) },
    { name: "trend", colour: "accent", ...line(trend(present), { color: colours.accent, width: 2.5 }) },
    { name: "last second", ...dots(present.slice(-1), { size: 13, color: colours.accent, line: { color: colours.card, width: 2.5 } }) },
  ].filter((layer) => layer.dots.length);
}

function whyEmpty({ seconds, axes, trials }) {
  if (seconds.length && !axes.now[axes.chosen]) return "This server does not report its latencies.";
  return trials ? "Waiting for the first results…" : "Starting…";
}

export function showSeconds(state) {
  const { axes, controls } = state;
  const metric = state.heading?.metric ?? state.trials?.metric ?? SCORE;
  const [axisTitle, axisUnit] = axes?.all[axes.chosen] ?? ["hits and flags", "ms"];
  const found = dotsOf(state, metric.key);
  const [wanted, optional] = [columns([...found.present, ...found.predicted]), columns(found.earlier)];
  const sweep = controls?.sweep;
  const sweptTo = sweep && (sweep.is_on || !found.predicted.length) ? Math.max(sweep.low, sweep.high) : 0;
  const xRange = rangeOf([...wanted.x, sweptTo, axes?.now[axes.chosen]?.[0] ?? 0], optional.x);
  const yRange = rangeOf(wanted.y, optional.y);
  const layers = layersOf(found, xRange, yRange);
  const hovertemplate = `%{x:,.4~r} ${axisUnit}: %{y:,.4~r} ${metric.unit}`;
  const notice = { text: whyEmpty(state), xref: "paper", yref: "paper", x: 0.5, y: 0.5, showarrow: false, font: { size: 14 } };
  const visible = layers.length > 0;

  setText($("plot-title"), `${metric.name} against ${metric.unit === "ms" ? "the wait" : "latency"}`);
  setOptions($("axis"), Object.entries(axes?.all ?? {}).map(([id, [title]]) => [id, title]), axes?.chosen ?? "");
  showLegend($("plot-legend"), layers.filter(({ colour }) => colour));
  drawPlot(
    $("plot"),
    layers.map(({ name, dots, style }) => ({ name, ...columns(dots), ...style, hovertemplate })),
    [axisUnit === "ms" ? `mean injected wait of ${axisTitle}, ms` : "latency scale", { range: xRange, visible }],
    [metricTitle(metric), { range: yRange, visible }],
    { annotations: visible ? [] : [notice] },
  );
}
