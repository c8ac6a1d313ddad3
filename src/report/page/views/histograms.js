// Latency by route and status, by GC kind and the rest, for the chosen time.
import { isSeriesChosen, sharedProcessCount } from '../data/choice.js';
import { Histogram } from '../data/histogram.js';
import { METRICS, routeOf } from '../data/recording.js';
import { element, keyed, show } from '../dom.js';
import { countText, durationText, visibleText } from '../words.js';
import { longTable } from './table.js';

/**
 * @typedef {import('../data/recording.js').Recording} Recording
 * @typedef {import('../data/recording.js').Series} Series
 * @typedef {import('../data/choice.js').Choice} Choice
 * @typedef {{service: string, name: string, hasFailed?: boolean, histogram: Histogram}} Row
 */

const HISTOGRAM_BARS = 40;
const OPEN_ROWS = 12;

/** @param {Series['labels']} labels */
const peerOf = ({ server_address: address, server_port: port }) =>
  (Number(port) ? `${address.includes(':') && address[0] !== '[' ? `[${address}]` : address}:${port}` : address);

/** @type {[title: string, metric: string, rowName: (labels: Series['labels'], series: Series) => string][]} */
const SECTIONS = [
  ['HTTP requests served', METRICS.requests, (l, series) => `${routeOf(series)} ${l.http_response_status_code}`],
  ['Queued until Node read them', 'nodeprof_http_queue_seconds', () => 'all requests'],
  ['HTTP requests made', 'http_client_request_duration_seconds',
    (l) => `${l.http_request_method} ${peerOf(l)} ${l.http_response_status_code}`],
  ['gRPC calls served', METRICS.rpcServed, (l) => `${l.rpc_method} ${l.rpc_status_code}`],
  ['gRPC calls made', 'rpc_client_call_duration_seconds', (l) => `${l.rpc_method} ${l.rpc_status_code}`],
  ['Database calls', METRICS.statements, (l) => `${l.db_query_text} (${l.db_system_name} ${peerOf(l)}) ${l.error_type}`.trim()],
  ['Waits for peers', 'nodeprof_peer_wait_seconds', peerOf],
  ['Event loop turns', METRICS.loopTurns, (l) => l.thread],
  ['GC pauses', METRICS.gcPauses, (l) => l.kind],
  ['Calls', 'nodeprof_event_duration_seconds', (l) => `${l.event} ${l.name}`],
];

/**
 * @param {Recording} recording
 * @param {Choice} choice
 * @param {typeof SECTIONS[0]} section
 */
function histogramRows(recording, choice, [, metric, rowName]) {
  const { points, pointTimes, step } = recording;
  const range = recording.hasBucketPoints ? choice.range : null;
  /** @type {Map<string, Row>} */
  const rows = new Map();
  const histogramOf = recording.series.map((series) => {
    if (series.name !== metric || !isSeriesChosen(recording, choice, series)) return null;
    const [service, name] = [series.labels.service, `${rowName(series.labels, series)}${series.labels.held ? ', held on purpose' : ''}`].map(visibleText);
    const row = rows.get(`${service}\n${name}`) ?? { service, name, hasFailed: series.hasFailed, histogram: new Histogram(recording.bounds) };
    rows.set(`${service}\n${name}`, row);
    if (!range) row.histogram.addSeries(series);
    return row.histogram;
  });
  if (range && rows.size) {
    pointTimes.forEach((time, i) => {
      if (time + step > range.from && time < range.to) histogramOf[points.series[i]]?.addPoint(points, i);
    });
  }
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
 * @param {string} metric
 * @param {Row[]} rows
 */
function histogramTable({ bounds, services }, metric, rows) {
  const used = [...new Set(rows.flatMap(({ histogram }) => [...histogram.buckets.keys()]))];
  const lowest = Math.min(...used);
  const width = Math.ceil((Math.max(...used) - lowest + 1) / HISTOGRAM_BARS);
  const marks = [0, 0.5, 1].map((at) => Math.min(lowest + at * width * HISTOGRAM_BARS, bounds.length - 2));
  const axis = element('div.axis', ...marks.map((bucket) => element('span', durationText(bounds[bucket - 1] ?? 0))));

  /** @type {import('./table.js').Column<Row>[]} */
  const columns = [
    { title: '', cell: ({ service, name, hasFailed }) =>
      [hasFailed ? element('span.bad', name) : name, services.length > 1 ? element('span.aside', ` ${service}`) : ''] },
    { title: 'count', style: 'number', cell: ({ histogram }) => [countText(histogram.count)] },
    { title: 'p50', style: 'number', cell: ({ histogram }) => [durationText(histogram.quantile(0.5))] },
    { title: 'p99', style: 'number', cell: ({ histogram }) => [durationText(histogram.quantile(0.99))] },
    { title: 'max', style: 'number.wide', cell: ({ histogram }) => [durationText(histogram.max)] },
    { title: 'in all', style: 'number.wide', cell: ({ histogram }) => [durationText(histogram.sum)] },
    { title: axis, style: 'chart.wide', cell: ({ histogram }) => [histogramBars(histogram, lowest, width)] },
  ];
  return longTable({ name: metric, columns, rows, open: OPEN_ROWS, keyOf: ({ service, name }) => `${service} ${name}` });
}

/**
 * They have no duration, so only a count.
 * @param {Recording} recording
 * @param {Choice} choice
 */
function failedCallsPart(recording, choice) {
  const { series, points, pointTimes, step, services } = recording;
  const range = recording.hasBucketPoints ? choice.range : null;
  const counts = series.map(({ value = 0 }) => (range ? 0 : value));
  pointTimes.forEach((time, i) => {
    if (range && time + step > range.from && time < range.to) counts[points.series[i]] += points.value[i];
  });
  const rows = series
    .flatMap((each, i) => (each.name === METRICS.failedCalls && counts[i] && isSeriesChosen(recording, choice, each) ? [{ l: each.labels, count: counts[i] }] : []))
    .map(({ l, count }) => ({ count, name: visibleText(`${peerOf(l)} ${l.error_type}${services.length > 1 ? `, from ${l.service}` : ''}`) }))
    .sort((a, b) => b.count - a.count);
  /** @type {import('./table.js').Column<typeof rows[0]>[]} */
  const columns = [
    { title: '', cell: ({ name }) => [name] },
    { title: 'count', style: 'number', cell: ({ count }) => [element('span.bad', countText(count))] },
  ];
  return rows.length ? [
    keyed(METRICS.failedCalls, element('h2', 'Calls that got no answer', element('small', caveatText(recording, choice)))),
    longTable({ name: METRICS.failedCalls, columns, rows, open: OPEN_ROWS, keyOf: ({ name }) => name }),
  ] : [];
}

/**
 * @param {Recording} recording
 * @param {Choice} choice
 */
function caveatText(recording, choice) {
  const sharing = sharedProcessCount(recording, choice);
  const time = recording.hasBucketPoints
    ? `For the chosen time, widened to whole steps of ${durationText(recording.step)}.`
    : 'For the whole time: this recording has no finer record.';
  return `${choice.range ? time : ''} ${sharing > 1 ? `Of all ${sharing} processes of the service, not this one alone.` : ''}`;
}

/** @param {import('../data/selection.js').Selection} selection */
export function renderHistograms({ recording, choice }) {
  const caveat = caveatText(recording, choice).trim();
  show('histograms', ...failedCallsPart(recording, choice), ...SECTIONS.flatMap((section) => {
    const [title, metric] = section;
    const rows = histogramRows(recording, choice, section);
    const heading = keyed(metric, element('h2', title, element('small', caveat)));
    return rows.length ? [heading, histogramTable(recording, metric, rows)] : [];
  }));
}
