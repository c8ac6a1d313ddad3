// The list of stalls, and the card of the chosen one: its stack, and who waited for it.
import { APPLICATION } from './data.js';
import { actionButton, byId, element, swatch, tableOf, withPlaces } from './dom.js';
import { chosenRange, isStallChosen } from './selection.js';
import { state, update } from './state.js';
import { clockText, countText, durationText, placeText, pluralText, visibleText } from './words.js';

/**
 * @typedef {import('./data.js').Recording} Recording
 * @typedef {import('./data.js').Stall} Stall
 */

const LISTED_STALLS = 10;
const OPEN_FRAMES = 6;

/**
 * @param {Recording} recording
 * @param {Stall} stall
 */
const stallKey = (recording, { pid, thread, time }) => `${pid}-${thread}-${(recording.start + time).toFixed()}`;

/**
 * @param {Recording} recording
 * @param {Stall} stall
 */
export function stallTitle(recording, { thread, pid, saturated, unfinished, duration, time }) {
  const loop = `${visibleText(thread)} loop${recording.processes.length > 1 ? ` of ${pid}` : ''}`;
  const length = `${unfinished ? 'at least ' : ''}${durationText(duration)}`;
  return `The ${loop} was ${saturated ? 'saturated' : 'blocked'} for ${length} at ${clockText(recording.start + time, true)}`;
}

/**
 * @param {Recording} recording
 * @param {Stall} stall
 */
export function showStall(recording, stall) {
  const { start, profiles, timedTotals, scriptOf } = recording;
  // A thread that is asleep, or waiting for a CPU, takes no CPU samples.
  const wanted = ['cpu', 'gc'].includes(stall.cause) ? 'cpu' : 'stall';
  const hasStacks = profiles.some(({ event }, i) => event === wanted && timedTotals[i]);
  update({
    stall: stallKey(recording, stall),
    from: String(Math.floor(start + stall.time)),
    to: String(Math.ceil(start + stall.time + stall.duration)),
    event: hasStacks ? wanted : state.event,
    fn: scriptOf[stall.stack] ? recording.fns[recording.fnOf[scriptOf[stall.stack]]].key : '',
    route: '',
    zoom: '',
  });
  byId('stall').scrollIntoView({ block: 'nearest' });
}

/**
 * @param {Recording} recording
 * @param {number} direction 1 or -1
 */
export function showNextStall(recording, direction) {
  const stalls = recording.stalls.filter(isStallChosen);
  const now = stalls.findIndex((stall) => stallKey(recording, stall) === state.stall);
  const next = now < 0 ? stalls.at(Math.min(direction, 0)) : stalls[now + direction];
  if (next) showStall(recording, next);
}

/**
 * @param {Recording} recording
 * @param {number} stack
 */
function stackLines({ callerOf, fnOf, fns, locationOf, locations }, stack) {
  const lines = [];
  for (; stack; stack = callerOf[stack]) {
    const fn = fns[fnOf[stack]];
    const place = fn.isScript ? placeText(fn, locations.line[locationOf[stack]]) : '';
    const where = element(fn.origin === APPLICATION ? 'code' : 'span.faint', place);
    if (!fn.isPlumbing) lines.push(element('p', swatch(fn.origin), `${fn.name} `, where));
  }
  const rest = lines.splice(OPEN_FRAMES);
  if (rest.length) lines.push(element('details', element('summary', pluralText(rest.length, 'more frame')), ...rest));
  return lines;
}

/** @param {Stall} stall */
function victimLines({ delayed, delayedCount }) {
  /** @type {Map<string, number[]>} */
  const waits = new Map();
  for (const [route, wait] of delayed) if (!waits.get(route)?.push(wait)) waits.set(route, [wait]);
  const lines = [...waits].map(([route, each]) =>
    element('p', `${each.length} × ${route}, by up to ${durationText(Math.max(...each))}`));
  if (delayedCount > delayed.length) lines.push(element('p.faint', `and ${countText(delayedCount - delayed.length)} more`));
  return lines;
}

/**
 * @param {Recording} recording
 * @param {Stall} stall
 */
function stallCard(recording, stall) {
  const columns = element('div.split');
  if (stall.stack && !stall.saturated) {
    columns.append(element('div', element('h4', 'Its stack, innermost first'), ...stackLines(recording, stall.stack)));
  }
  if (stall.delayedCount) {
    const heading = element('h4', `It delayed ${pluralText(stall.delayedCount, 'request')}`);
    columns.append(element('div', heading, ...victimLines(stall)));
  }
  return [element('h3', stallTitle(recording, stall)), element('p', ...withPlaces(stall.text)), columns];
}

/** @param {Recording} recording */
export function renderStalls(recording) {
  const chosen = recording.stalls.find((stall) => stallKey(recording, stall) === state.stall);
  byId('stall').hidden = !chosen;
  byId('stall').replaceChildren(...(chosen ? stallCard(recording, chosen) : []));

  const { from, to } = chosenRange(recording) ?? { from: -Infinity, to: Infinity };
  const stalls = recording.stalls
    .filter((stall) => isStallChosen(stall) && stall.time < to && stall.time + stall.duration > from)
    .sort((a, b) => b.duration - a.duration);
  const rows = stalls.slice(0, LISTED_STALLS).map((stall) => element('tr',
    element('td.number', clockText(recording.start + stall.time, true)),
    element('td.number', durationText(stall.duration)),
    element('td.number', countText(stall.delayedCount)),
    element('td', actionButton('button.link', () => showStall(recording, stall), stall.text))));
  const headings = ['at', 'for', 'delayed'].map((title) => element('th.number', title));
  byId('stalls').hidden = !stalls.length;
  byId('stalls').replaceChildren(
    element('h2', 'Stalls', element('small', rows.length < stalls.length ? `The longest of ${countText(stalls.length)}.` : '')),
    tableOf([...headings, element('th')], rows));
}
