// The span of time that the live page fetches, and the controls that choose it. Times are Unix time.
import { currentChoice } from '../data/choice.js';
import { timedShare } from '../data/recording.js';
import { byId, fillSelect, inputById } from '../dom.js';
import { WHOLE_TIME, state, update } from '../state.js';
import { dateText, durationText } from '../words.js';

/** @typedef {import('../data/recording.js').Span} Span */

const SPANS = [
  ['60', 'last minute'],
  ['300', 'last 5 minutes'],
  ['900', 'last 15 minutes'],
  ['3600', 'last hour'],
  ['21600', 'last 6 hours'],
  ['86400', 'last 24 hours'],
  ['604800', 'last 7 days'],
];
const LEAST_MARGIN = 30e3;
const EDGE_SLACK = 1000;

/** @param {string} text */
const isCount = (text) => /^\d{1,15}$/.test(text) && Number(text) > 0;

/**
 * Throws, in words for the reader, where the state names no span.
 * @param {number} now by the service's clock
 * @returns {Span}
 */
export function askedSpan(now) {
  if (state.last ? !isCount(state.last) : !isCount(state.since) || !isCount(state.until)) {
    throw new Error('The time in this link cannot be read. Choose a time above.');
  }
  if (state.last) return { from: Math.max(1, now - 1000 * Number(state.last)), to: now };
  const [from, to] = [Number(state.since), Number(state.until)];
  if (from >= to) throw new Error('That range ends before it begins. Choose an earlier start or a later end.');
  if (from >= now) throw new Error(`That range has not begun: by the service's clock it is now ${dateText(now)}.`);
  return { from, to: Math.min(to, now) };
}

/** @param {Span} span */
const fixedAt = ({ from, to }) => ({ last: '', since: String(Math.max(1, Math.floor(from))), until: String(Math.ceil(to)) });

/** @param {Span} span */
function withMargins({ from, to }) {
  const margin = Math.max(LEAST_MARGIN, (to - from) / 4);
  return { from: from - margin, to: to + margin };
}

/**
 * A link may name a time that has since left the last minutes. This gives the change of state that
 * brings it into the span, or null where it is there.
 * @param {Span} span
 * @param {number} now
 * @param {Span} chosen
 */
export function widening(span, now, chosen = { from: Number(state.from), to: Number(state.to) }) {
  const isInside = chosen.from >= span.from - EDGE_SLACK && Math.min(chosen.to, now) <= span.to + EDGE_SLACK;
  return chosen.from > 0 && chosen.from < Math.min(chosen.to, now) && !isInside ? fixedAt(withMargins(chosen)) : null;
}

/**
 * The change of state that fetches a span in which the chosen time can be told apart, or null. A
 * long span comes without its samples' times and its shorter stalls, so only the service can narrow it.
 * @param {import('../data/recording.js').Recording} recording
 * @param {Span} span as it was fetched
 */
export function refitting(recording, span) {
  const { range, stall, profile } = currentChoice(recording);
  if (!range) return null;
  const chosen = { from: recording.start + range.from, to: recording.start + range.to };
  // A stall may have gone on since its link was made. A span that reached the present has all of it.
  const hadReachedNow = state.last || Number(state.until) > span.to;
  const wider = hadReachedNow ? null : widening(span, Infinity, chosen);
  const isDetailed = timedShare(recording, profile) > 0.99 && recording.hasBucketPoints && !recording.stallGroups.length;
  if (wider || isDetailed) return wider;
  if (!stall && !state.stall) return { ...WHOLE_TIME, ...fixedAt(chosen) };
  const around = withMargins(chosen);
  return 2 * (around.to - around.from) < span.to - span.from ? fixedAt(around) : null;
}

/** @param {string} unixMs */
function localInputValue(unixMs) {
  const offset = new Date(Number(unixMs)).getTimezoneOffset() * 60e3;
  return (isCount(unixMs) && new Date(Number(unixMs) - offset).toJSON()?.slice(0, 19)) || '';
}

export function renderSpanControls() {
  const isListed = !state.last || SPANS.some(([seconds]) => seconds === state.last);
  const label = isCount(state.last) ? `last ${durationText(1000 * Number(state.last))}` : 'choose…';
  fillSelect('last', [...(isListed ? [] : [[state.last, label]]), ...SPANS, ['', 'between…']], state.last);
  byId('between').hidden = Boolean(state.last);
  for (const key of /** @type {const} */ (['since', 'until'])) {
    if (!inputById(key).matches(':focus')) inputById(key).value = localInputValue(state[key]);
  }
}

/** @param {() => Span} shownSpan */
export function listenToSpanControls(shownSpan) {
  byId('last').addEventListener('change', () => {
    const last = inputById('last').value;
    update({ ...WHOLE_TIME, ...(last ? { last, since: '', until: '' } : fixedAt(shownSpan())) });
  });
  for (const key of ['since', 'until']) {
    byId(key).addEventListener('change', () => {
      const time = Date.parse(inputById(key).value);
      if (time > 0) update({ ...WHOLE_TIME, [key]: String(time) });
    });
  }
}
