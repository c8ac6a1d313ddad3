// Each heap's readings over time, and its censuses.
import { isProcessChosen } from './choice.js';
import { METRICS } from './recording.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {import('./recording.js').Series} Series
 * @typedef {import('./recording.js').Span} Span
 * @typedef {{time: number, value: number}} Reading
 * @typedef {Series & {readings: Reading[]}} Gauge
 * @typedef {{key: string, pid: number, thread: string, gauges: Gauge[]}} Heap the main thread's has
 *   its process's gauges too
 */

const GAUGES = [METRICS.memory, METRICS.memoryLimit, METRICS.handles, METRICS.heap, METRICS.heapAlive, METRICS.heapLimit,
  METRICS.heapSpaces, METRICS.buffers];

/**
 * @param {Recording} recording
 * @param {import('./choice.js').Filter} filter
 */
export function chosenHeaps(recording, filter) {
  const { series, points, pointTimes } = recording;
  /** @type {Map<string, Heap>} */
  const heaps = new Map();
  const gaugeOf = series.map((each) => {
    const [pid, thread = 'main'] = [Number(each.labels.pid), each.labels.thread];
    if (!GAUGES.includes(each.name) || !isProcessChosen(recording, filter, pid)) return null;
    if (filter.thread && filter.thread !== thread) return null;
    const key = `${pid}-${thread}`;
    /** @type {Gauge} */
    const gauge = { ...each, readings: [] };
    if (!heaps.get(key)?.gauges.push(gauge)) heaps.set(key, { key, pid, thread, gauges: [gauge] });
    return gauge;
  });
  pointTimes.forEach((time, i) => gaugeOf[points.series[i]]?.readings.push({ time, value: points.value[i] }));
  for (const gauge of gaugeOf) gauge?.readings.sort((a, b) => a.time - b.time);
  return [...heaps.values()];
}

/**
 * @param {Heap} heap
 * @param {string} metric
 */
export const gaugeOf = ({ gauges }, metric) => gauges.find(({ name }) => name === metric);

/**
 * A reading holds until the next, since that of a process that stands still is not repeated.
 * @param {Gauge | undefined} gauge
 * @param {number} time
 */
export const valueAt = (gauge, time) => gauge?.readings.filter((reading) => reading.time <= time).pop()?.value;

/**
 * At the end of the range, or with none at the last reading.
 * @param {Gauge | undefined} gauge
 * @param {Span | null} range
 */
export const latestValue = (gauge, range) => (range ? valueAt(gauge, range.to) : gauge?.value);

/**
 * By how much what is alive grew; undefined where no collection or census shows a change. As in the
 * findings, the first size stands for what was alive before any of those, and can only understate it.
 * @param {Heap} heap
 * @param {Span | null} range
 */
export function aliveGrowth(heap, range) {
  const alive = gaugeOf(heap, METRICS.heapAlive);
  const used = gaugeOf(heap, METRICS.heap);
  const firstUsed = valueAt(used, range?.from ?? 0) ?? used?.readings[0]?.value ?? Infinity;
  const first = valueAt(alive, range?.from ?? 0) ?? Math.min(firstUsed, alive?.readings[0]?.value ?? NaN);
  return ((latestValue(alive, range) ?? NaN) - first) || undefined;
}

/**
 * The rows of all its censuses.
 * @param {Recording} recording
 * @param {Heap} heap
 */
export const holdersOf = ({ holders }, heap) => holders.filter(({ pid, thread }) => pid === heap.pid && thread === heap.thread);

/**
 * The rows of its latest census up to that time. One that names holders goes before one that does not.
 * @param {Recording} recording
 * @param {Heap} heap
 * @param {number} until
 */
export function latestCensus(recording, heap, until) {
  const rows = holdersOf(recording, heap).filter(({ time }) => time <= until).sort((a, b) => a.time - b.time || a.rank - b.rank);
  const latest = rows.filter(({ heldBy }) => heldBy).pop() ?? rows.at(-1);
  return rows.filter(({ time }) => time === latest?.time);
}
