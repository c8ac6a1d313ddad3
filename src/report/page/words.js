// Numbers and names as people read them, spelled as in the terminal report.

const grouped = new Intl.NumberFormat('en-US');

/** @param {number} count */
export const countText = (count) => grouped.format(count);

/**
 * @param {number} count
 * @param {string} noun
 */
export const pluralText = (count, noun) =>
  `${countText(count)} ${noun}${count === 1 ? '' : noun.endsWith('s') ? 'es' : 's'}`;

/** @param {number} share from 0 to 1 */
export const percentText = (share) =>
  share > 0 && share < 0.001 ? '<0.1%' : `${(100 * (share || 0)).toFixed(1)}%`;

/**
 * @param {number} value
 * @param {string} unit
 */
const scaledText = (value, unit) => `${value.toFixed(value < 9.95 ? 1 : 0)} ${unit}`;

/** @param {number} ms */
export function durationText(ms) {
  if (ms >= 172800e3) return scaledText(ms / 86400e3, 'd');
  if (ms >= 7200e3) return scaledText(ms / 3600e3, 'h');
  if (ms >= 120e3) return scaledText(ms / 60e3, 'min');
  if (ms >= 999.5) return scaledText(ms / 1000, 's');
  return ms >= 0.9995 ? scaledText(ms, 'ms') : scaledText(ms * 1000, 'µs');
}

/** @param {number} perSecond */
export const rateText = (perSecond) => {
  if (perSecond >= 9.95 || !perSecond) return countText(Math.round(perSecond));
  return perSecond < 0.01 ? '<0.01' : perSecond.toFixed(perSecond < 0.995 ? 2 : 1);
};

/** @param {number} bytes */
export function bytesText(bytes) {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  let unit = 0;
  for (; bytes >= 999.5 && unit < units.length - 1; unit++) bytes /= 1000;
  return unit ? scaledText(bytes, units[unit]) : `${Math.round(bytes)} B`;
}

const EVENTS = new Map(Object.entries({
  cpu: { gloss: 'CPU time', width: 'Width is CPU time.' },
  stall: { gloss: 'what blocked the loop', width: 'Width is time in stalls.' },
  await: { gloss: 'where requests wait', width: "Width is requests' time, and each stack ends in what was waited for." },
  db: { gloss: 'calls to databases', width: 'Width is time in sampled calls, and each stack ends in their statement.' },
  error: { gloss: 'errors made', width: 'Width is errors, and each stack ends in their class.', noun: 'error' },
  offcpu: { gloss: 'time off the CPU', width: 'Width is time off the CPU.' },
  alloc: { gloss: 'allocations', width: 'Width is bytes allocated.' },
}));

/**
 * What an event's stacks are of, what a box's width means, and what its counts count.
 * @param {string} event
 */
export const eventWords = (event) => ({ gloss: '', width: 'Wider is costlier.', noun: 'event', ...EVENTS.get(event) });

/**
 * @param {number} weight
 * @param {import('./data/recording.js').Profile} profile
 */
export function weightText(weight, { event, unit, period }) {
  if (unit === 'microseconds') return durationText(weight / 1000);
  if (unit === 'bytes') return bytesText(weight);
  if (unit === 'count') return pluralText(weight, eventWords(event).noun);
  return pluralText(weight, 'sample') + (period && weight ? `, ${durationText(weight * period)}` : '');
}

/**
 * A share of a handful of samples is mostly chance. The terminal report has the same limit.
 * @param {number} weight
 * @param {import('./data/recording.js').Profile} profile
 */
export const isHandful = (weight, { unit }) => unit === 'samples' && weight < 20;

/**
 * "12.5%", or "1 of 8" where the whole is too small for a share.
 * @param {number} part
 * @param {number} whole
 * @param {import('./data/recording.js').Profile} profile
 */
export const shareText = (part, whole, profile) =>
  isHandful(whole, profile) ? `${part} of ${whole}` : percentText(part / whole);

/**
 * Other profilers' files may count from the machine's start instead.
 * @param {number} unixMs
 */
export const hasDate = (unixMs) => unixMs >= Date.UTC(2001, 0);

/**
 * @param {number} unixMs
 * @param {boolean} precise to the millisecond
 */
export function clockText(unixMs, precise = false) {
  const date = new Date(unixMs);
  const fraction = precise ? `.${String(date.getMilliseconds()).padStart(3, '0')}` : '';
  return (hasDate(unixMs) ? date.toTimeString().slice(0, 8) : date.toISOString().slice(11, 19)) + fraction;
}

/** @param {number} unixMs */
export const dayText = (unixMs) => new Date(unixMs).toLocaleDateString([], { month: 'short', day: 'numeric' });

/**
 * A time in the recording, with its day where the recording has several.
 * @param {{start: number, duration: number}} recording
 * @param {number} time from its start
 * @param {boolean} precise to the millisecond
 */
export function momentText({ start, duration }, time, precise = false) {
  const needsDay = hasDate(start) && dayText(start) !== dayText(start + duration);
  return `${needsDay ? `${dayText(start + time)} ` : ''}${clockText(start + time, precise)}`;
}

/** @param {number} unixMs */
export const dateText = (unixMs) =>
  new Date(unixMs).toLocaleString([], { dateStyle: 'medium', timeStyle: 'long', hourCycle: 'h23' });

/** @param {import('./data/recording.js').Exit} exit */
export const exitText = ({ isOutOfMemory, signal, status }) =>
  isOutOfMemory ? 'out of memory' : visibleText(signal) || `status ${status}`;

/**
 * Control characters would be invisible, or break the line.
 * @param {string} text
 */
export const visibleText = (text) => text.replace(/\p{Cc}/gu, encodeURIComponent);

/**
 * @param {import('./data/recording.js').Fn} fn
 * @param {number} line
 */
export const placeText = (fn, line = 0) =>
  fn.file + (fn.file && (line || fn.line) ? `:${line || fn.line}` : '');
