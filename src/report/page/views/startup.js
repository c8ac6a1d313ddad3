// Where a command's start-up went, by package.
import { actionButton, byId, element, keyed, show } from '../dom.js';
import { update } from '../state.js';
import { durationText, percentText } from '../words.js';
import { longTable, shareBar } from './table.js';

/**
 * @typedef {import('../data/recording.js').Recording} Recording
 * @typedef {import('../data/recording.js').Startup} Startup
 */

const OPEN_PARTS = 6;

/**
 * Chooses its time.
 * @param {Recording} recording
 * @param {Startup} startup
 * @param {string} search
 */
export function showStartup({ start }, { time, duration }, search = '') {
  const [from, to] = [Math.floor(start + time), Math.ceil(start + time + duration)].map(String);
  update({ from, to, search, stall: '', pid: '', thread: '', route: '', event: 'cpu', zoom: '', fn: '' });
  byId(byId('flame-section').hidden ? 'filters' : 'flame-section').scrollIntoView();
}

/**
 * @param {Recording} recording
 * @param {Startup} startup
 */
function startupPart(recording, startup) {
  /** @type {import('./table.js').Column<Startup['parts'][0]>[]} */
  const columns = [
    { title: 'took', style: 'number', cell: ({ duration }) => [durationText(duration)] },
    { title: 'share', style: 'number', cell: ({ duration }) => [shareBar(duration / startup.duration, percentText(duration / startup.duration))] },
    { title: 'in', cell: ({ name, isPackage }) =>
      [isPackage ? actionButton('button.link.lead', () => showStartup(recording, startup, `node_modules/${name}/`), name) : name] },
  ];
  const hint = `${durationText(startup.duration)} until it listened. Click a package to find it in that time's flame graph.`;
  return [
    keyed(`${startup.pid}`, element('h2', 'Start-up', element('small', hint))),
    longTable({ name: `startup ${startup.pid}`, columns, rows: startup.parts, open: OPEN_PARTS, keyOf: ({ name }) => name }),
  ];
}

/** @param {Recording} recording */
export const renderStartups = (recording) =>
  show('startups', ...recording.startups.filter(({ parts }) => parts.length).flatMap((startup) => startupPart(recording, startup)));
