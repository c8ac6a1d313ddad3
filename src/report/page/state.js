// What the reader has chosen. It lives in the URL's fragment, so a link or Back restores the view.

const DEFAULTS = {
  event: '', service: '', pid: '', thread: '', route: '',
  from: '', to: '', // Unix milliseconds
  stall: '', // PID-THREAD-START
  search: '', frames: '', inverted: '', folded: '',
  zoom: '', // function keys from the root, joined by dots
  fn: '', sort: '-self', native: '', routeSort: '',
  heap: '', // PID-THREAD
  theme: '',
  last: '300', since: '', until: '', // the live page's: seconds, or else Unix milliseconds
};

/** @typedef {typeof DEFAULTS} State */

const STATE_KEYS = /** @type {(keyof State)[]} */ (Object.keys(DEFAULTS));
export const FILTERING = /** @type {const} */ (['service', 'pid', 'thread', 'route']);
export const SELECTING = /** @type {const} */ ([...FILTERING, 'event', 'from', 'to', 'stall']);
export const WHOLE_TIME = { from: '', to: '', stall: '' };
export const NOW = { ...WHOLE_TIME, last: DEFAULTS.last, since: '', until: '' };
export const state = { ...DEFAULTS };
let onStateChange = () => {};

function readFragment() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key of STATE_KEYS) state[key] = given.get(key) ?? DEFAULTS[key];
}

/** @param {() => void} listener */
export function watchState(listener) {
  onStateChange = listener;
  // A page that was downloaded from the service opens as it was seen there.
  const saved = document.querySelector('meta[name=view]')?.getAttribute('content');
  if (saved && !location.hash) history.replaceState(null, '', `#${saved}`);
  readFragment();
  addEventListener('popstate', () => {
    readFragment();
    listener();
  });
}

/** @param {State} view */
export function fragmentOf(view) {
  const changed = STATE_KEYS.filter((key) => view[key] !== DEFAULTS[key]);
  return String(new URLSearchParams(changed.map((key) => [key, view[key]])));
}

/**
 * @param {Partial<State>} changes
 * @param {boolean} isStep whether Back should undo it
 */
export function update(changes, isStep = true) {
  const fragment = `#${fragmentOf(Object.assign(state, changes))}`;
  if (fragment !== (location.hash || '#')) history[isStep ? 'pushState' : 'replaceState'](null, '', fragment);
  onStateChange();
}

/** @param {(keyof State)[]} keys */
export const stateOf = (...keys) => JSON.stringify(keys.map((key) => state[key]));

/**
 * Keeps the result of the last call, and computes anew only when an input differs.
 * @returns {<T>(inputs: unknown[], compute: () => T) => T}
 */
export function lastResult() {
  /** @type {{inputs: unknown[], result: any} | undefined} */
  let last;
  return (inputs, compute) => {
    if (!last?.inputs.every((input, i) => input === inputs[i])) last = { inputs, result: compute() };
    return last.result;
  };
}
