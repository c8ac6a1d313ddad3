// The page as the service shows it: the data is fetched, for a service and a span of time.
import { readRecording } from './data.js';
import { byId, element, fillSelect, inputById } from './dom.js';
import { chosenProfile } from './selection.js';
import { WHOLE_TIME, state, stateOf, update } from './state.js';
import { visibleText } from './words.js';

const REFRESH_MS = 5000;
// Longer spans cost the service more to read, and change less.
const REFRESHES_IN_A_SPAN = 60;
const TOKEN_KEY = 'nodeprof-token';

let loadedSpan = { from: 0, to: 0 };
let loadedChoice = '';
let latestLoad = 0;
let refreshTimer = 0;
/** @type {(recording: import('./data.js').Recording) => void} */
let onLoaded;

/** @param {unknown} problem null clears it */
export function showProblem(problem) {
  byId('problem').hidden = !problem;
  byId('problem').textContent = problem instanceof Error ? problem.message : '';
}

/** The token must not stay in the address bar, from where it would be shared with a link. */
function keepToken() {
  const token = new URLSearchParams(location.search).get('token');
  if (!token) return;
  sessionStorage.setItem(TOKEN_KEY, token);
  history.replaceState(null, '', location.pathname + location.hash);
}

/** @param {string} path */
async function askService(path) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const response = await fetch(`api/${path}`, { headers: token ? { Authorization: `Bearer ${token}` } : {} })
    .catch(() => Promise.reject(new Error('The service does not answer. What is shown may be old.')));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {{from: number, to: number}} span */
function spanQuery({ from, to }) {
  const query = new URLSearchParams({ from: from.toFixed(), to: to.toFixed() });
  if (state.service) query.set('service', state.service);
  return query;
}

function refreshLater() {
  clearTimeout(refreshTimer);
  if (!state.last) return;
  // The view holds still while the reader is looking into a part of it.
  const refresh = () => (document.hidden || state.from || state.zoom ? refreshLater() : loadRecording());
  refreshTimer = window.setTimeout(refresh, Math.max(REFRESH_MS, (1000 * Number(state.last)) / REFRESHES_IN_A_SPAN));
}

async function loadRecording() {
  const load = ++latestLoad;
  clearTimeout(refreshTimer);
  try {
    /** @type {{services: string[], oldest: number, now: number}} */
    const { services, now } = await (await askService('services')).json();
    const span = state.last
      ? { from: now - 1000 * Number(state.last), to: now }
      : { from: Number(state.since), to: Number(state.until) };
    const written = await (await askService(`recording?${spanQuery(span)}`)).json();
    if (load !== latestLoad) return;
    const names = [...new Set([...services, state.service])].filter(Boolean);
    fillSelect('service', [['', 'all'], ...names.map((name) => [name, visibleText(name)])], state.service);
    loadedSpan = span;
    showProblem(null);
    onLoaded(readRecording(written));
  } catch (problem) {
    if (load === latestLoad) showProblem(problem);
  }
  if (load === latestLoad) refreshLater();
}

async function download() {
  const format = inputById('download').value;
  const span = state.from ? { from: Number(state.from), to: Number(state.to) } : loadedSpan;
  inputById('download').value = '';
  const file = await (await askService(`download?${spanQuery(span)}&format=${format}`)).blob();
  const link = /** @type {HTMLAnchorElement} */ (element('a'));
  link.href = URL.createObjectURL(file);
  link.download = `nodeprof-${state.service || 'all'}-${new Date(span.from).toISOString().replace(/[-:]|\..*/g, '')}.${format}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60e3);
}

/** @param {string} unixMs */
function localInputValue(unixMs) {
  const offset = new Date(Number(unixMs)).getTimezoneOffset() * 60e3;
  return new Date(Number(unixMs) - offset).toJSON()?.slice(0, 19) ?? '';
}

/**
 * Loads what the state asks for, where that is not what is shown.
 * @param {import('./data.js').Recording | undefined} recording
 */
export function followLiveChoice(recording) {
  const choice = stateOf('service', 'last', 'since', 'until');
  if (choice === loadedChoice) {
    // Where history kept no times, only the service can narrow the stacks.
    const profile = recording ? chosenProfile(recording) : 0;
    if (state.from && !state.stall && recording && recording.timedTotals[profile] < 0.9 * recording.totals[profile]) {
      update({ ...WHOLE_TIME, last: '', since: state.from, until: state.to }, false);
    }
    return;
  }
  loadedChoice = choice;
  inputById('last').value = state.last;
  byId('between').hidden = Boolean(state.last);
  inputById('since').value = localInputValue(state.since);
  inputById('until').value = localInputValue(state.until);
  loadRecording();
}

/** @param {typeof onLoaded} listener */
export function startLive(listener) {
  onLoaded = listener;
  keepToken();
  byId('live').hidden = false;
  byId('service').addEventListener('change', () => update({ service: inputById('service').value, pid: '', route: '', zoom: '' }));
  byId('last').addEventListener('change', () => {
    const last = inputById('last').value;
    update({ ...WHOLE_TIME, last, since: last ? '' : String(loadedSpan.from), until: last ? '' : String(loadedSpan.to) });
  });
  for (const key of ['since', 'until']) {
    byId(key).addEventListener('change', () => {
      const time = Date.parse(inputById(key).value);
      if (time > 0) update({ ...WHOLE_TIME, [key]: String(time) });
    });
  }
  byId('download').addEventListener('change', () => download().catch(showProblem));
}
