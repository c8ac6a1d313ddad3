// The table of functions, and the chosen one's hot lines, callers and tiers.
import { functionCosts, splitFunction } from '../data/costs.js';
import { TIERS } from '../data/recording.js';
import { searchMatches } from '../data/search.js';
import { actionButton, byId, element, patch, show, swatch } from '../dom.js';
import { lastResult, state, stateOf, update } from '../state.js';
import { isHandful, placeText, shareText, weightText } from '../words.js';
import { revealFunction } from './flame.js';
import { byText, longTable, shareBar, sortedRows } from './table.js';

/**
 * @typedef {import('../data/selection.js').Selection} Selection
 * @typedef {import('../data/recording.js').Fn} Fn
 * @typedef {import('../data/costs.js').Cost} Cost
 */

const OPEN_FUNCTIONS = 15;
const LISTED_PARTS = 6;
const lastList = lastResult();

/**
 * @param {Selection} selection
 * @param {number} part
 * @param {number} whole
 */
const shareOf = ({ profile }, part, whole) =>
  shareBar(isHandful(whole, profile) ? 0 : part / whole, shareText(part, whole, profile));

/** @param {Fn} fn */
function functionLink(fn) {
  const choose = () => {
    update({ fn: fn.key });
    revealFunction(fn);
  };
  return actionButton('button.link', choose, swatch(`origin${fn.origin}`), fn.name);
}

/**
 * @param {Selection} selection
 * @param {Cost} cost
 */
function functionCard(selection, { fn, self, total }) {
  const { profile, recording: { fns } } = selection;
  const { lines, awaitLines, callers, awaiters, tiers } = splitFunction(selection, fn);
  /** @type {(title: string, sums: Map<number, number>, whole: number, label: (key: number) => import('../dom.js').Child[]) => Node[]} */
  const parts = (title, sums, whole, label) => {
    const rows = [...sums].sort((a, b) => b[1] - a[1]).slice(0, LISTED_PARTS).map(([key, weight]) =>
      element('tr', element('td.number', shareOf(selection, weight, whole)), element('td', ...label(key))));
    return rows.length ? [element('h4', title), element('table', ...rows)] : [];
  };
  /** @param {number} id */
  const callerLabel = (id) => [functionLink(fns[id]), element('span.faint', ` ${placeText(fns[id])}`)];
  return [
    element('h3', fn.name),
    element('p', element('code', placeText(fn))),
    element('p.faint', `Self: ${weightText(self, profile)}. Total: ${weightText(total, profile)}.`),
    ...parts(profile.event === 'cpu' ? 'Hot lines' : 'Lines', lines, total, (line) => [placeText(fn, line)]),
    ...parts('Awaiting at', awaitLines, total, (line) => [placeText(fn, line)]),
    ...parts('Called from', callers, total, callerLabel),
    ...parts('Awaited by', awaiters, total, callerLabel),
    ...parts('Compiler tier', tiers, self, (tier) => [TIERS[tier]]),
  ];
}

/**
 * @param {Selection} selection
 * @returns {import('./table.js').Column<Cost>[]}
 */
const functionColumns = (selection) => [
  { title: 'self', style: 'number', order: (a, b) => a.self - b.self || a.total - b.total,
    cell: ({ self }) => [shareOf(selection, self, selection.total)] },
  { title: 'total', style: 'number', order: (a, b) => a.total - b.total || a.self - b.self,
    cell: ({ total }) => [shareOf(selection, total, selection.total)] },
  { title: 'function', style: 'clipped', order: (a, b) => byText(a.fn.name, b.fn.name), cell: ({ fn }) => [functionLink(fn)] },
  { title: 'file', style: 'clipped.path.faint.wide', order: (a, b) => byText(a.fn.file, b.fn.file) || a.fn.line - b.fn.line,
    cell: ({ fn }) => [Object.assign(element('bdi', placeText(fn)), { title: placeText(fn) })] },
];

/** @param {Selection} selection */
function listFunctions(selection) {
  const found = functionCosts(selection).filter(({ fn }) => !state.search || searchMatches(selection).has(fn));
  const scripts = found.filter(({ fn }) => fn.isScript);
  return sortedRows(functionColumns(selection), state.native || !scripts.length ? found : scripts, state.sort);
}

/** @param {Selection} selection */
export function renderFunctions(selection) {
  const rows = lastList([selection, stateOf('sort', 'search', 'native', 'frames', 'folded')], () => listFunctions(selection));
  const chosen = functionCosts(selection).find(({ fn }) => fn.key === state.fn) ?? rows[0];
  byId('functions-section').hidden = !selection.total;
  patch(byId('functions'), longTable({
    name: 'functions',
    columns: functionColumns(selection),
    rows,
    open: OPEN_FUNCTIONS,
    keyOf: ({ fn }) => fn.key,
    isChosen: (cost) => cost === chosen,
    sortKey: 'sort',
  }));
  show('function', ...(chosen ? functionCard(selection, chosen) : []));
}
