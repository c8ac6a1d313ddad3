// The bar of filters. Each offers what the ones before it leave.
import { NO_ROUTE, isProcessChosen } from '../data/choice.js';
import { timeWithin, watchedSpans } from '../data/coverage.js';
import { timedShare } from '../data/recording.js';
import { chosenWeights } from '../data/selection.js';
import { byId, fillSelect, inputById, patch, show } from '../dom.js';
import { WHOLE_TIME, state, update } from '../state.js';
import { durationText, eventWords, momentText, percentText, shareText, visibleText, weightText } from '../words.js';

/** @typedef {import('../data/selection.js').Selection} Selection */

export function listenToFilters() {
  /** @type {(id: string, changes: (value: string) => Partial<import('../state.js').State>) => void} */
  const onChange = (id, changes) =>
    byId(id).addEventListener('change', () => update({ ...changes(inputById(id).value), zoom: '' }));
  // A chosen stall sets the process and thread. Changing one keeps its time, and the filters before.
  const shownPid = () => (state.stall ? inputById('pid').value : state.pid);
  onChange('event', (event) => ({ event }));
  onChange('service', (service) => ({ service, pid: '', thread: '', route: '', stall: '' }));
  onChange('pid', (pid) => ({ pid, thread: '', stall: '' }));
  onChange('thread', (thread) => ({ pid: shownPid(), thread, stall: '' }));
  onChange('route', (route) => ({ pid: shownPid(), thread: inputById('thread').value, route, stall: '' }));
  byId('range').addEventListener('click', () => update(WHOLE_TIME));
}

/**
 * A filter with nothing to choose between is hidden.
 * @param {string} id
 * @param {string[][]} options
 * @param {string} value
 */
export function fillFilter(id, options, value) {
  const unlisted = value && !options.some(([option]) => option === value) ? [[value, visibleText(value)]] : [];
  fillSelect(id, [['', 'all'], ...options, ...unlisted], value);
  byId(id).classList.toggle('set', Boolean(value));
  byId(id).parentElement?.toggleAttribute('hidden', options.length < 2 && !value);
}

/**
 * The threads or routes that have stacks within `choice`, heaviest first, each with its share.
 * @param {Selection} selection
 * @param {import('../data/choice.js').Choice} choice
 * @param {number[]} column
 */
function labelOptions({ recording, profile }, choice, column) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  let total = 0;
  chosenWeights(recording, choice).forEach((weight, i) => {
    if (!weight) return;
    const label = recording.labels[column[i]];
    sums.set(label, (sums.get(label) ?? 0) + weight);
    total += weight;
  });
  return [...sums].sort((a, b) => b[1] - a[1]).map(([label, sum]) =>
    [label || NO_ROUTE, `${visibleText(label) || 'not attributed'} (${shareText(sum, total, profile)})`]);
}

/** @param {Selection} selection */
function selectionText({ recording, choice, profile, total }) {
  const timed = timedShare(recording, choice.profile);
  if (!total && recording.duration && !timeWithin(watchedSpans(recording, choice), choice.range ?? undefined)) {
    return 'No stacks: this time was not watched.';
  }
  const weight = total ? weightText(total, profile) : 'No stacks here.';
  if (!choice.range || timed > 0.99) return weight;
  if (!timed) return `${weight}, for the whole time: these stacks carry no times`;
  return `${weight}; only ${percentText(timed)} of these stacks carry times`;
}

/** @param {Selection} selection */
export function renderFilters(selection) {
  const { recording, choice, profile } = selection;
  const { samples } = recording;
  const events = recording.profiles.filter((each, i) => recording.totals[i] || each === profile);
  const processes = recording.processes.filter(({ pid }) => isProcessChosen(recording, { ...choice, pid: 0 }, pid));
  const threads = labelOptions(selection, { ...choice, thread: '', route: '' }, samples.thread);
  fillSelect('event', events.map(({ event }) => [event, [visibleText(event), eventWords(event).gloss].filter(Boolean).join(': ')]), profile.event);
  byId('event').parentElement?.toggleAttribute('hidden', !events.length);
  fillFilter('pid', processes.map(({ pid, service }) => [String(pid), `${visibleText(service)} ${pid}`]),
    choice.stall && processes.length < 2 ? state.pid : String(choice.pid || ''));
  fillFilter('thread', threads.filter(([value]) => value !== NO_ROUTE), choice.thread);
  fillFilter('route', labelOptions(selection, { ...choice, route: '' }, samples.route), choice.route);

  const { range } = choice;
  show('range', range ? `${durationText(range.to - range.from)} from ${momentText(recording, range.from, true)} ✕` : '');
  patch(byId('weight'), selectionText(selection));
}
