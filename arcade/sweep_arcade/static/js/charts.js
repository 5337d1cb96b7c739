// Small SVG charts of a report.

import { el, svg } from "./dom.js";
import { clock, percent } from "./words.js";

const WIDTH = 440,
  HEIGHT = 220,
  LEFT = 42,
  RIGHT = 20,
  TOP = 12,
  BOTTOM = 26;
const TIME_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];

// Five digits would not fit beside the axis.
const brief = new Intl.NumberFormat("en", { notation: "compact" }).format;

function axis(low, high, write = brief, step = roundStep((high - low) / 6)) {
  const first = Math.ceil(low / step),
    last = Math.floor(high / step + 1e-9);
  return {
    low,
    high,
    write,
    ticks: Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step),
  };
}

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
  return power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
}

function timeAxis(durationMs) {
  const end = Math.max(durationMs, 1000),
    rough = end / 6000;
  return axis(
    0,
    end,
    clock,
    1000 * (TIME_STEPS_S.find((step) => step >= rough) ?? roundStep(rough)),
  );
}

const shareAxis = (high = 1) => axis(0, high, percent, high / 4);

/** `marks(x, y)` draws with the two scales. `legend` is [class, label] pairs. */
function chart(title, caption, across, up, legend, marks) {
  const scale =
    ({ low, high }, from, to) =>
    (value) =>
      from + ((value - low) / (high - low)) * (to - from);
  const x = scale(across, LEFT, WIDTH - RIGHT),
    y = scale(up, HEIGHT - BOTTOM, TOP);
  return el(
    "figure",
    { class: "panel chart" },
    el("h2", null, title),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title}. ${caption}` },
      up.ticks.map((tick) => [
        svg("path", { class: "rule", d: `M${LEFT} ${y(tick)}H${WIDTH - RIGHT}` }),
        svg("text", { x: LEFT - 7, y: y(tick) + 4, "text-anchor": "end" }, up.write(tick)),
      ]),
      across.ticks.map((tick) =>
        svg("text", { x: x(tick), y: HEIGHT - 7, "text-anchor": "middle" }, across.write(tick)),
      ),
      marks(x, y),
    ),
    el(
      "div",
      { class: "legend" },
      legend.map(([side, label]) => el("span", { class: side }, label)),
    ),
    el("figcaption", { class: "note" }, caption),
  );
}

const staircase = (points, value, endMs, x, y) =>
  `M${x(0)} ${y(0)}${points.map((point) => `H${x(point.at_ms)}V${y(value(point))}`).join("")}H${x(endMs)}`;

export function progressChart({ timeline, result, rows, cols, mines }, sides) {
  const caption = "Safe cells open, over time.";
  return chart(
    "Progress",
    caption,
    timeAxis(result.duration_ms),
    axis(0, rows * cols - mines),
    sides,
    (x, y) =>
      sides.map(([side]) =>
        svg("path", {
          class: `line ${side}`,
          d: staircase(timeline, (point) => point[side], result.duration_ms, x, y),
        }),
      ),
  );
}

export function leadChart({ timeline, result, lead }, sides) {
  const reach = Math.max(lead.peak_player, lead.peak_opponent, 2);
  const caption = `Your safe cells less your opponent's. Ahead for ${clock(lead.ahead_ms)}, behind for ${clock(lead.behind_ms)}; lead changes: ${lead.changes}.`;
  return chart("Lead", caption, timeAxis(result.duration_ms), axis(-reach, reach), sides, (x, y) =>
    [
      ["player", Math.max],
      ["opponent", Math.min],
    ].map(([side, part]) =>
      svg("path", {
        class: `area ${side}`,
        d: `${staircase(timeline, (point) => part(point.lead, 0), result.duration_ms, x, y)}V${y(0)}Z`,
      }),
    ),
  );
}

export function riskChart({ steps, result }, sides) {
  const reveals = steps.filter((step) => step.rating.risk != null);
  const guesses = reveals.filter((step) => step.rating.risk > 0);
  const top = [0.2, 0.4, 0.6, 1].find((limit) =>
    guesses.every((step) => step.rating.risk <= limit),
  );
  const caption =
    "Each reveal's chance of being a mine. Regret is the part that a safer cell would have spared.";
  const shown = reveals.length > 2000 ? guesses : reveals;
  return chart(
    "Risk and regret",
    caption,
    timeAxis(result.duration_ms),
    shareAxis(top),
    [...sides, ["regret", "Regret"]],
    (x, y) =>
      shown.map(({ at_ms, side, exploded, rating: { risk, regret } }) => [
        risk > 0 && svg("path", { class: `stem ${side}`, d: `M${x(at_ms)} ${y(0)}V${y(risk)}` }),
        regret > 0 &&
          svg("path", { class: "line regret", d: `M${x(at_ms)} ${y(risk - regret)}V${y(risk)}` }),
        svg(
          "circle",
          {
            class: `dot ${side} ${exploded ? "fatal" : ""}`,
            cx: x(at_ms),
            cy: y(risk),
            r: risk > 0 ? 5 : 2.5,
          },
          svg("title", null, `${percent(risk, 1)} risk, ${percent(regret, 1)} regret`),
        ),
      ]),
  );
}

export function calibrationChart(report, sides) {
  const caption =
    "The solver's forecast that an unproven cell is safe (across) against how often it was (up). One game is a small sample.";
  return chart("Calibration", caption, shareAxis(), shareAxis(), sides, (x, y) => [
    svg("path", { class: "ideal", d: `M${x(0)} ${y(0)}L${x(1)} ${y(1)}` }),
    sides.map(([side]) => {
      const { bins, count } = report[side].calibration.all;
      return bins
        .filter((bin) => bin.count)
        .map((bin) =>
          svg(
            "circle",
            {
              class: `dot ${side}`,
              cx: x(bin.forecast),
              cy: y(bin.observed),
              r: 3 + 8 * Math.sqrt(bin.count / count),
            },
            svg(
              "title",
              null,
              `${bin.count} forecasts of about ${percent(bin.forecast)}: ${percent(bin.observed)} were safe`,
            ),
          ),
        );
    }),
  ]);
}

/** `heights(side)` gives a bar for each of `labels`. */
export function barChart(title, caption, labels, sides, heights) {
  const across = {
    low: -0.5,
    high: labels.length - 0.5,
    ticks: [...labels.keys()],
    write: (index) => labels[index],
  };
  const up = axis(0, Math.max(4, ...sides.flatMap(([side]) => heights(side))));
  return chart(title, caption, across, up, sides, (x, y) => {
    const width = Math.min((0.75 * (x(1) - x(0))) / sides.length, 36);
    return sides.map(([side], slot) =>
      heights(side).map((height, index) =>
        svg(
          "rect",
          {
            class: `bar ${side}`,
            x: x(index) + (slot - sides.length / 2) * width,
            y: y(height),
            width: width - 2,
            height: y(0) - y(height),
            rx: 2,
          },
          svg("title", null, height),
        ),
      ),
    );
  });
}
