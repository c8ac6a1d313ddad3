// Numbers and names as people read them, spelled as in the terminal report.

const grouped = new Intl.NumberFormat('en-US');

/** @param {number} count */
export const countText = (count) => grouped.format(count);

/**
 * @param {number} count
 * @param {string} noun
 */
export const pluralText = (count, noun) => `${countText(count)} ${noun}${count === 1 ? '' : 's'}`;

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
  if (ms >= 7200e3) return scaledText(ms / 3600e3, 'h');
  if (ms >= 120e3) return scaledText(ms / 60e3, 'min');
  if (ms >= 999.5) return scaledText(ms / 1000, 's');
  return ms >= 0.9995 ? scaledText(ms, 'ms') : scaledText(ms * 1000, 'µs');
}

/** @param {number} bytes */
export function bytesText(bytes) {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  let unit = 0;
  for (; bytes >= 999.5 && unit < units.length - 1; unit++) bytes /= 1000;
  return unit ? scaledText(bytes, units[unit]) : `${bytes} B`;
}

/**
 * @param {number} weight
 * @param {import('./data.js').Profile} profile
 */
export function weightText(weight, { unit, period }) {
  if (unit === 'microseconds') return durationText(weight / 1000);
  if (unit === 'bytes') return bytesText(weight);
  if (unit === 'count') return pluralText(weight, 'event');
  return pluralText(weight, 'sample') + (period && weight ? `, ${durationText(weight * period)}` : '');
}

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

/**
 * Control characters would be invisible, or break the line.
 * @param {string} text
 */
export const visibleText = (text) => text.replace(/\p{Cc}/gu, encodeURIComponent);

/**
 * @param {import('./data.js').Fn} fn
 * @param {number} line
 */
export const placeText = (fn, line = 0) =>
  fn.file + (fn.file && (line || fn.line) ? `:${line || fn.line}` : '');
