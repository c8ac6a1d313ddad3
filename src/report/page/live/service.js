// Asking the service, with the token.

/**
 * @typedef {object} Status what /api/services answers
 * @property {string[]} services those that have ended too
 * @property {number} oldest Unix time at which its history begins
 * @property {number} now by its own clock
 * @property {import('../views/processes.js').Running} running
 */

// The service's page that asks for the token knows this name too.
const TOKEN_KEY = 'nodeprof-token';
// The service may wait two seconds for its agent before it answers.
const STATUS_PATIENCE_MS = 6000;

/** Something that keeps every request from working, for as long as it lasts. */
export class Outage extends Error {
  /** @param {'silent' | 'token' | 'blind'} kind */
  constructor(kind) {
    super(kind);
    this.kind = kind;
  }
}

/** @param {string} token */
export function useToken(token) {
  // A header holds nothing else, and no token does.
  sessionStorage.setItem(TOKEN_KEY, token.trim().replace(/[^ -~]/g, '?'));
}

/** The token must not stay in the address bar, from where it would be shared with a link. */
export function takeTokenFromAddress() {
  const token = new URLSearchParams(location.search).get('token');
  if (!token) return;
  useToken(token);
  history.replaceState(null, '', location.pathname + location.hash);
}

/**
 * Rejects with an Outage, or with an Error that holds the service's own words.
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export async function askService(path, signal) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const silence = () => Promise.reject(new Outage('silent'));
  const response = await fetch(path, { signal, cache: 'no-store', headers: token ? { Authorization: `Bearer ${token}` } : {} })
    .catch(silence);
  const body = await response.blob().catch(silence);
  if (response.status === 401) throw new Outage('token');
  // These come from a proxy whose service has gone.
  if (response.status === 502 || response.status === 504) throw new Outage('silent');
  if (!response.ok) throw new Error((await body.text()).trim() || `The service answered with status ${response.status}.`);
  return body;
}

/** @returns {Promise<Status>} */
export async function askStatus() {
  const body = await askService('api/services', AbortSignal.timeout(STATUS_PATIENCE_MS));
  return JSON.parse(await body.text());
}

/** Rejects where the service answers but has stopped sampling, so that its status is old. */
export const askHealth = () =>
  askService('healthz', AbortSignal.timeout(STATUS_PATIENCE_MS))
    .catch((problem) => Promise.reject(problem instanceof Outage ? problem : new Outage('blind')));

/**
 * @param {import('../data/recording.js').Span} span in Unix time
 * @param {Record<string, string>} filters those that are "" are left out
 */
export const queryOf = ({ from, to }, filters) => new URLSearchParams([
  ['from', String(Math.floor(from))],
  ['to', String(Math.ceil(to))],
  ...Object.entries(filters).filter(([, value]) => value),
]);
