// One heap's gauges over the whole time, with a mark at each census.
import { watchedSpans } from '../data/coverage.js';
import { gaugeOf, holdersOf, valueAt } from '../data/heaps.js';
import { METRICS } from '../data/recording.js';
import { byId, element, freshCanvas, patch, showTooltip, swatch, themeColour } from '../dom.js';
import { bytesText, momentText } from '../words.js';
import { AXIS_HEIGHT, drawRange, drawTimeAxis, timeOnAxis, xOnAxis } from './axis.js';

/** @typedef {import('../data/heaps.js').Reading} Reading */

const HEIGHT = 150;
const GUTTER = 56;
const HEADROOM = 10;

const CURVES = [
  { title: 'Resident', metric: METRICS.memory, colour: 'faint' },
  { title: 'Heap used', metric: METRICS.heap, colour: 'accent' },
  { title: 'Alive', metric: METRICS.heapAlive, colour: 'origin0' },
  { title: 'Buffers', metric: METRICS.buffers, colour: 'good' },
];

/**
 * The least of 1, 2, 3, 4, 6, 8 or 10 times a power of ten that `value` does not pass.
 * @param {number} value
 */
function roundedUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 6, 8].find((factor) => factor * power >= value) ?? 10);
}

/**
 * Steps, since a reading holds until the next, and only within `span`.
 * @param {Reading[]} readings
 * @param {import('../data/recording.js').Span} span
 */
function stepsWithin(readings, { from, to }) {
  return readings.flatMap(({ time, value }, i) => {
    const [start, end] = [Math.max(time, from), Math.min(readings[i + 1]?.time ?? to, to)];
    return start < end ? [{ time: start, value }, { time: end, value }] : [];
  });
}

/**
 * @param {import('../data/selection.js').Selection} selection
 * @param {import('../data/heaps.js').Heap} heap
 */
export function renderMemoryChart({ recording, choice }, heap) {
  const curves = CURVES.map((curve) => ({ ...curve, gauge: gaugeOf(heap, curve.metric) })).filter(({ gauge }) => gauge?.readings.length);
  const canvas = byId('memory-chart');
  byId('memory-figure').hidden = !curves.length || !recording.duration;
  if (byId('memory-figure').hidden) return;
  const pen = freshCanvas('memory-chart', HEIGHT + AXIS_HEIGHT);
  const axis = { recording, gutter: GUTTER, width: canvas.clientWidth };
  const watched = watchedSpans(recording, { service: '', pid: heap.pid, thread: '', route: '' });
  const top = roundedUp(curves.flatMap(({ gauge }) => gauge?.readings ?? []).reduce((most, { value }) => Math.max(most, value), 1));
  /** @param {number} value */
  const yOf = (value) => HEIGHT - (value / top) * (HEIGHT - HEADROOM);

  for (const value of [0, top / 2, top]) {
    pen.fillStyle = themeColour('rule');
    pen.fillRect(GUTTER, Math.round(yOf(value)), axis.width, 1);
    pen.fillStyle = themeColour('faint');
    pen.fillText(bytesText(value), 0, yOf(value));
  }
  pen.lineWidth = 2;
  for (const { gauge, colour } of curves) {
    pen.strokeStyle = themeColour(colour);
    for (const span of watched) {
      pen.beginPath();
      for (const { time, value } of stepsWithin(gauge?.readings ?? [], span)) pen.lineTo(xOnAxis(axis, time), yOf(value));
      pen.stroke();
    }
  }
  const censuses = new Set(holdersOf(recording, heap).map(({ time }) => time));
  pen.fillStyle = themeColour('origin4');
  for (const time of censuses) pen.fillRect(xOnAxis(axis, time) - 4, HEIGHT - 8, 8, 8);
  drawTimeAxis(pen, axis, HEIGHT);
  if (choice.range) drawRange(pen, axis, HEIGHT, choice.range);

  patch(byId('memory-legend'), ...curves.map(({ title, colour }) => element('span', swatch(colour), title)),
    censuses.size ? element('span', swatch('origin4'), 'Census') : '');
  canvas.onpointerleave = (event) => showTooltip(event, '');
  canvas.onpointermove = (event) => {
    const time = timeOnAxis(axis, event.offsetX);
    const lines = curves.flatMap(({ title, gauge }) => {
      const value = valueAt(gauge, time);
      return value === undefined ? [] : [`${title} ${bytesText(value)}`];
    });
    const isWatched = watched.some(({ from, to }) => time >= from && time <= to);
    showTooltip(event, [momentText(recording, time), ...(isWatched ? lines : ['No data: not watched'])].join('\n'));
  };
}
