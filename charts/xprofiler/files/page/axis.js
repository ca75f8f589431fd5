// An axis gives `at(value)`, from 0 to 1, and its `ticks` as pairs of a place and a label.

const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });

const extent = (values) => values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

function logAxis(values, { viewWindow }) {
  const [least, most] = extent(values.filter((value) => value > 0));
  const low = Math.floor(Math.log10(viewWindow?.min || least));
  const high = Math.max(Math.ceil(Math.log10(viewWindow?.max || most)), low + 1);
  const at = (value) => (Math.log10(Math.max(value, 10 ** (low - 1))) - low) / (high - low);
  const powers = range(Number.isFinite(high - low) ? high - low + 1 : 0, low).filter((power) => high - low < 8 || power % 2 === 0);
  return { at, ticks: powers.map((power) => [at(10 ** power), COMPACT.format(10 ** power)]) };
}

function numberAxis(values, options = {}, widen = true) {
  if (options.scaleType === "log" || options.logScale) return logAxis(values, options);
  const [least, most] = extent([...values, options.minValue, options.maxValue].filter(Number.isFinite));
  let low = options.viewWindow?.min ?? (Number.isFinite(least) ? least : 0);
  let high = options.viewWindow?.max ?? most;
  if (!(high > low)) high = low + 1;
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => (high - low) / size <= 6);
  if (widen && options.viewWindow?.min == null) low = Math.floor(low / step) * step;
  if (widen && options.viewWindow?.max == null) high = Math.ceil(high / step) * step;
  const at = (value) => (value - low) / (high - low);
  const first = Math.ceil(low / step - 1e-9);
  const format = /#/.test(options.format) ? new NumberFormat({ pattern: options.format }).formatValue : high < 1e6 ? plain : COMPACT.format;
  const ticks = range(Math.floor(high / step + 1e-9) - first + 1, first).map((count) => [at(count * step), format(count * step + 0)]);
  return { at, ticks, valueAt: (share) => low + share * (high - low) };
}

// For rows, by their index. `room` is how many labels fit.
function categoryAxis(labels, room) {
  const at = (row) => (row + 0.5) / labels.length;
  const every = Math.ceil(labels.length / Math.max(room, 1));
  return { at, ticks: labels.map((label, row) => [at(row), label]).filter((_, row) => row % every === 0) };
}
