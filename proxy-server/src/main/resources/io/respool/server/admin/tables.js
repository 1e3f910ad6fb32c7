// What each table shows.
import {element, pill, table} from './dom.js';
import * as format from './format.js';
import {status} from './status.js';

const TREND_MILLIS = 10_000;

const poolColumn = several => several && ['Pool', '', row => row.pool];
const command = row => row.command.toUpperCase() + (row.commands > 1 ? ` in a pipeline of ${format.count(row.commands)}` : '');

/** A button that dashboard.js turns into POST /clients/close with those parameters. */
function closeButton(what, parameters) {
  const button = element('button', '', 'Close');
  button.ariaLabel = `Close ${what}`;
  button.dataset.close = JSON.stringify(parameters);
  return button;
}

export function showPools(pools, chosen) {
  const link = ({name}) => name === chosen ? element('b', '', name)
    : Object.assign(element('a', '', name), {href: `?${new URLSearchParams({pool: name})}`});
  table('pools', pools, {key: pool => pool.name}, [
    ['Pool', '', link],
    ['Health', '', pool => pill(...status(pool))],
    ['Upstream', 'name wide', pool => pool.upstream.url],
    ['Clients', 'number', pool => format.count(pool.clients.connected)],
    ['Connections', 'number', pool => format.count(pool.upstream.connections)],
    ['Commands/s', 'number', pool => format.rate(pool.rate)],
  ]);
}

export function showNodes(pools, kinds) {
  const nodes = pools.flatMap(({name, upstream, health}) => upstream.nodes.map(node =>
    ({...node, pool: name, budget: upstream.budget, trouble: health.problems.find(problem => problem.node === node.address)})));
  const health = node => !node.up ? pill('Down', 'red') : node.trouble ? pill(format.label(node.trouble.reason), 'red') : pill('Up', 'green');
  table('nodes', nodes, {key: node => node.address, empty: 'No node has been found yet.'}, [
    poolColumn(pools.length > 1),
    ['Address', 'mono', node => node.address],
    ['Health', '', health],
    ['Role', '', node => node.role],
    [nodes.some(node => node.problem) ? 'Problem' : '', 'wide', node => node.problem],
    ...kinds.map(({key, label}) => [format.label(label), 'number extra', node => format.count(node.connections[key])]),
    ['Open', 'number', node => `${format.sum(Object.values(node.connections))} of ${node.budget}`],
    ['Peak', 'number extra', node => format.count(node.peak)],
    ['All its clients', 'number', node => `${format.count(node.serverClients || null)} of ${format.count(node.serverMaxClients || null)}`],
  ]);
}

export function showCommands(commands) {
  commands.sort((a, b) => b.rate - a.rate || b.calls - a.calls);
  table('commands', commands, {key: row => row.name, empty: 'No commands yet.'}, [
    ['Command', 'mono wide', row => row.name.toUpperCase()],
    ['Per second', 'number', row => format.rate(row.rate)],
    ['p99', 'number', row => format.micros(row.p99)],
    ['Calls', 'number', row => format.short(row.calls)],
    ['Errors', 'number', row => format.short(row.errors)],
  ]);
}

export function showClosed(closed) {
  const reasons = Object.entries(closed).filter(([, n]) => n > 0).sort((a, b) => b[1] - a[1]);
  table('closed', reasons, {key: ([reason]) => reason, empty: 'No client has left yet.'}, [
    ['Reason', '', ([reason]) => reason === 'client' ? 'Left by itself' : format.label(reason)],
    ['Clients', 'number', ([, n]) => format.count(n)],
  ]);
}

export function showClients(clients, several, searching) {
  const empty = searching ? 'No client matches.' : 'No clients are connected.';
  table('client-list', clients, {key: client => client.id, empty}, [
    ['Name', 'name wide', client => client.name],
    ['Per second', 'number', client => format.rate(client.perSecond)],
    ['Commands', 'number extra', client => format.short(client.commands)],
    ['Errors', 'number extra', client => format.short(client.errors)],
    poolColumn(several),
    ['User', '', client => client.user],
    ['Address', 'mono', client => client.address],
    ['ID', 'extra', client => String(client.id)],
    ['Library', 'extra', client => client.library],
    ['State', '', client => client.state],
    ['Last', 'mono extra', client => client.lastCommand.toUpperCase()],
    ['DB', 'number extra', client => String(client.db)],
    ['RESP', 'number extra', client => String(client.protocol)],
    ['Age', 'number extra', client => format.seconds(client.ageSeconds)],
    ['Idle', 'number extra', client => format.seconds(client.idleSeconds)],
    ['Buffers', 'number extra', client => format.bytes(client.bufferBytes)],
    ['', '', ({pool, id, name, address}) => closeButton(`client ${id} (${name || address})`, {pool, id})],
  ]);
}

function showGroups(id, groups, several, heading, parameter) {
  // Only the rows that stand for no one user or name hold a space.
  const close = ({pool, name, use}) => use.connections === 0 || name.includes(' ') ? ''
    : closeButton(`every client with the ${parameter} ${name}`, {pool, [parameter]: name});
  table(id, groups, {key: group => group.name, empty: 'No client has connected yet.'}, [
    [heading, 'name wide', group => group.name],
    poolColumn(several),
    ['Per second', 'number', ({use}) => format.rate(use.perSecond)],
    ['Connections', 'number', ({use}) => format.count(use.connections)],
    ['Commands', 'number', ({use}) => format.short(use.commands)],
    ['Errors', 'number', ({use}) => format.short(use.errors)],
    ['Sent', 'number extra', ({use}) => format.bytes(use.bytesIn)],
    ['Got', 'number extra', ({use}) => format.bytes(use.bytesOut)],
    ['Waited', 'number', ({use}) => format.micros(use.micros)],
    ['Stalled Redis', 'number', ({use}) => format.micros(use.stallMicros || null)],
    ['', '', close],
  ]);
}

/** Each queue's recent lengths, as [time, length]. */
let lengths = new Map();

function showQueues(queues, several) {
  const now = performance.now();
  const key = queue => JSON.stringify([queue.pool, queue.db, queue.key]);
  lengths = new Map(queues.filter(queue => queue.length >= 0).map(queue =>
    [key(queue), [...(lengths.get(key(queue)) ?? []).filter(([at]) => now - at < TREND_MILLIS), [now, queue.length]]]));
  const growth = queue => {
    const [at, length] = lengths.get(key(queue))?.[0] ?? [];
    return (queue.length - length) / (now - at) * 1000;
  };
  table('queues', queues, {key, empty: 'No client has blocked on a key in the last minute.'}, [
    ['Key', 'name wide', queue => queue.key],
    ['Length', 'number', queue => format.count(queue.length < 0 ? null : queue.length)],
    ['Trend', 'number', queue => format.trend(growth(queue))],
    ['Waiters', 'number', queue => format.count(queue.waiters)],
    ['Longest', 'number', queue => format.micros(queue.waiters ? queue.longestWaitMillis * 1000 : null)],
    ['Served', 'number', queue => format.short(queue.served)],
    ['DB', 'number', queue => String(queue.db)],
    poolColumn(several),
  ]);
}

export function showViews({slow, hotKeys, queues, users, names, largeReplies}, several) {
  showQueues(queues, several);
  showGroups('users', users, several, 'User', 'user');
  showGroups('names', names, several, 'Name', 'name');
  table('hot-keys', hotKeys, {key: hot => [hot.db, hot.key], empty: 'No key is busy enough to be sampled.'}, [
    ['Key', 'name wide', hot => hot.key],
    ['Per second', 'number', hot => format.count(hot.perSecond)],
    ['Clients', 'name', hot => hot.clients.join(', ')],
    ['DB', 'number', hot => String(hot.db)],
    poolColumn(several),
  ]);
  table('slow', slow, {key: row => [row.epochMillis, row.clientId, row.role], empty: 'No request has passed slow-threshold.'}, [
    ['Time', '', row => format.clock(row.epochMillis)],
    ['Was', '', row => row.role === 'running' ? pill('running', 'amber') : `waiting${row.others ? `, with ${format.count(row.others)} more` : ''}`],
    ['Took', 'number', row => format.micros(row.micros) + (row.outcome === 'answered' ? '' : `, ${row.outcome}`)],
    ['Command', 'mono', command],
    ['Client', 'name', row => row.clientName || `id ${row.clientId}`],
    ['First key', 'name wide', row => row.key],
    ['User', '', row => row.user],
    ['Address', 'mono', row => row.address],
    poolColumn(several),
  ]);
  table('large', largeReplies, {key: row => [row.command, row.key, row.client.name], empty: 'No reply has been large.'}, [
    ['Time', '', row => format.clock(row.epochMillis)],
    ['Largest', 'number', row => format.bytes(row.bytes)],
    ['Times', 'number', row => format.short(row.times)],
    ['Command', 'mono', command],
    ['Client', 'name', ({client}) => client.name || `id ${client.id}`],
    ['First key', 'name wide', row => row.key],
    ['User', '', ({client}) => client.user],
    ['Address', 'mono', ({client}) => client.address],
    poolColumn(several),
  ]);
}
