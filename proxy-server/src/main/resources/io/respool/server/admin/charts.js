// The live charts, drawn by uPlot over the last five minutes. The tab's session storage keeps them across a reload.
import * as format from './format.js';

const MIN_WINDOW_SECONDS = 30;
const MAX_WINDOW_SECONDS = 300;
const GAP_SECONDS = 5;
const HEIGHT = 170;

// Read at each draw, so that the charts follow a change between light and dark.
const colour = (name, alpha = '') => () =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim() + alpha;

const lonePoints = values => values.flatMap((at, i) => at && values[i - 1] == null && values[i + 1] == null ? [i] : []);

/** Returns a function that adds one value per series, or leaves a gap when given none. */
export function chart(id, {series, tick, value, least, log = false, empty}) {
  const box = document.getElementById(id);
  const storageKey = id + location.search;
  const data = JSON.parse(sessionStorage.getItem(storageKey)) ?? [[], ...series.map(() => [])];
  const axis = {stroke: colour('quiet'), font: `11px ${getComputedStyle(box).fontFamily}`, ticks: {show: false}};
  const plot = new uPlot({
    width: box.clientWidth,
    height: HEIGHT,
    padding: [10, 30, 0, 0],
    cursor: {y: false, drag: {x: false, y: false}, sync: {key: 'time'}},
    legend: {markers: {width: 0, fill: (u, i) => `var(--${series[i - 1].tone})`}},
    scales: {
      x: {range: () => [Math.min(data[0][0], data[0].at(-1) - MIN_WINDOW_SECONDS), data[0].at(-1)]},
      // Arcsinh is a log scale that can show zero.
      y: {distr: log ? 4 : 1, range: (u, min, max) => [0, Math.max(least, (max ?? 0) * (log ? 2 : 1.15))]},
    },
    axes: [
      {
        ...axis,
        size: 30,
        gap: 10,
        grid: {show: false},
        splits: (u, i, min, max) => [min, (min + max) / 2, max],
        values: (u, ticks) => ticks.map(t => format.clock(t * 1000)),
      },
      {
        ...axis,
        size: 52,
        space: 34,
        grid: {stroke: colour('line'), width: 1},
        ...(log && {splits: (u, i, min, max) => [0, 10, 100, 1e3, 1e4, 1e5].filter(at => at <= max), filter: (u, all) => all}),
        values: (u, ticks) => ticks.map(tick),
      },
    ],
    series: [{}, ...series.map(({label, tone, fill}) => ({
      label,
      // A line of zeros, such as that of errors, would only hide the one beneath it.
      stroke: (u, i) => fill || data[i].some(Boolean) ? colour(tone)() : 'transparent',
      fill: fill ? colour(tone, '1f') : undefined,
      width: 1.75,
      // A value between two gaps has no line to show it.
      points: {show: false, size: 4, width: 0, fill: colour(tone), filter: (u, i) => lonePoints(data[i])},
      value: (u, hovered, i, at) => value(at == null ? data[i].at(-1) : hovered),
    }))],
  }, data, box);
  new ResizeObserver(() => plot.setSize({width: box.clientWidth, height: HEIGHT})).observe(box);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => plot.redraw());

  const add = (time, values) => data.forEach((column, i) => column.push(i === 0 ? time : values[i - 1] ?? null));
  return (...values) => {
    const now = Date.now() / 1000;
    if (now - data[0].at(-1) > GAP_SECONDS) add(now - 1, []);
    add(now, values);
    while (data[0][0] < now - MAX_WINDOW_SECONDS) data.forEach(column => column.shift());
    sessionStorage.setItem(storageKey, JSON.stringify(data));
    plot.setData(data);
    plot.setLegend({idx: plot.cursor.idx ?? null});
    if (empty && !data.slice(1).flat().some(Boolean)) box.dataset.empty = empty;
    else delete box.dataset.empty;
  };
}
