// What the charts share: Plotly's settings, the look of an axis, and legends.

import { element, setText, syncChildren } from "./dom.js";
import { colours } from "./theme.js";

const CONFIG = { displayModeBar: false, doubleClick: false };

export function draw(node, traces, layout) {
  const font = { family: "system-ui, sans-serif", size: 11, color: colours.muted };
  Plotly.react(node, traces, {
    width: node.clientWidth,
    height: node.clientHeight,
    font,
    paper_bgcolor: colours.card,
    plot_bgcolor: colours.card,
    showlegend: false,
    dragmode: false,
    hoverlabel: { bgcolor: colours.raised, bordercolor: colours.faint, font: { ...font, color: colours.ink } },
    ...layout,
  }, CONFIG);
}

export const axis = (options) => ({
  type: "linear",
  fixedrange: true,
  gridcolor: colours.rule,
  zerolinecolor: colours.faint,
  separatethousands: true,
  exponentformat: "none",
  ticklabelstandoff: 6,
  ...options,
});

/** A range that holds zero and these values, with a little room. */
export function fromZero(values) {
  let [low, high] = [0, 0];
  for (const value of values) [low, high] = [Math.min(low, value ?? 0), Math.max(high, value ?? 0)];
  return [1.08 * low, 1.08 * high || 1];
}

/** Plotly reads a few HTML tags in its texts, and users' words are not markup. */
export const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Draw the large chart, which has a title for each axis. */
export function drawPlot(node, traces, [xTitle, x], [yTitle, y], layout) {
  const titled = (text, options) => axis({ ...options, title: { text: plain(text), standoff: 8 } });
  const margin = { l: 68, r: 14, t: 8, b: 46 };
  draw(node, traces, { margin, hovermode: "closest", xaxis: titled(xTitle, x), yaxis: titled(yTitle, y), ...layout });
}

/** A metric's unit, with its name where the unit alone would not say what it is. */
export const metricTitle = ({ name, unit }) => (unit === "ms" ? `${name}, ms` : unit);

/** List `keys`, each with a `name`, a `colour`, and a `look` of "dash" or "dots" unless it is a line. */
export function showLegend(list, keys) {
  syncChildren(list, keys, () => element("li"), (item, { name, colour, look = "" }) => {
    item.className = `key ${look}`;
    item.style.setProperty("--tint", `var(--${colour})`);
    setText(item, name);
  });
}
