// The list of stalls, and the card of the chosen one: its split, its stack, and who waited for it.
import { chosenFilter, currentChoice, isStallChosen, stallKey } from '../data/choice.js';
import { APPLICATION, isAwaiting, lineOf, serviceOf } from '../data/recording.js';
import { actionButton, byId, element, show, swatch, withPlaces } from '../dom.js';
import { state, update } from '../state.js';
import { countText, durationText, momentText, placeText, pluralText, visibleText } from '../words.js';
import { longTable } from './table.js';

/**
 * @typedef {import('../data/recording.js').Recording} Recording
 * @typedef {import('../data/recording.js').Stall} Stall
 */

const OPEN_STALLS = 10;
const OPEN_FRAMES = 6;

/** @param {Stall} stall */
const lengthText = ({ unfinished, duration }) => `${unfinished ? 'at least ' : ''}${durationText(duration)}`;

/**
 * @param {Recording} recording
 * @param {Stall} stall
 */
const ownerText = (recording, { pid }) => visibleText(`${serviceOf(recording, pid)} ${pid}`.trim());

/**
 * @param {Recording} recording
 * @param {Stall} stall
 */
export function stallTitle(recording, stall) {
  const loop = `${visibleText(stall.thread)} loop${recording.processes.length > 1 ? ` of ${ownerText(recording, stall)}` : ''}`;
  const kind = stall.isJob ? 'busy with a job' : stall.saturated ? 'saturated' : stall.cause === 'stopped' ? 'stopped' : 'blocked';
  return `The ${loop} was ${kind} for ${lengthText(stall)} at ${momentText(recording, stall.time, true)}`;
}

/**
 * What the filters leave, oldest first.
 * @param {Recording} recording
 */
export function chosenStalls(recording) {
  const filter = chosenFilter(recording);
  return recording.stalls.filter((stall) => isStallChosen(recording, filter, stall));
}

/**
 * @param {Recording} recording
 * @param {Stall} stall
 * @param {Partial<import('../state.js').State>} also further changes, in the same step
 */
export function showStall(recording, stall, also = {}) {
  const { start, fns, fnOf, scriptOf } = recording;
  update({
    stall: stallKey(recording, stall),
    // With these the live page finds it again, long after it has left the last minutes.
    from: String(Math.floor(start + stall.time)),
    to: String(Math.ceil(start + stall.time + stall.duration)),
    fn: scriptOf[stall.stack] ? fns[fnOf[scriptOf[stall.stack]]].key : '',
    event: '',
    zoom: '',
    ...also,
  });
  byId('stall').scrollIntoView({ block: 'nearest' });
}

/**
 * @param {Recording} recording
 * @param {number} direction 1 or -1
 */
export function showNextStall(recording, direction) {
  const stalls = chosenStalls(recording);
  const { stall } = currentChoice(recording);
  const next = stall ? stalls[stalls.indexOf(stall) + direction] : stalls.at(Math.min(direction, 0));
  if (next) showStall(recording, next);
}

/**
 * @param {Recording} recording
 * @param {number} stack
 */
function stackLines(recording, stack) {
  const { callerOf, fnOf, fns } = recording;
  const frames = [];
  for (; stack; stack = callerOf[stack]) {
    if (!fns[fnOf[stack]].isPlumbing) frames.push({ fn: fns[fnOf[stack]], line: lineOf(recording, stack), awaits: isAwaiting(recording, stack) });
  }
  /** @param {{fn: import('../data/recording.js').Fn, line: number, awaits: boolean}} frame */
  const frameLine = ({ fn, line, awaits }) => element('p', swatch(`origin${fn.origin}`, awaits), `${fn.name} ${awaits ? 'awaiting at ' : ''}`,
    element(fn.origin === APPLICATION ? 'code' : 'span.faint', fn.isScript ? placeText(fn, line) : ''));
  // The native frames in between would push the reader's own code out of view.
  const scripts = frames.filter(({ fn }) => fn.isScript);
  const open = (scripts.length ? scripts : frames).slice(0, OPEN_FRAMES);
  const all = element('details', element('summary', `All ${frames.length} frames`), ...frames.map(frameLine));
  return [...open.map(frameLine), open.length < frames.length ? all : ''];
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

/** @param {Stall} stall */
function splitBar({ parts }) {
  return element('div.parts', ...parts.map(([cause, words, duration]) => {
    const part = Object.assign(swatch(cause), { title: `${durationText(duration)} ${words}` });
    part.style.flexGrow = String(duration);
    return part;
  }));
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
  const figures = element('div');
  if (stall.parts.length) {
    figures.append(element('h4', 'Where its time went'), splitBar(stall),
      ...stall.parts.map(([cause, words, duration]) => element('p', swatch(cause), `${durationText(duration)} ${words}`)));
  }
  if (stall.delayedCount) {
    figures.append(element('h4', `It delayed ${pluralText(stall.delayedCount, 'request')}`), ...victimLines(stall));
  }
  columns.append(figures);
  return [element('h3', stallTitle(recording, stall)), element('p', ...withPlaces(stall.text)), columns];
}

/**
 * @param {Recording} recording
 * @returns {import('./table.js').Column<Stall>[]}
 */
const stallColumns = (recording) => [
  { title: 'at', style: 'number.wide', cell: ({ time }) => [momentText(recording, time, true)] },
  { title: 'for', style: 'number', cell: (stall) => [lengthText(stall)] },
  { title: 'split', style: 'number.wide', cell: (stall) => (stall.parts.length ? [splitBar(stall)] : null) },
  { title: 'delayed', style: 'number.wide', cell: ({ delayedCount }) => [countText(delayedCount)] },
  { title: 'cause', cell: (stall) => [
    actionButton('button.link', () => showStall(recording, stall), stall.text),
    element('span.aside', ' ', [
      recording.processes.length > 1 && ownerText(recording, stall),
      stall.thread !== 'main' && visibleText(stall.thread),
      stall.isJob && 'a job: nothing waited',
    ].filter(Boolean).join(', ')),
  ] },
];

/** @param {import('../data/selection.js').Selection} selection */
export function renderStalls({ recording, choice }) {
  const missing = state.stall && element('p', 'The stall that this link names is not in the data for its time.');
  show('stall', ...(choice.stall ? stallCard(recording, choice.stall) : [missing]));

  // Choosing one of the list leaves the others in it.
  const { from, to } = (!choice.stall && choice.range) || { from: -Infinity, to: Infinity };
  const rows = chosenStalls(recording)
    .filter(({ time, duration }) => time < to && time + duration > from)
    .sort((a, b) => Number(a.isJob) - Number(b.isJob) || b.duration - a.duration);
  const unlisted = recording.stallGroups.reduce((sum, { count }) => sum + count, 0);
  if (!rows.length && !unlisted) return show('stalls');
  const hint = unlisted ? ` ${countText(unlisted)} shorter ones are counted but not listed: drag over their time to list them.` : '';
  show('stalls', element('h2', 'Stalls', element('small', `Longest first.${hint}`)), longTable({
    name: 'stalls',
    columns: stallColumns(recording),
    rows,
    open: OPEN_STALLS,
    keyOf: (stall) => stallKey(recording, stall),
    isChosen: (stall) => stall === choice.stall,
  }));
}
