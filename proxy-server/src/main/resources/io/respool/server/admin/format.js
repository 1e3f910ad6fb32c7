// Numbers as people read them. Each function gives a dash for a value that is not known.

const grouped = new Intl.NumberFormat('en', {maximumFractionDigits: 0});
const threeDigits = new Intl.NumberFormat('en', {maximumSignificantDigits: 3});
const oneDecimal = new Intl.NumberFormat('en', {maximumFractionDigits: 1});
const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});

const known = format => value => Number.isFinite(value) ? format(value) : '–';

const inUnits = units => known(value => {
  const [size, unit] = units.findLast(([least]) => value >= least) ?? units[0];
  return `${threeDigits.format(value / size)} ${unit}`;
});

export const sum = numbers => numbers.reduce((a, b) => a + b, 0);
export const count = known(grouped.format);
export const short = known(compact.format);
export const rate = known(value => (value < 10 ? oneDecimal : grouped).format(value));
export const percent = known(share => `${oneDecimal.format(100 * share)}%`);
export const trend = known(value => Math.abs(value) < 0.05 ? 'steady' : `${value > 0 ? '↑' : '↓'} ${rate(Math.abs(value))}/s`);
export const micros = inUnits([[1, 'µs'], [1e3, 'ms'], [1e6, 's'], [60e6, 'min'], [3600e6, 'h']]);
export const bytes = inUnits([[1, 'B'], [2 ** 10, 'KB'], [2 ** 20, 'MB'], [2 ** 30, 'GB']]);
export const clock = millis => new Date(millis).toLocaleTimeString('en-GB');
export const label = name => name[0].toUpperCase() + name.slice(1).replaceAll('_', ' ');
export const plural = (n, word) => `${count(n)} ${word}${n === 1 ? '' : 's'}`;

export const seconds = known(total => {
  const [days, hours, minutes] = [total / 86400, total / 3600 % 24, total / 60 % 60].map(Math.floor);
  if (days) return `${days} d ${hours} h`;
  if (hours) return `${hours} h ${minutes} min`;
  return minutes ? `${minutes} min` : `${total} s`;
});

/**
 * A quantile of the samples that the histograms gained, each given as [now, before]; null if there are none. It is the
 * middle of its bucket, since the samples may lie anywhere in that.
 */
export function quantile(q, pairs) {
  const bounds = pairs[0]?.[0].bounds ?? [];
  const counts = [...bounds, Infinity].map((_, i) => sum(pairs.map(([now, before]) => now.counts[i] - (before?.counts[i] ?? 0))));
  let rank = q * sum(counts);
  if (rank <= 0) return null;
  const bucket = counts.findIndex(n => (rank -= n) <= 0);
  return ((bounds[bucket - 1] ?? 0) + (bounds[bucket] ?? bounds.at(-1))) / 2;
}
