// Polls /stats and /views, and draws the page. Rates and quantiles are the difference between two polls.
import {chart} from './charts.js';
import * as format from './format.js';
import {ROWS, element, showClosed, showCommands, showNodes, showViews} from './tables.js';

const POLL_MILLIS = 1000;
const MAX_SLOTS = 32;
const STATES = [
  {key: 'active', label: 'active', tone: 'blue'},
  {key: 'transaction', label: 'in a transaction', tone: 'pink'},
  {key: 'blocked', label: 'blocked', tone: 'amber'},
  {key: 'subscribed', label: 'subscribed', tone: 'violet'},
  {key: 'monitor', label: 'monitoring', tone: 'teal'},
  {key: 'idle', label: 'idle', tone: 'grey'},
];
const KINDS = [
  {key: 'data', label: 'data', tone: 'teal'},
  {key: 'control', label: 'control', tone: 'amber'},
  {key: 'pubsub', label: 'pub/sub', tone: 'violet'},
  {key: 'spare', label: 'spare', tone: 'pink'},
];

const charts = {
  pool: chart('chart-pool', {
    series: [{label: 'Clients', tone: 'blue', fill: true}, {label: 'Connections', tone: 'teal', fill: true}],
    tick: format.short, value: format.count, least: 20, log: true,
  }),
  rate: chart('chart-rate', {
    series: [{label: 'Commands', tone: 'blue', fill: true}, {label: 'Errors', tone: 'red'}],
    tick: format.short, value: format.rate, least: 10, empty: 'No traffic',
  }),
  latency: chart('chart-latency', {
    series: [{label: 'p50', tone: 'blue', fill: true}, {label: 'p99', tone: 'violet'}],
    tick: format.micros, value: format.micros, least: 500, empty: 'No replies to time',
  }),
};

const byId = id => document.getElementById(id);
const sum = numbers => numbers.reduce((a, b) => a + b, 0);

function tile(id, value, note, tone = '') {
  Object.assign(byId(id), {textContent: value, className: tone});
  byId(`${id}-note`).textContent = note;
}

function showStatus(label, tone, notice = '') {
  Object.assign(byId('status'), {textContent: label, className: `pill ${tone}`});
  if (byId('notice').textContent !== notice) byId('notice').textContent = notice;
  Object.assign(byId('notice'), {className: tone, hidden: !notice});
  document.title = notice ? `${label} · respool` : 'respool';
}

function status({state, ready, upstream}) {
  const down = upstream.nodes.filter(node => !node.up);
  const problems = down.slice(0, 3).map(node => `${node.address} is down: ${node.problem}.`).join(' ');
  const waiting = `Waiting: ${format.plural(upstream.waiting, 'command')}.`;
  if (state === 'paused') return ['Paused', 'amber', `New requests are held until POST /resume. ${waiting} ${problems}`];
  if (state !== 'serving') return ['Draining', 'amber', 'respool is finishing the requests in flight, and will then stop.'];
  if (!ready) return ['Redis is down', 'red', `${problems || 'Redis does not answer.'} respool keeps trying. ${waiting}`];
  return down.length ? ['Degraded', 'amber', problems] : ['Serving', 'green'];
}

function showParts(barId, legendId, parts, asSlots) {
  const present = parts.filter(part => part.n > 0);
  const pieces = asSlots ? present.flatMap(part => Array(part.n).fill({...part, n: 1})) : present;
  byId(barId).replaceChildren(...(pieces.length ? pieces : [{tone: 'free', n: 1}]).map(({tone, n}) => {
    const piece = element('i', tone);
    piece.style.flex = n;
    return piece;
  }));
  byId(legendId).replaceChildren(...present.map(({tone, n, label}) =>
    element('li', tone, element('b', '', format.count(n)), ` ${label}`)));
}

function showPool({clients, upstream, ready}) {
  const nodes = Math.max(1, upstream.nodes.length);
  const allowed = upstream.budget * nodes;
  byId('clients').textContent = format.count(clients.connected);
  byId('clients-limit').textContent = `of at most ${format.count(clients.limit)}`;
  byId('connections').textContent = format.count(upstream.connections);
  byId('budget').textContent = nodes === 1
    ? `of a budget of ${upstream.budget} · peak ${upstream.peak}`
    : `to ${nodes} nodes, each with a budget of ${upstream.budget}`;
  showParts('client-bar', 'client-states', STATES.map(state => ({...state, n: clients.byState[state.key]})), false);
  showParts('slots', 'kinds', [
    ...KINDS.map(kind => ({...kind, n: sum(upstream.nodes.map(node => node.connections[kind.key]))})),
    {label: 'unused', tone: 'free', n: allowed - upstream.connections},
  ], allowed <= MAX_SLOTS);

  const [tone, caption] = !ready ? ['red', 'Not ready']
    : clients.connected === 0 ? ['grey', 'Waiting for clients']
    : ['blue', `${format.rate(clients.connected / upstream.connections)} clients per connection`];
  document.querySelector('.funnel').className = `funnel ${tone}`;
  byId('ratio').textContent = caption;
}

/** With no earlier poll, every difference is unknown and shows as a dash. */
function showTraffic(now, before) {
  const gained = read => before ? read(now) - read(before) : NaN;
  const perSecond = read => gained(read) / gained(stats => stats.polledAt / 1000);
  const commands = Object.entries(now.commands.byName).map(([name, {calls, errors, latencyMicros}]) => {
    const latency = [latencyMicros, before ? before.commands.byName[name]?.latencyMicros : latencyMicros];
    const rate = perSecond(stats => stats.commands.byName[name]?.calls ?? 0);
    return {name, calls, errors, rate, latency, p99: format.quantile(0.99, [latency])};
  });
  const [p50, p99] = [0.5, 0.99].map(q => format.quantile(q, commands.map(command => command.latency)));
  const rate = perSecond(stats => stats.commands.total);
  const errors = perSecond(stats => stats.commands.errors);
  const batch = gained(stats => stats.upstream.batchCommands.sum) / gained(stats => sum(stats.upstream.batchCommands.counts));
  const {waiting, inFlight} = now.upstream;

  tile('rate', format.rate(rate), `${format.short(now.commands.total)} in all`);
  tile('p99', format.micros(p99), p50 === null ? 'no replies just now' : `p50 ${format.micros(p50)}`);
  tile('errors', format.rate(errors), `${format.short(now.commands.errors)} in all`, errors > 0 ? 'red' : '');
  tile('waiting', format.count(waiting), `${format.count(inFlight)} in flight`, waiting > 0 && !now.ready ? 'red' : '');
  tile('batch', format.rate(batch), `${format.short(now.commands.coalesced)} reads coalesced`);
  tile('buffers', format.bytes(now.bufferBytes), `of ${format.bytes(now.bufferLimitBytes)}`,
    now.bufferBytes > 0.8 * now.bufferLimitBytes ? 'amber' : '');
  showCommands(commands);
  charts.pool(now.clients.connected, now.upstream.connections);
  charts.rate(...(before ? [rate, errors] : []));
  charts.latency(p50, p99);
}

function show(now, before) {
  const {upstream} = now;
  showStatus(...status(now));
  byId('url').textContent = upstream.url;
  byId('about').textContent = `up ${format.seconds(now.uptimeSeconds)} · ${format.plural(now.workers, 'worker')} · ${now.transport}`;
  byId('nodes-note').textContent = format.plural(upstream.reconnects, 'reconnect');
  showPool(now);
  showTraffic(now, before);
  showNodes(upstream, KINDS);
  showClosed(now.clients.closed);
}

async function load(path) {
  // Built from its parts, as fetch refuses the password that the page's own address may hold.
  const response = await fetch(new URL(path, location.origin + location.pathname), {signal: AbortSignal.timeout(5000)});
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

let last = null;
let lastSeen = null;

async function poll() {
  let now, views;
  try {
    now = {...await load('stats'), polledAt: performance.now()};
    // Listing the clients costs the proxy some work, which a hidden tab can spare it.
    views = document.hidden ? null : await load(`views?rows=${ROWS}`);
    lastSeen = Date.now();
  } catch (error) {
    now = null;
    const why = error.name === 'Error' ? `respool says: ${error.message}` : 'respool does not answer.';
    showStatus('No contact', 'red', lastSeen ? `${why} The figures below are from ${format.clock(lastSeen)}.` : why);
    Object.values(charts).forEach(add => add());
  }
  setTimeout(poll, POLL_MILLIS);
  document.querySelector('main').classList.toggle('stale', !now);
  const restarted = now && last && (now.uptimeSeconds < last.uptimeSeconds || now.commands.total < last.commands.total);
  if (now) show(now, restarted ? null : last);
  if (views) showViews(views);
  last = now;
}

poll();
