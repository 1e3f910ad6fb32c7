// Requests to the admin endpoint. Each is about the pool in the page's own address, or about all if that names none.

export const POOL = new URLSearchParams(location.search).get('pool');

const READ_MILLIS = 5000;

/** The endpoint answered, but not with 200. */
export class Refusal extends Error {
  constructor(status, text) {
    super(text.trim());
    this.status = status;
  }
}

async function request(path, parameters, options) {
  // Built from its parts, as fetch refuses the password that the page's own address may hold.
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(parameters);
  // With this header a 401 brings up no prompt, which would otherwise return with every poll.
  const response = await fetch(url, {...options, headers: {'X-Requested-With': 'dashboard'}});
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

export const inPool = parameters => POOL === null ? parameters : {pool: POOL, ...parameters};
export const get = async (path, parameters) => (await request(path, parameters, {signal: AbortSignal.timeout(READ_MILLIS)})).json();
export const post = async (path, parameters) => (await request(path, inPool(parameters), {method: 'POST'})).text();
export const explain = error => error instanceof Refusal ? `respool says: ${error.message}.` : 'respool does not answer.';
