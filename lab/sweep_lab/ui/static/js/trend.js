// A smooth line through scattered dots, and a way to draw fewer of them.

// Positions are compared by their square roots, since curves bend most at their low end.
const BINS = 60;
const BANDWIDTH = 0.11;
const LONGEST_GAP = 0.25;
const FEWEST_BINS = 5;
const MOST_DOTS = 250;

const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);

/** Local linear regression, at each place that has dots. A null point breaks the line at a gap. */
export function trend(dots) {
  const right = dots.reduce((most, { x }) => Math.max(most, x), 0);
  const place = (x) => Math.sqrt(x / right);
  const bins = [...Map.groupBy(dots, ({ x }) => Math.floor(BINS * place(x))).values()]
    .map((its) => ({ count: its.length, x: sum(its, ({ x }) => x) / its.length, y: sum(its, ({ y }) => y) / its.length }))
    .map((bin) => ({ ...bin, u: place(bin.x) }))
    .sort((a, b) => a.x - b.x);
  if (bins.length < FEWEST_BINS) return [];
  return bins.flatMap((here, index) => {
    const near = bins.map((bin) => ({ d: bin.u - here.u, y: bin.y, w: bin.count * Math.exp(-(((bin.u - here.u) / BANDWIDTH) ** 2)) }));
    const [w, wd, wdd] = [0, 1, 2].map((power) => sum(near, (each) => each.w * each.d ** power));
    const [wy, wdy] = [0, 1].map((power) => sum(near, (each) => each.w * each.d ** power * each.y));
    const spread = w * wdd - wd * wd;
    const point = { x: here.x, y: spread > 1e-9 ? (wdd * wy - wd * wdy) / spread : wy / w };
    return here.u - bins[index - 1]?.u > LONGEST_GAP ? [{ x: null, y: null }, point] : [point];
  });
}

/** At most `MOST_DOTS` of them: where they crowd, one stands for its neighbours. */
export function spreadOut(dots, xRange, yRange) {
  for (let cells = 100, kept = dots; ; cells /= 1.5) {
    if (kept.length <= MOST_DOTS) return kept;
    const cell = (value, [low, high]) => Math.round((cells * (value - low)) / (high - low));
    kept = [...new Map(dots.map((dot) => [1000 * cell(dot.x, xRange) + cell(dot.y, yRange), dot])).values()];
  }
}
