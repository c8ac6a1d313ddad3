// The search box, the switches and the keys.
import { byId, inputById } from '../dom.js';
import { WHOLE_TIME, state, update } from '../state.js';
import { showNextStall } from './stalls.js';
import { listenToTheme, renderTheme, toggleTheme } from './theme.js';

const SWITCHES = /** @type {const} */ (['inverted', 'folded', 'native']);

const openHelp = () => /** @type {HTMLDialogElement} */ (byId('help')).showModal();

/** @param {typeof SWITCHES[number]} key */
const toggleSwitch = (key) => update({ [key]: state[key] ? '' : '1', zoom: key === 'native' ? state.zoom : '' });

function stepBack() {
  if (state.zoom) update({ zoom: '' });
  else if (state.search) update({ search: '' });
  else update(WHOLE_TIME);
}

/** What is typed in one go is one step for Back. */
function listenToSearch() {
  const box = inputById('search');
  /** @type {string | null} */
  let typedFragment = null;
  box.addEventListener('input', () => {
    update({ search: box.value }, location.hash !== typedFragment);
    typedFragment = location.hash;
  });
  box.addEventListener('blur', () => (typedFragment = null));
}

/** @param {() => import('../data/recording.js').Recording | undefined} currentRecording */
function listenToKeys(currentRecording) {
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
    if (event.ctrlKey || event.metaKey || document.querySelector('dialog[open]')) return;
    const field = /** @type {HTMLElement | null} */ (document.querySelector(':is(select, input:not([type=checkbox])):focus'));
    // In a field, keys are text. Esc leaves it, where the browser would empty the search box.
    const action = field ? event.key === 'Escape' && (() => field.blur()) : keys.get(event.key);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

/** @param {Parameters<typeof listenToKeys>[0]} currentRecording */
export function listenToControls(currentRecording) {
  for (const key of SWITCHES) byId(key).addEventListener('change', () => toggleSwitch(key));
  byId('frames').addEventListener('change', () => update({ frames: inputById('frames').value, zoom: '' }));
  byId('unzoom').addEventListener('click', () => update({ zoom: '' }));
  byId('help-open').addEventListener('click', openHelp);
  listenToTheme();
  listenToSearch();
  listenToKeys(currentRecording);
}

export function renderSwitches() {
  renderTheme();
  for (const key of SWITCHES) inputById(key).checked = Boolean(state[key]);
  // Setting a field anew would move its caret, or the highlight in its open list.
  const frames = ['own', 'all'].includes(state.frames) ? state.frames : '';
  if (inputById('frames').value !== frames) inputById('frames').value = frames;
  if (inputById('search').value !== state.search) inputById('search').value = state.search;
}
