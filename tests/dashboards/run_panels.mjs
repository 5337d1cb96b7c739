// Runs panels' transformations and field matchers with Grafana's own @grafana/data.
// Reads [{panel, replies}] as JSON on standard input, and prints a report for each; see runPanel.
// It judges nothing: grafana_data.py does.

import { createRequire } from "node:module";
import { json } from "node:stream/consumers";

import { dataFrames } from "./data_frames.mjs";

// Only a bundler can load the library's ES modules, so we load its CommonJS build. That needs a
// `window`, but one of its dependencies wants a whole browser if it sees one, so it goes first.
const require = createRequire(import.meta.url);
require("react-use");
globalThis.window = new EventTarget();
const grafana = require("@grafana/data");

// Grafana's app fills this registry when it starts. One transformation is exported twice.
grafana.standardTransformersRegistry.setInit(() =>
  [...new Set(Object.values(grafana.standardTransformers))].map((transformation) => ({
    id: transformation.id,
    name: transformation.name,
    transformation,
  })),
);

/**
 * What becomes of a panel's data:
 * - transformations: for each, whether Grafana knows it and how many rows it leaves
 * - lookups: for each matcher or field name in the panel, how many fields it finds
 * - frames: what the panel is left to draw, as display names and values
 * - series: the [x, y] pairs of each series of an XY chart
 */
async function runPanel({ panel, replies }) {
  const report = { transformations: [], lookups: [] };
  let frames = dataFrames(panel.targets, replies);

  function lookUp(place, matcher, among = frames) {
    const found = matchingFields(matcher, among, frames);
    report.lookups.push({ place, wanted: matcher?.options ?? null, found: found.length });
    return found;
  }

  for (const step of panel.transformations ?? []) {
    for (const name of namedFields(step.options)) lookUp(step.id, byName(name));
    const known = grafana.standardTransformersRegistry.getIfExists(step.id) !== undefined;
    if (known) frames = await transform(step, frames);
    const rows = Math.max(0, ...frames.map((frame) => frame.length));
    report.transformations.push({ id: step.id, known, rows });
  }
  for (const { matcher } of panel.fieldConfig.overrides) lookUp("override", matcher);
  for (const { displayName } of panel.options.sortBy ?? []) lookUp("sortBy", byName(displayName));

  report.series = (panel.options.series ?? []).map((series) => {
    const numbers = numbersOfFrame(series.frame?.matcher, frames);
    const [[x], [y]] = ["x", "y"].map((axis) => lookUp(axis, series[axis]?.matcher, numbers));
    for (const extra of ["color", "size"]) {
      if (series[extra]) lookUp(extra, series[extra].matcher, numbers);
    }
    return x && y && x !== y ? x.values.map((value, row) => [value, y.values[row]]) : [];
  });
  report.frames = frames.map((frame) =>
    frame.fields.map((field) => [grafana.getFieldDisplayName(field, frame, frames), field.values]),
  );
  return report;
}

function transform(step, frames) {
  return new Promise((next, error) =>
    grafana.transformDataFrame([step], frames).subscribe({ next, error }),
  );
}

/** The fields that the options of a join or of `organize` name. */
function namedFields({ byField, excludeByName, indexByName, renameByName }) {
  const names = Object.keys({ ...excludeByName, ...indexByName, ...renameByName });
  return byField ? [byField, ...names] : names;
}

function byName(name) {
  return { id: "byName", options: name };
}

function matchingFields(matcher, among, allFrames) {
  if (!grafana.fieldMatchers.getIfExists(matcher?.id)) return [];
  const matches = grafana.getFieldMatcher(matcher);
  return among.flatMap((frame) => frame.fields.filter((field) => matches(field, frame, allFrames)));
}

/**
 * The frame that an XY series draws from, with only its numeric fields. The chart does not use
 * the library's frame matchers: it takes `byIndex`, which they lack, and nothing else.
 */
function numbersOfFrame(matcher, frames) {
  const frame = matcher?.id === "byIndex" && frames[matcher.options];
  return frame ? [{ ...frame, fields: frame.fields.filter(({ type }) => type === "number") }] : [];
}

const reports = [];
for (const each of await json(process.stdin)) reports.push(await runPanel(each));
console.log(JSON.stringify(reports)); // writes NaN, infinities and gaps as null
