// Latency by route, GC kind and the rest, for the chosen time.
import { actionButton, byId, element, tableOf } from './dom.js';
import { chosenRange, isSeriesChosen } from './selection.js';
import { update } from './state.js';
import { countText, durationText, visibleText } from './words.js';

/** @typedef {import('./data.js').Recording} Recording */

const HISTOGRAM_BARS = 40;
const OPEN_HISTOGRAMS = 12;

export class Histogram {
  /** @param {number[]} bounds */
  constructor(bounds) {
    this.bounds = bounds;
    /** @type {Map<number, number>} */
    this.buckets = new Map();
    this.count = this.sum = this.max = 0;
  }

  /**
   * @param {[number, number][]} buckets
   * @param {number} sum
   * @param {number} max
   */
  add(buckets, sum, max) {
    for (const [bucket, count] of buckets) {
      this.buckets.set(bucket, (this.buckets.get(bucket) ?? 0) + count);
      this.count += count;
    }
    this.sum += sum;
    this.max = Math.max(this.max, max);
  }

  /**
   * @param {Recording['points']} points
   * @param {number} i
   */
  addPoint(points, i) {
    this.add([[points.bucket[i], points.count[i]]], points.value[i] / 1e6, points.max[i]);
  }

  /**
   * As histogram_quantile() has it, so that the page and the terminal agree.
   * @param {number} quantile
   */
  quantile(quantile) {
    let rank = Math.max(Math.ceil(quantile * this.count), 1);
    if (rank >= this.count) return this.max;
    for (const [bucket, count] of [...this.buckets].sort((a, b) => a[0] - b[0])) {
      const low = this.bounds[bucket - 1] ?? 0;
      const high = Math.min(this.bounds[bucket], this.max);
      if (rank <= count) return Math.min(high, low + ((high - low) * (rank - 0.5)) / count);
      rank -= count;
    }
    return this.max;
  }
}

/** @type {[title: string, metric: string, rowName: (labels: Record<string, string>) => string][]} */
const HISTOGRAM_SECTIONS = [
  ['HTTP requests served', 'http_server_request_duration_seconds',
    (l) => `${l.http_request_method} ${l.http_route} ${l.http_response_status_code}`],
  ['Queued until Node read them', 'nodeprof_http_queue_seconds', () => 'all requests'],
  ['HTTP requests made', 'http_client_request_duration_seconds',
    (l) => `${l.http_request_method} ${l.server_address}:${l.server_port} ${l.http_response_status_code}`],
  ['Waits for peers', 'nodeprof_peer_wait_seconds', (l) => `${l.server_address}:${l.server_port}`],
  ['Event loop turns', 'nodeprof_eventloop_block_seconds', (l) => l.thread],
  ['GC pauses', 'nodejs_gc_duration_seconds', (l) => l.kind],
  ['Calls', 'nodeprof_event_duration_seconds', (l) => `${l.event} ${l.name}`],
];

/**
 * @param {Recording} recording
 * @param {typeof HISTOGRAM_SECTIONS[0]} section
 */
function histogramRows(recording, [, metric, rowName]) {
  const { points, step } = recording;
  const range = step ? chosenRange(recording) : null;
  /** @type {Map<string, {name: string, labels: Record<string, string>, histogram: Histogram}>} */
  const rows = new Map();
  const histogramOf = recording.series.map((series) => {
    if (series.name !== metric || !isSeriesChosen(recording, series)) return null;
    const name = visibleText(rowName(series.labels));
    const row = rows.get(name) ?? { name, labels: series.labels, histogram: new Histogram(recording.bounds) };
    rows.set(name, row);
    if (!range) row.histogram.add(series.buckets ?? [], series.sum ?? 0, series.max ?? 0);
    return row.histogram;
  });
  points.time.forEach((time, i) => {
    if (range && time + step > range.from && time < range.to) histogramOf[points.series[i]]?.addPoint(points, i);
  });
  return [...rows.values()].filter((row) => row.histogram.count).sort((a, b) => b.histogram.sum - a.histogram.sum);
}

/**
 * Heights go by the square root, or the slow few would not show beside the fast many.
 * @param {Histogram} histogram
 * @param {number} lowest bucket
 * @param {number} width in buckets, of a bar
 */
function histogramBars({ buckets, bounds }, lowest, width) {
  const counts = new Array(HISTOGRAM_BARS).fill(0);
  for (const [bucket, count] of buckets) counts[Math.floor((bucket - lowest) / width)] += count;
  const most = Math.max(...counts);
  return element('div.bars', ...counts.map((count, i) => {
    const bar = element('span');
    const last = Math.min(lowest + (i + 1) * width, bounds.length) - 1;
    if (!count) return bar;
    bar.style.height = `max(2px, ${100 * Math.sqrt(count / most)}%)`;
    bar.title = `${countText(count)} from ${durationText(bounds[lowest + i * width - 1] ?? 0)} to ${durationText(bounds[last])}`;
    return bar;
  }));
}

/**
 * @param {Recording} recording
 * @param {ReturnType<typeof histogramRows>} rows
 * @param {number} limit
 * @returns {HTMLElement}
 */
function histogramTable(recording, rows, limit) {
  const { bounds } = recording;
  const used = [...new Set(rows.flatMap(({ histogram }) => [...histogram.buckets.keys()]))];
  const lowest = Math.min(...used);
  const width = Math.ceil((Math.max(...used) - lowest + 1) / HISTOGRAM_BARS);
  const marks = [0, 0.5, 1].map((at) => Math.min(lowest + at * width * HISTOGRAM_BARS, bounds.length - 2));
  const axis = element('div.axis', ...marks.map((bucket) => element('span', durationText(bounds[bucket - 1] ?? 0))));
  const headings = ['count', 'p50', 'p99', 'max', 'in all'].map((title) => element('th.number', title));

  const node = element('div', tableOf(
    [element('th'), ...headings, element('th', axis)],
    rows.slice(0, limit).map(({ name, labels, histogram }) => {
      const route = `${labels.http_request_method} ${labels.http_route}`;
      const durations = [histogram.quantile(0.5), histogram.quantile(0.99), histogram.max, histogram.sum];
      return element('tr',
        element('td', labels.http_route ? actionButton('button.link', () => update({ route }), name) : name),
        element('td.number', countText(histogram.count)),
        ...durations.map((ms) => element('td.number', durationText(ms))),
        element('td', histogramBars(histogram, lowest, width)));
    })));
  if (rows.length > limit) {
    const more = () => node.replaceWith(histogramTable(recording, rows, limit * 10));
    node.append(actionButton('button', more, `Show more of the ${countText(rows.length)}`));
  }
  return node;
}

/** @param {Recording} recording */
export function renderHistograms(recording) {
  let caveat = '';
  if (chosenRange(recording)) {
    caveat = recording.step
      ? `For the chosen time, widened to whole steps of ${durationText(recording.step)}.`
      : 'For the whole time: this recording has no finer record.';
  }
  byId('histograms').replaceChildren(...HISTOGRAM_SECTIONS.flatMap((section) => {
    const rows = histogramRows(recording, section);
    const heading = element('h2', section[0], element('small', caveat));
    return rows.length ? [heading, histogramTable(recording, rows, OPEN_HISTOGRAMS)] : [];
  }));
}
