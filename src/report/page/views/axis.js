// The axis of time that the timeline and the memory chart share.
import { themeColour } from '../dom.js';
import { clockText, dayText, hasDate } from '../words.js';

/** @typedef {{recording: import('../data/recording.js').Recording, gutter: number, width: number}} Axis in pixels */

export const AXIS_HEIGHT = 20;
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 43200, 86400, 172800];

/** @param {number} share */
const clamped = (share) => Math.max(0, Math.min(1, share));

/** @type {(axis: Axis, time: number) => number} */
export const xOnAxis = ({ recording, gutter, width }, time) => gutter + clamped(time / recording.duration) * (width - gutter);
/** @type {(axis: Axis, x: number) => number} */
export const timeOnAxis = ({ recording, gutter, width }, x) => clamped((x - gutter) / (width - gutter)) * recording.duration;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Axis} axis
 * @param {number} top
 */
export function drawTimeAxis(pen, axis, top) {
  const { recording: { start, duration }, gutter, width } = axis;
  const step = 1000 * (STEPS.find((s) => (s * 1000 * (width - gutter)) / duration > 80) ?? 604800);
  const local = start - (hasDate(start) ? 60e3 * new Date(start).getTimezoneOffset() : 0);
  pen.fillStyle = themeColour('faint');
  for (let time = step - (local % step); time < duration; time += step) {
    const isMidnight = hasDate(start) && (local + time) % 86400e3 === 0;
    const label = isMidnight ? dayText(start + time) : clockText(start + time).slice(0, step < 60e3 ? 8 : 5);
    const x = xOnAxis(axis, time);
    pen.fillRect(x, top, 1, 5);
    if (x + 4 + pen.measureText(label).width < width) pen.fillText(label, x + 4, top + 11);
  }
}

/**
 * Frames the chosen time, and fades the rest.
 * @param {CanvasRenderingContext2D} pen
 * @param {Axis} axis
 * @param {number} height
 * @param {import('../data/recording.js').Span} range
 */
export function drawRange(pen, axis, height, range) {
  const [left, right] = [xOnAxis(axis, range.from), xOnAxis(axis, range.to)];
  pen.fillStyle = themeColour('paper');
  pen.globalAlpha = 0.5;
  pen.fillRect(axis.gutter, 0, left - axis.gutter, height);
  pen.fillRect(right, 0, axis.width - right, height);
  pen.globalAlpha = 1;
  pen.lineWidth = 1;
  pen.strokeStyle = themeColour('accent');
  pen.strokeRect(left, 0.5, right - left, height);
}
