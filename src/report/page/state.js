// What the reader has chosen. It lives in the URL's fragment, so a link or Back restores the view.

const DEFAULTS = {
  event: '', pid: '', thread: '', route: '',
  from: '', to: '', // Unix milliseconds
  stall: '',
  search: '', frames: '', inverted: '', folded: '',
  zoom: '', // function keys from the root, joined by dots
  fn: '', sort: '-self', native: '',
  theme: '',
  service: '', last: '300', since: '', until: '', // the live page's
};

/** @typedef {typeof DEFAULTS} State */

const STATE_KEYS = /** @type {(keyof State)[]} */ (Object.keys(DEFAULTS));
export const WHOLE_TIME = { from: '', to: '', stall: '' };
export const state = { ...DEFAULTS };
let onStateChange = () => {};

function readFragment() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key of STATE_KEYS) state[key] = given.get(key) ?? DEFAULTS[key];
}

/** @param {() => void} listener */
export function watchState(listener) {
  onStateChange = listener;
  readFragment();
  addEventListener('popstate', () => {
    readFragment();
    listener();
  });
}

/**
 * @param {Partial<State>} changes
 * @param {boolean} isStep whether Back should undo it
 */
export function update(changes, isStep = true) {
  Object.assign(state, changes);
  const changed = STATE_KEYS.filter((key) => state[key] !== DEFAULTS[key]);
  const fragment = `#${new URLSearchParams(changed.map((key) => [key, state[key]]))}`;
  if (fragment !== (location.hash || '#')) history[isStep ? 'pushState' : 'replaceState'](null, '', fragment);
  onStateChange();
}

/** @param {(keyof State)[]} keys */
export const stateOf = (...keys) => JSON.stringify(keys.map((key) => state[key]));

/**
 * Keeps the result of the last call, and computes anew only when an input differs.
 * @template T
 * @returns {(inputs: unknown[], compute: () => T) => T}
 */
export function lastResult() {
  /** @type {{inputs: unknown[], result: T} | undefined} */
  let last;
  return (inputs, compute) => {
    if (!last?.inputs.every((input, i) => input === inputs[i])) last = { inputs, result: compute() };
    return last.result;
  };
}
