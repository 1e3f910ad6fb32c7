// The one word that says how the proxy is doing, and the notice that says why.
import {byId} from './dom.js';
import * as format from './format.js';

const HEADLINES = {
  login_refused: 'Login refused',
  unreachable: 'Redis is down',
  no_connection: 'Short of connections',
  busy: 'Redis is busy',
  stalled: 'Redis is not answering',
  out_of_memory: 'Redis is full',
  refusing: 'Redis is refusing',
  max_clients: 'At max-clients',
  buffer_limit: 'At buffer-limit',
  several_servers: 'Several servers',
  tracking_full: 'Tracking table full',
  polling_behind: 'Polling is behind',
  internal_error: 'Internal error',
};
const MOST_PROBLEMS = 5;

/** Gives [label, tone, notice] for the figures of one pool, or of all. */
export function status({state, ready, health: {problems}, pausedSeconds, upstream, pools}) {
  const several = Object.keys(pools).length > 1;
  const lines = problems.slice(0, MOST_PROBLEMS).map(({pool, detail}) => several ? `${pool}: ${detail}` : detail);
  if (upstream.waiting > 0) lines.push(`Waiting: ${format.plural(upstream.waiting, 'command')}.`);
  if (state === 'paused') {
    const which = several ? ` for ${Object.keys(pools).filter(name => pools[name].state === 'paused').join(', ')}` : '';
    const held = `New requests${which} are held until you press Resume, or POST /resume. Paused for ${format.seconds(pausedSeconds)}.`;
    return ['Paused', 'amber', [held, ...lines].join('\n')];
  }
  if (state !== 'serving') return ['Draining', 'amber', 'respool is finishing the requests in flight, and will then stop.'];
  if (problems.length === 0) return ready ? ['Serving', 'green'] : ['Starting', 'amber'];
  const reasons = problems.map(problem => problem.reason);
  if (ready && reasons.every(reason => reason === 'unreachable')) return ['Degraded', 'amber', lines.join('\n')];
  return [HEADLINES[reasons.find(reason => !ready || reason !== 'unreachable')], 'red', lines.join('\n')];
}

export function showStatus(label, tone, notice = '') {
  Object.assign(byId('status'), {textContent: label, className: `pill ${tone}`});
  if (byId('notice').textContent !== notice) byId('notice').textContent = notice;
  Object.assign(byId('notice'), {className: tone, hidden: !notice});
  document.title = notice ? `${label} · respool` : 'respool';
}
