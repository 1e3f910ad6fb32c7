// Polls /stats and /views, and draws the page. Rates and quantiles are the difference between two polls.
import {POOL, Refusal, explain, get, inPool, post} from './api.js';
import {chart} from './charts.js';
import {byId, element} from './dom.js';
import * as format from './format.js';
import {showStatus, status} from './status.js';
import {showClients, showClosed, showCommands, showNodes, showPools, showViews} from './tables.js';

const POLL_MILLIS = 1000;
const ROWS = 40;
const CLIENTS_PER_PAGE = 10;
const OUTCOME_MILLIS = 8000;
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

const {sum} = format;

function tile(id, value, note, tone = '') {
  Object.assign(byId(id), {textContent: value, className: tone});
  byId(`${id}-note`).textContent = note;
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

function showBudget({clients, upstream, ready}, pools) {
  const nodes = upstream.nodes.length;
  const allowed = sum(pools.map(pool => pool.upstream.budget * Math.max(1, pool.upstream.nodes.length)));
  byId('clients').textContent = format.count(clients.connected);
  byId('clients-limit').textContent = `of at most ${format.count(clients.limit)}`;
  byId('connections').textContent = format.count(upstream.connections);
  byId('budget').textContent = pools.length > 1 ? `of ${allowed} in ${pools.length} pools`
    : nodes <= 1 ? `of a budget of ${upstream.budget} · peak ${upstream.peak}`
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
  const {on, problem, bytes, invalidations} = now.cache;
  byId('cache').parentNode.hidden = !on && !problem;
  tile('cache', on ? format.percent(gained(({cache}) => cache.hits) / gained(({cache}) => cache.hits + cache.misses)) : 'Off',
    problem || `${format.bytes(bytes)} · ${format.short(invalidations)} invalidated`, problem ? 'amber' : '');
  showCommands(commands);
  charts.pool(now.clients.connected, now.upstream.connections);
  charts.rate(...(before ? [rate, errors] : []));
  charts.latency(p50, p99);
}

/** The figures that the page is about: those of the pool in its address, or the totals. */
const chosen = stats => stats && (POOL === null ? stats : stats.pools[POOL] && {...stats.pools[POOL], polledAt: stats.polledAt});

function show(all, allBefore) {
  const [now, before] = [chosen(all), chosen(allBefore)];
  const pools = Object.entries(all.pools).map(([name, pool]) => ({
    ...pool,
    name,
    rate: (pool.commands.total - allBefore?.pools[name]?.commands.total) / (all.polledAt - allBefore?.polledAt) * 1000,
  }));
  const shown = pools.filter(pool => POOL === null || pool.name === POOL);
  several = shown.length > 1;
  byId('pools-card').hidden = pools.length === 1 && POOL === null;
  byId('all-pools').hidden = POOL === null;
  showPools(pools, POOL);
  if (!now) {
    showStatus('No such pool', 'red', `respool has no pool named ${POOL}.`);
    return;
  }
  showStatus(...status(now));
  byId('url').textContent = several ? `${pools.length} pools` : now.upstream.url;
  byId('about').textContent = `up ${format.seconds(now.uptimeSeconds)} · ${format.plural(now.workers, 'worker')} · ${now.transport}`;
  byId('pause').hidden = !shown.some(pool => pool.state === 'serving');
  byId('resume').hidden = !shown.some(pool => pool.state === 'paused');
  byId('nodes-note').textContent = format.plural(now.upstream.reconnects, 'reconnect');
  showBudget(now, shown);
  showTraffic(now, before);
  showNodes(shown, KINDS);
  showClosed(now.clients.closed);
}

let several = false;
let offset = 0;
let viewsAsked = 0;
let viewsAnswered = 0;

async function loadViews() {
  const turn = ++viewsAsked;
  const search = byId('search').value.trim();
  // The next poll of /stats reports a failure.
  const views = await get('views', inPool({rows: ROWS, offset, search})).catch(() => null);
  viewsAnswered = Math.max(viewsAnswered, turn);
  if (!views || turn < viewsAnswered) return;
  if (offset > 0 && offset >= views.matchingClients) {
    turnTo(0);
    return;
  }
  const clients = views.clients.slice(0, CLIENTS_PER_PAGE);
  showClients(clients, several, search !== '');
  showViews(views, several);
  byId('page').textContent = clients.length ? `${offset + 1}–${offset + clients.length} of ${format.count(views.matchingClients)}` : '';
  byId('previous').disabled = offset === 0;
  byId('next').disabled = offset + CLIENTS_PER_PAGE >= views.matchingClients;
}

function turnTo(first) {
  offset = Math.max(0, first);
  loadViews();
}

let last = null;
let lastSeen = null;

async function poll() {
  let now = null;
  let needsToken = false;
  try {
    now = {...await get('stats', {}), polledAt: performance.now()};
    lastSeen = Date.now();
  } catch (error) {
    needsToken = error instanceof Refusal && error.status === 401;
    const age = lastSeen ? ` The figures below are from ${format.clock(lastSeen)}.` : '';
    if (needsToken) showStatus('Token needed', 'red', `Press Enter the token, and give any user with admin-token as the password.${age}`);
    else showStatus('No contact', 'red', explain(error) + age);
    Object.values(charts).forEach(add => add());
    byId('pause').hidden = byId('resume').hidden = true;
  }
  byId('sign-in').hidden = !needsToken;
  setTimeout(poll, POLL_MILLIS);
  document.querySelector('main').classList.toggle('stale', !now);
  const restarted = now && last && (now.uptimeSeconds < last.uptimeSeconds || chosen(now)?.commands.total < chosen(last)?.commands.total);
  if (now) show(now, restarted ? null : last);
  // Listing the clients costs the proxy some work, which a hidden tab can spare it.
  if (chosen(now) && !document.hidden && viewsAnswered === viewsAsked) loadViews();
  last = now;
}

let outcomeTimer;

async function act(path, parameters = {}) {
  const [textContent, className] = await post(path, parameters).then(text => [format.label(text), 'green'], error => [explain(error), 'red']);
  Object.assign(byId('outcome'), {textContent, className, hidden: false});
  clearTimeout(outcomeTimer);
  outcomeTimer = setTimeout(() => byId('outcome').hidden = true, OUTCOME_MILLIS);
}

byId('pause').onclick = () => confirm(`Hold all new requests${POOL === null ? '' : ` for ${POOL}`} until you resume?`) && act('pause');
byId('resume').onclick = () => act('resume');
byId('search').oninput = () => turnTo(0);
byId('previous').onclick = () => turnTo(offset - CLIENTS_PER_PAGE);
byId('next').onclick = () => turnTo(offset + CLIENTS_PER_PAGE);
document.querySelector('main').onclick = ({target}) => {
  if (target.dataset.close && confirm(`${target.ariaLabel}?`)) act('clients/close', JSON.parse(target.dataset.close));
};

poll();
