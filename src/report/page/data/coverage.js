// When the chosen processes were watched, and when nothing is known of them.
import { isProcessChosen } from './choice.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {import('./recording.js').Span} Span
 */

// Attaching and detaching leave slivers at a recording's ends.
const SHORTEST_GAP = 250;

/**
 * In order, and apart.
 * @param {Recording} recording
 * @param {import('./choice.js').Filter} filter
 */
export function watchedSpans(recording, filter) {
  const watches = recording.watches.filter(([pid]) => !pid || isProcessChosen(recording, filter, pid));
  /** @type {Span[]} */
  const spans = [];
  for (const [, from, to] of watches.sort((a, b) => a[1] - b[1])) {
    const last = spans.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else spans.push({ from, to });
  }
  return spans;
}

/**
 * @param {Span[]} spans
 * @param {Span} [range]
 */
export const timeWithin = (spans, range = { from: -Infinity, to: Infinity }) =>
  spans.reduce((sum, { from, to }) => sum + Math.max(0, Math.min(to, range.to) - Math.max(from, range.from)), 0);

/**
 * @param {Recording} recording
 * @param {Span[]} watched
 * @returns {Span[]}
 */
export const gapsBetween = ({ duration }, watched) =>
  [...watched, { from: duration, to: duration }]
    .map((span, i) => ({ from: watched[i - 1]?.to ?? 0, to: span.from }))
    .filter(({ from, to }) => to - from >= SHORTEST_GAP);

/**
 * How long each process was watched, by pid.
 * @param {Recording} recording
 */
export function watchedTimes({ watches }) {
  /** @type {Map<number, number>} */
  const times = new Map();
  for (const [pid, from, to] of watches) times.set(pid, (times.get(pid) ?? 0) + to - from);
  return times;
}
