// The table of heaps, and of the chosen one its chart, its parts, and who holds what fills it.
import { aliveGrowth, chosenHeaps, gaugeOf, latestCensus, latestValue } from '../data/heaps.js';
import { METRICS, serviceOf } from '../data/recording.js';
import { actionButton, byId, element, patch, show } from '../dom.js';
import { lastResult, state, update } from '../state.js';
import { bytesText, countText, durationText, momentText, visibleText } from '../words.js';
import { renderMemoryChart } from './memory_chart.js';
import { longTable } from './table.js';

/**
 * @typedef {import('../data/selection.js').Selection} Selection
 * @typedef {import('../data/heaps.js').Heap} Heap
 */

const OPEN_HEAPS = 4;
const lastHeaps = lastResult();

/**
 * @param {Selection} selection
 * @param {Heap} heap
 */
const heapText = ({ recording }, { pid, thread }) => visibleText(`${serviceOf(recording, pid)} ${pid} ${thread}`.trim());

/**
 * @param {Selection} selection
 * @returns {import('./table.js').Column<Heap>[]}
 */
function heapColumns(selection) {
  const { range } = selection.choice;
  /** @type {(title: string, style: string, hint: string, valueOf: (heap: Heap) => number | undefined, sign?: string) => import('./table.js').Column<Heap>} */
  const column = (title, style, hint, valueOf, sign = '') => ({ title, style, hint, cell: (heap) => {
    const value = valueOf(heap);
    return value === undefined ? null : [(value < 0 ? '−' : sign) + bytesText(Math.abs(value))];
  } });
  /** @type {(metric: string, within?: typeof range) => (heap: Heap) => number | undefined} */
  const latest = (metric, within = range) => (heap) => latestValue(gaugeOf(heap, metric), within);
  return [
    { title: 'heap of', cell: (heap) => [actionButton('button.link.lead', () => update({ heap: heap.key }), heapText(selection, heap))] },
    column('used', 'number', 'Its objects, dead or alive', latest(METRICS.heap)),
    column('alive', 'number', 'What the latest major collection or census left', latest(METRICS.heapAlive)),
    column('growth', 'number', 'Of what is alive', (heap) => aliveGrowth(heap, range), '+'),
    column('heap limit', 'number.wide', "The old generation's, at which V8 gives up", latest(METRICS.heapLimit, null)),
    column('buffers', 'number.wide', 'What its objects keep outside the heap', latest(METRICS.buffers)),
    column('resident', 'number.wide', 'The whole process', latest(METRICS.memory)),
    column('cgroup limit', 'number.wide', 'At which the kernel kills the process', latest(METRICS.memoryLimit, null)),
  ];
}

/**
 * @param {Heap} heap
 * @param {string} title
 * @param {string} metric
 * @param {(labels: Record<string, string>, value: number) => string} format
 */
function partsLine({ gauges }, title, metric, format) {
  const parts = gauges.filter(({ name, value }) => name === metric && value).sort((a, b) => (b.value ?? 0) - (a.value ?? 0));
  const text = visibleText(parts.map(({ labels, value = 0 }) => format(labels, value)).join(', '));
  return text && element('p', element('span.faint', `${title} at the last reading: `), text);
}

/** @type {import('./table.js').Column<import('../data/recording.js').Holder>[]} */
const HOLDER_COLUMNS = [
  { title: 'size', style: 'number', hint: 'Of these objects themselves', cell: ({ bytes }) => [bytesText(bytes)] },
  { title: 'objects', style: 'number.wide', cell: ({ objects }) => [countText(objects)] },
  { title: 'growth', style: 'number.wide', hint: 'In objects, since the census before', cell: ({ growth, growthTime }) =>
    (growthTime ? [`${growth < 0 ? '−' : '+'}${countText(Math.abs(growth))} in ${durationText(growthTime)}`] : null) },
  { title: 'class', cell: ({ className }) => [visibleText(className)] },
  { title: 'held by', cell: ({ heldBy }) =>
    [heldBy ? element('code', visibleText(heldBy)) : element('span.faint', 'unknown, and garbage is counted: the heap could not be copied')] },
];

/**
 * @param {Selection} selection
 * @param {Heap} heap
 */
function censusPart({ recording, choice }, heap) {
  const rows = latestCensus(recording, heap, choice.range?.to ?? Infinity);
  if (!rows.length) {
    return [element('p.faint', 'No census of it by then. One is taken when a heap has grown, or by ', element('code', `nodeprof heap -p ${heap.pid}`), '.')];
  }
  return [
    element('h4', 'Who holds it', element('small.aside', ` From the census of ${momentText(recording, rows[0].time)}.`)),
    longTable({ name: 'holders', columns: HOLDER_COLUMNS, rows, open: rows.length, keyOf: ({ rank }) => String(rank) }),
  ];
}

/**
 * Those that grow come first, then the largest.
 * @param {Selection} selection
 */
function listHeaps({ recording, choice }) {
  return chosenHeaps(recording, choice)
    .map((heap) => ({ ...heap, growth: aliveGrowth(heap, choice.range) ?? 0, used: gaugeOf(heap, METRICS.heap)?.value ?? 0 }))
    .sort((a, b) => Math.max(b.growth, 0) - Math.max(a.growth, 0) || b.used - a.used);
}

/** @param {Selection} selection */
export function renderMemory(selection) {
  const rows = lastHeaps([selection], () => listHeaps(selection));
  const heap = rows.find(({ key }) => key === state.heap) ?? rows[0];
  byId('memory').hidden = !heap;
  if (!heap) return;
  patch(byId('heaps'), longTable({
    name: 'heaps',
    columns: heapColumns(selection),
    rows,
    open: OPEN_HEAPS,
    keyOf: ({ key }) => key,
    isChosen: (row) => rows.length > 1 && row === heap,
  }));
  patch(byId('memory-title'), heapText(selection, heap));
  renderMemoryChart(selection, heap);
  show('heap-parts',
    partsLine(heap, 'Spaces', METRICS.heapSpaces, ({ space }, bytes) => `${space} ${bytesText(bytes)}`),
    partsLine(heap, 'Handles', METRICS.handles, ({ type }, count) => `${countText(count)} ${type}`));
  show('holders', ...censusPart(selection, heap));
}
