// The tables. Names and keys are clients' own text, so they only ever enter the page as text nodes.
import * as format from './format.js';

export const ROWS = 8;

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** Each column is [heading, class, function from a row to text or an element]. */
function table(id, rows, empty, columns) {
  const box = document.getElementById(id);
  // Redrawing would drop a selection that the reader is about to copy.
  if (!getSelection().isCollapsed && box.contains(getSelection().anchorNode)) return;
  if (rows.length === 0) {
    box.replaceChildren(element('p', 'empty', empty));
    return;
  }
  const cell = (className, content) =>
    Object.assign(element('td', className, content), {title: typeof content === 'string' ? content : ''});
  box.replaceChildren(element('table', '',
    element('tr', '', ...columns.map(([heading, kind]) => element('th', kind === 'number' ? kind : '', heading))),
    ...rows.map(row => element('tr', '', ...columns.map(([, kind, content]) => cell(kind, content(row)))))));
}

export function showNodes({nodes, budget}, kinds) {
  const open = node => Object.values(node.connections).reduce((a, b) => a + b, 0);
  table('nodes', nodes, 'No node has been found yet.', [
    ['Address', 'mono', node => node.address],
    ['Role', '', node => node.role],
    ['Health', '', node => element('span', `pill ${node.up ? 'green' : 'red'}`, node.up ? 'Up' : 'Down')],
    [nodes.some(node => node.problem) ? 'Problem' : '', 'wide', node => node.problem],
    ...kinds.map(({key, label}) => [label[0].toUpperCase() + label.slice(1), 'number', node => format.count(node.connections[key])]),
    ['Open', 'number', node => `${open(node)} of ${budget}`],
    ['Peak', 'number', node => format.count(node.peak)],
  ]);
}

export function showCommands(commands) {
  const busiest = commands.sort((a, b) => b.rate - a.rate || b.calls - a.calls).slice(0, ROWS);
  table('commands', busiest, 'No commands yet.', [
    ['Command', 'mono wide', command => command.name.toUpperCase()],
    ['Per second', 'number', command => format.rate(command.rate)],
    ['p99', 'number', command => format.micros(command.p99)],
    ['Calls', 'number', command => format.short(command.calls)],
    ['Errors', 'number', command => format.short(command.errors)],
  ]);
}

export function showClosed(closed) {
  const reasons = Object.entries(closed).filter(([, n]) => n > 0).sort((a, b) => b[1] - a[1]);
  table('closed', reasons, 'No client has left yet.', [
    ['Reason', '', ([reason]) => reason === 'client' ? 'left by itself' : reason.replaceAll('_', ' ')],
    ['Clients', 'number', ([, n]) => format.count(n)],
  ]);
}

export function showViews({clients, slow, hotKeys, queues}) {
  table('client-list', clients, 'No clients are connected.', [
    ['ID', '', client => String(client.id)],
    ['Name', 'mono', client => client.name],
    ['Address', 'mono', client => client.address],
    ['User', '', client => client.user],
    ['Library', '', client => client.library],
    ['State', '', client => client.state],
    ['Last command', 'mono', client => client.lastCommand.toUpperCase()],
    ['DB', 'number', client => String(client.db)],
    ['RESP', 'number', client => String(client.protocol)],
    ['Age', 'number', client => format.seconds(client.ageSeconds)],
    ['Idle', 'number', client => format.seconds(client.idleSeconds)],
    ['Buffers', 'number', client => format.bytes(client.bufferBytes)],
    ['Commands', 'number', client => format.count(client.commands)],
  ]);
  table('hot-keys', hotKeys, 'No key is busy enough to be sampled.', [
    ['Key', 'mono wide', hot => hot.key],
    ['DB', 'number', hot => String(hot.db)],
    ['Per second', 'number', hot => format.count(hot.perSecond)],
  ]);
  table('queues', queues, 'No client is blocked on a key.', [
    ['Key', 'mono wide', queue => queue.key],
    ['DB', 'number', queue => String(queue.db)],
    ['Waiters', 'number', queue => format.count(queue.waiters)],
    ['Longest', 'number', queue => format.micros(queue.waiters ? queue.longestWaitMillis * 1000 : null)],
    ['Served', 'number', queue => format.short(queue.served)],
  ]);
  table('slow', slow, 'No request has passed slow-threshold.', [
    ['Time', '', request => format.clock(request.epochMillis)],
    ['Command', 'mono', request => request.command.toUpperCase()],
    ['Client', 'mono wide', request => `${request.clientId} ${request.clientName}`],
    ['Pipelined', 'number', request => format.count(request.commands)],
    ['Took', 'number', request => format.micros(request.micros)],
  ]);
}
