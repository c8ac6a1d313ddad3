// The filters, switches and keys.
import { byId, fillSelect, inputById } from './dom.js';
import { NO_ROUTE, chosenRange } from './selection.js';
import { showNextStall } from './stalls.js';
import { WHOLE_TIME, state, update } from './state.js';
import { clockText, durationText, percentText, visibleText, weightText } from './words.js';

/** @typedef {import('./selection.js').Selection} Selection */

const SWITCHES = /** @type {const} */ (['inverted', 'folded', 'native']);
const darkPreference = matchMedia('(prefers-color-scheme: dark)');

const isDark = () => (state.theme ? state.theme === 'dark' : darkPreference.matches);
const toggleTheme = () => update({ theme: isDark() ? 'light' : 'dark' }, false);
const openHelp = () => /** @type {HTMLDialogElement} */ (byId('help')).showModal();

/** @param {typeof SWITCHES[number]} key */
const toggleSwitch = (key) => update({ [key]: state[key] ? '' : '1', zoom: key === 'native' ? state.zoom : '' });

function stepBack() {
  if (state.zoom) update({ zoom: '' });
  else if (state.search) update({ search: '' });
  else update(WHOLE_TIME);
}

/** @param {() => import('./data.js').Recording | undefined} currentRecording */
export function listenToControls(currentRecording) {
  for (const key of ['event', 'pid', 'thread', 'route', 'frames']) {
    byId(key).addEventListener('change', () => update({ [key]: inputById(key).value, zoom: '' }));
  }
  for (const key of SWITCHES) byId(key).addEventListener('change', () => toggleSwitch(key));
  byId('search').addEventListener('input', () => update({ search: inputById('search').value }, false));
  byId('range').addEventListener('click', () => update(WHOLE_TIME));
  byId('unzoom').addEventListener('click', () => update({ zoom: '' }));
  byId('theme').addEventListener('click', toggleTheme);
  byId('help-open').addEventListener('click', openHelp);
  darkPreference.addEventListener('change', () => update({}));

  /** @param {number} direction */
  const nextStall = (direction) => {
    const recording = currentRecording();
    if (recording) showNextStall(recording, direction);
  };
  const keys = new Map(Object.entries({
    '/': () => inputById('search').select(),
    '?': openHelp,
    '[': () => nextStall(-1),
    ']': () => nextStall(1),
    i: () => toggleSwitch('inverted'),
    r: () => toggleSwitch('folded'),
    t: toggleTheme,
    Escape: stepBack,
  }));
  addEventListener('keydown', (event) => {
    const isTyping = document.activeElement?.matches('select, input:not([type=checkbox]), dialog *');
    const action = keys.get(event.key);
    if (!action || isTyping || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  });
}

export function renderSwitches() {
  document.documentElement.dataset.theme = isDark() ? 'dark' : 'light';
  for (const key of SWITCHES) inputById(key).checked = Boolean(state[key]);
  inputById('frames').value = state.frames;
  if (inputById('search').value !== state.search) inputById('search').value = state.search;
}

/**
 * A filter with nothing to choose between is hidden.
 * @param {'pid' | 'thread' | 'route'} key
 * @param {string[][]} options
 */
function fillFilter(key, options) {
  const value = state[key];
  if (value && !options.some(([option]) => option === value)) options.push([value, visibleText(value)]);
  fillSelect(key, [['', 'all'], ...options], value);
  byId(key).parentElement?.toggleAttribute('hidden', options.length < 2 && !value);
}

/**
 * The threads or routes of the chosen event, heaviest first, each with its share.
 * @param {Selection} selection
 * @param {number[]} column
 */
function labelOptions({ recording: { samples, labels, profiles, totals }, profile }, column) {
  const index = profiles.indexOf(profile);
  /** @type {Map<string, number>} */
  const sums = new Map();
  column.forEach((id, i) => {
    if (samples.profile[i] === index) sums.set(labels[id], (sums.get(labels[id]) ?? 0) + samples.weight[i]);
  });
  return [...sums].sort((a, b) => b[1] - a[1]).map(([label, sum]) =>
    [label || NO_ROUTE, `${visibleText(label) || 'not attributed'} (${percentText(sum / totals[index])})`]);
}

/** @param {Selection} selection */
function selectionText({ recording, profile, total, timedShare }) {
  const weight = total ? weightText(total, profile) : 'No stacks here.';
  if (!chosenRange(recording) || timedShare > 0.99) return weight;
  if (!timedShare) return `${weight}, for the whole time: these stacks carry no times`;
  return `${weight}; only ${percentText(timedShare)} of these stacks carry times`;
}

/** @param {Selection} selection */
export function renderFilters(selection) {
  const { recording, profile } = selection;
  const events = recording.profiles.filter((each, i) => recording.totals[i] || each === profile);
  fillSelect('event', events.map(({ event }) => [event, visibleText(event)]), profile.event);
  fillFilter('pid', recording.processes.map(({ pid, service }) => [String(pid), `${visibleText(service)} ${pid}`]));
  fillFilter('thread', labelOptions(selection, recording.samples.thread).filter(([value]) => value !== NO_ROUTE));
  fillFilter('route', labelOptions(selection, recording.samples.route));

  const range = chosenRange(recording);
  byId('range').hidden = !range;
  byId('range').textContent = range &&
    `${durationText(range.to - range.from)} from ${clockText(recording.start + range.from, true)} ✕`;
  byId('weight').textContent = selectionText(selection);
}
