// The table of processes: each one's load, and on the live page its state at this moment.
import { tallyProcesses, unmeasuredProcess } from '../data/tallies.js';
import { actionButton, element, show } from '../dom.js';
import { lastResult, state, update } from '../state.js';
import { bytesText, countText, durationText, exitText, momentText, percentText, visibleText } from '../words.js';
import { byText, longTable, shareBar } from './table.js';

/**
 * @typedef {import('../data/recording.js').Recording} Recording
 * @typedef {import('../data/tallies.js').ProcessTally} ProcessTally
 * @typedef {{name: string, detail: string}} Condition
 * @typedef {ProcessTally & {condition: Condition | null}} Row
 *
 * @typedef {object} Running what the service watches now, as html_write_running() writes it
 * @property {{pid: number, service: string, isUp: boolean}[]} processes
 * @property {{pid: number, thread: string, blocked: number}[]} loops `blocked` is in milliseconds
 *
 * @typedef {Running | 'unknown' | null} Present null on a page that is a file
 */

const OPEN_PROCESSES = 6;
const CONDITIONS = ['stuck', 'running', 'unknown', 'ended', 'unwatched'];
const lastTallies = lastResult();

/**
 * A worker that computes for long is doing its job, unless requests wait for it.
 * @param {Recording} recording
 * @param {Running['loops'][0]} loop
 */
const isStuck = ({ stalls }, { pid, thread, blocked }) =>
  blocked > 0 &&
  (thread === 'main' || stalls.some((stall) => stall.pid === pid && stall.thread === thread && stall.unfinished && !stall.isJob));

/**
 * @param {Recording} recording
 * @param {Running['loops']} loops of one process
 * @returns {Condition}
 */
function livingCondition(recording, loops) {
  const stuck = loops.find((loop) => isStuck(recording, loop));
  if (!stuck) return { name: 'running', detail: loops.length ? '' : 'its loop is not measured' };
  return { name: 'stuck', detail: `${stuck.thread === 'main' ? '' : `${visibleText(stuck.thread)} `}for ${durationText(stuck.blocked)}` };
}

/**
 * @param {Recording} recording
 * @param {Present} present
 * @returns {Row[]}
 */
function processRows(recording, present) {
  const tallies = new Map(lastTallies([recording], () => tallyProcesses(recording)));
  const running = present && present !== 'unknown' ? present : { processes: [], loops: [] };
  const isUp = new Map(running.processes.map((process) => [process.pid, process.isUp]));
  // One that has started since the recording was fetched.
  for (const { pid, service } of state.last ? running.processes : []) {
    if (isUp.get(pid) && !tallies.has(pid) && [service, ''].includes(state.service)) {
      tallies.set(pid, unmeasuredProcess({ pid, service, version: '' }));
    }
  }
  /** @type {(tally: ProcessTally) => Condition | null} */
  const conditionOf = ({ process: { pid }, exit }) => {
    if (isUp.get(pid)) return livingCondition(recording, running.loops.filter((loop) => loop.pid === pid));
    if (exit) return { name: 'ended', detail: `${exitText(exit)}, at ${momentText(recording, exit.time)}` };
    if (isUp.has(pid)) return { name: 'ended', detail: '' };
    if (present === 'unknown') return { name: 'unknown', detail: '' };
    return present && { name: 'unwatched', detail: 'it has ended, or is no longer a target' };
  };
  const isOfService = (/** @type {ProcessTally} */ { process }) =>
    !recording.services.includes(state.service) || process.service === state.service;
  return [...tallies.values()].filter(isOfService).map((tally) => ({ ...tally, condition: conditionOf(tally) }));
}

/**
 * @param {Row} a
 * @param {Row} b
 */
function urgentFirst(a, b) {
  /** @param {Row} row */
  const rank = ({ condition }) => CONDITIONS.indexOf(condition?.name ?? 'running');
  return rank(a) - rank(b) || (b.exit?.time ?? 0) - (a.exit?.time ?? 0) ||
    Math.sign(b.stalls?.count ?? 0) - Math.sign(a.stalls?.count ?? 0) ||
    byText(a.process.service, b.process.service) || a.process.pid - b.process.pid;
}

/**
 * The main thread's share, and under it that of the worker with the most, if that is more.
 * @param {import('../data/tallies.js').ThreadShare[]} threads
 */
function threadShares(threads) {
  if (!threads.length) return null;
  const most = threads.reduce((a, b) => (b.share > a.share ? b : a));
  return [...new Set([threads[0], most])].map(({ thread, share }) =>
    shareBar(share, `${thread === 'main' ? '' : `${visibleText(thread)} `}${percentText(share)}`));
}

/** @param {Row} row */
function processLink({ process: { pid, service, version } }) {
  const choose = () => update({ pid: state.pid === String(pid) ? '' : String(pid), thread: '', stall: '', zoom: '' });
  return [
    actionButton('button.link.lead', choose, `${visibleText(service)} ${pid}`),
    version && element('span.aside.wide', ` Node ${visibleText(version)}`),
  ];
}

/** @param {number} count */
const troubleCount = (count) => element(count ? 'span.bad' : 'span.faint', countText(count));

/** @type {import('./table.js').Column<Row>[]} */
const COLUMNS = [
  { title: 'process', cell: processLink },
  { title: 'state', cell: ({ condition }) =>
    condition && [element(`span.condition.${condition.name}`, condition.name), element('span.aside', ` ${condition.detail}`)] },
  { title: 'watched', style: 'number.wide', cell: ({ watched }) => (watched ? [durationText(watched)] : null) },
  { title: 'requests', style: 'number.wide', hint: 'Those that it answered', cell: ({ requests }) => requests && [countText(requests.count)] },
  { title: '5xx', style: 'number.wide', cell: ({ requests }) => requests && [troubleCount(requests.failed)] },
  { title: 'CPU', style: 'number', hint: 'Of one core, all threads together',
    cell: ({ cpu, watched }) => (cpu === null || !watched ? null : [percentText(cpu / watched)]) },
  { title: 'memory', style: 'number.wide', hint: 'Resident, at the last reading',
    cell: ({ memory }) => (memory === null ? null : [bytesText(memory)]) },
  { title: 'loop busy', style: 'number.wide', cell: ({ busy }) => threadShares(busy) },
  { title: 'in GC', style: 'number', cell: ({ gc }) => threadShares(gc) },
  { title: 'stalls', style: 'number', cell: ({ stalls }) => stalls && [troubleCount(stalls.count)] },
  { title: 'stalled', style: 'number.wide', cell: ({ stalls }) => (stalls?.count ? [durationText(stalls.duration)] : null) },
];

/**
 * @param {Recording} recording
 * @param {Present} present
 */
export function renderProcesses(recording, present) {
  const rows = processRows(recording, present).sort(urgentFirst);
  if (!rows.length) return show('processes');
  const counts = CONDITIONS.flatMap((name) => {
    const count = rows.filter(({ condition }) => condition?.name === name).length;
    return count && rows.length > 1 ? [`${count} ${name}`] : [];
  });
  show('processes', element('h2', 'Processes', element('small', counts.join(', '))), longTable({
    name: 'processes',
    columns: COLUMNS,
    rows,
    open: OPEN_PROCESSES,
    keyOf: ({ process }) => String(process.pid),
    isChosen: ({ process }) => String(process.pid) === state.pid,
  }));
}
