// Turns Prometheus's replies into the data frames that Grafana's Prometheus data source gives a
// panel. The data source is part Go and part browser code, so this is our imitation of it.

const STEP_MS = 1000;

/** The frames of a panel's queries. Each reply is the `data` of Prometheus's answer to one. */
export function dataFrames(targets, replies) {
  const tables = targets.filter((target) => target.format === "table").length;
  return targets.flatMap((target, index) => {
    const series = replies[index].result.map(parseSeries);
    if (series.length === 0) return [frame(target, [])];
    switch (target.format ?? "time_series") {
      case "time_series":
        return series.map((each) => seriesFrame(target, each));
      case "table":
        return [tableFrame(target, series, tables > 1 ? `Value #${target.refId}` : "Value")];
      case "heatmap":
        return [heatmapFrame(target, series)];
      default:
        throw new Error(`no imitation of the format ${target.format}`);
    }
  });
}

/** A frame for one series. Its legend is the display name of the values, not their name. */
function seriesFrame(target, { labels, times, values }) {
  const legend = target.legendFormat.replace(/{{\s*(\w+)\s*}}/g, (_, name) => labels[name] ?? "");
  const config = { displayNameFromDS: legend };
  const numbers = field(labels.__name__ ?? "Value", "number", values, config);
  return frame(target, [timeField(times), { ...numbers, labels }], "timeseries-multi");
}

/** A frame with a row for each sample and a column for each label. It ignores the legend. */
function tableFrame(target, series, valueName) {
  const names = new Set(series.flatMap(({ labels }) => Object.keys(labels).sort()));
  const column = (name) =>
    series.flatMap(({ labels, times }) => times.map(() => labels[name] ?? ""));
  return frame(target, [
    timeField(series.flatMap(({ times }) => times)),
    ...[...names].map((name) => field(name, "string", column(name))),
    field(valueName, "number", series.flatMap(({ values }) => values)),
  ]);
}

/** A frame with a column for each bucket, in order, less the counts of the bucket below. */
function heatmapFrame(target, series) {
  const buckets = series.sort((a, b) => parseNumber(a.labels.le) - parseNumber(b.labels.le));
  const columns = buckets.map(({ labels, values }, index) => {
    const own = values.map((count, row) => count - (buckets[index - 1]?.values[row] ?? 0));
    return { ...field(labels.le, "number", own, { displayNameFromDS: labels.le }), labels };
  });
  return frame(target, [timeField(buckets[0].times), ...columns], "heatmap-rows");
}

function parseSeries({ metric, value, values = [value] }) {
  return {
    labels: metric,
    times: values.map(([seconds]) => Math.round(seconds * 1000)),
    values: values.map(([, text]) => parseNumber(text)),
  };
}

function parseNumber(text) {
  return Number(text.replace("Inf", "Infinity"));
}

function frame({ refId }, fields, type) {
  return { refId, fields, length: fields[0]?.values.length ?? 0, meta: { type } };
}

function field(name, type, values, config = {}) {
  return { name, type, values, config };
}

function timeField(times) {
  return field("Time", "time", times, { interval: STEP_MS });
}
