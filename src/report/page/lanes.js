// What the timeline's lanes show. A lane that was not measured is left out.
import { Histogram } from './histograms.js';
import { isSeriesChosen, sampleFilter } from './selection.js';
import { bytesText, durationText } from './words.js';

/**
 * @typedef {import('./data.js').Recording} Recording
 * @typedef {{time: number, value: number}} Bar
 * @typedef {{title: string, step: number, bars: Bar[], top: number, colour: string,
 *   format: (value: number) => string}} Lane
 */

const CPU_BARS = 240;
const SAMPLES_IN_A_FULL_BAR = 20;

/**
 * The indexes of a metric's points, by step, in the order of time.
 * @param {Recording} recording
 * @param {string} metric
 */
function pointsByStep(recording, metric) {
  const wanted = recording.series.map((series) => series.name === metric && isSeriesChosen(recording, series));
  /** @type {Map<number, number[]>} */
  const steps = new Map();
  recording.points.time.forEach((time, i) => {
    if (wanted[recording.points.series[i]] && !steps.get(time)?.push(i)) steps.set(time, [i]);
  });
  return [...steps].sort((a, b) => a[0] - b[0]);
}

/** @param {Recording} recording */
function cpuBars(recording) {
  const { points, ticks, tickTimes, duration } = recording;
  const index = recording.profiles.findIndex(({ event, period }) => event === 'cpu' && period);
  if (index >= 0 && recording.timedTotals[index] > 0.9 * recording.totals[index]) {
    const { period } = recording.profiles[index];
    const count = Math.max(1, Math.min(CPU_BARS, Math.floor(duration / period / SAMPLES_IN_A_FULL_BAR)));
    const step = duration / count;
    const bars = Array.from({ length: count }, (_, i) => ({ time: i * step, value: 0 }));
    const isChosen = sampleFilter(recording, index);
    ticks.sample.forEach((sample, i) => {
      const bar = bars[Math.floor(tickTimes[i] / step)];
      if (bar && isChosen(sample)) bar.value += (ticks.weight[i] * period) / step;
    });
    return { step, bars };
  }

  /** @type {Map<number, number>} */
  const lastPoint = new Map();
  const bars = pointsByStep(recording, 'process_cpu_seconds_total').map(([time, members]) => {
    let value = 0;
    for (const i of members) {
      const last = lastPoint.get(points.series[i]);
      if (last !== undefined) value += (1000 * (points.value[i] - points.value[last])) / (time - points.time[last]);
      lastPoint.set(points.series[i], i);
    }
    return { time, value };
  });
  return { step: recording.step, bars: bars.slice(1) };
}

/**
 * @param {Recording} recording
 * @returns {Lane[]}
 */
export function timelineLanes(recording) {
  const { points, step } = recording;
  /** @type {(metric: string, combine: (members: number[]) => number) => {step: number, bars: Bar[]}} */
  const barsOf = (metric, combine) => ({
    step,
    bars: pointsByStep(recording, metric).map(([time, members]) => ({ time, value: combine(members) })),
  });
  /** @type {(members: number[]) => number} */
  const sum = (members) => members.reduce((total, i) => total + points.value[i], 0);
  /** @type {(column: number[]) => (members: number[]) => number} */
  const greatest = (column) => (members) => members.reduce((most, i) => Math.max(most, column[i]), 0);
  /** @type {(members: number[]) => number} */
  const p99 = (members) => {
    const histogram = new Histogram(recording.bounds);
    for (const i of members) histogram.addPoint(points, i);
    return histogram.quantile(0.99);
  };
  /** @type {(share: number) => string} */
  const percent = (share) => `${Math.round(100 * share)}%`;

  return [
    { title: 'CPU', top: 1, colour: 'origin0', format: percent, ...cpuBars(recording) },
    { title: 'Memory', top: 0, colour: 'origin3', format: bytesText,
      ...barsOf('process_resident_memory_bytes', sum) },
    { title: 'Loop busy', top: 1, colour: 'origin2', format: percent,
      ...barsOf('nodejs_eventloop_utilization_ratio', greatest(points.value)) },
    { title: 'GC pause', top: 0, colour: 'origin4', format: durationText,
      ...barsOf('nodejs_gc_duration_seconds', greatest(points.max)) },
    { title: 'Request p99', top: 0, colour: 'origin1', format: durationText,
      ...barsOf('http_server_request_duration_seconds', p99) },
  ]
    .filter(({ bars }) => bars.length)
    .map((lane) => ({ ...lane, top: lane.bars.reduce((top, { value }) => Math.max(top, value), lane.top) }));
}
