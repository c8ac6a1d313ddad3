// The table of functions, and the chosen one's hot lines, callers and tiers.
import { functionCosts, splitFunction } from './costs.js';
import { TIERS } from './data.js';
import { actionButton, byId, element, swatch, tableOf } from './dom.js';
import { revealFunction } from './flame.js';
import { searchMatcher } from './selection.js';
import { lastResult, state, stateOf, update } from './state.js';
import { countText, percentText, placeText, weightText } from './words.js';

/**
 * @typedef {import('./selection.js').Selection} Selection
 * @typedef {import('./data.js').Fn} Fn
 * @typedef {import('./costs.js').Cost} Cost
 */

const OPEN_FUNCTIONS = 15;
const LISTED_PARTS = 6;

/** @type {Record<string, (a: Cost, b: Cost) => number>} */
const FUNCTION_ORDERS = {
  self: (a, b) => a.self - b.self || a.total - b.total,
  total: (a, b) => a.total - b.total || a.self - b.self,
  function: (a, b) => Number(a.fn.name > b.fn.name) - Number(a.fn.name < b.fn.name),
  file: (a, b) => Number(a.fn.file > b.fn.file) - Number(a.fn.file < b.fn.file) || a.fn.line - b.fn.line,
};

/** @type {Cost[]} */
let listedCosts = [];
let listLimit = OPEN_FUNCTIONS;
const lastList = lastResult();

/** @param {number} share */
function shareCell(share) {
  const bar = element('span.share', percentText(share));
  bar.style.setProperty('--share', `${100 * share}%`);
  return element('td.number', bar);
}

/** @param {Fn} fn */
function functionLink(fn) {
  const choose = () => {
    update({ fn: fn.key });
    revealFunction(fn);
  };
  const link = actionButton('button.link', choose, swatch(fn.origin), fn.name);
  link.dataset.focus = fn.key;
  return link;
}

/**
 * @param {string} title
 * @param {Map<number, number>} sums
 * @param {number} whole
 * @param {(key: number) => import('./dom.js').Child[]} label
 */
function partsTable(title, sums, whole, label) {
  const rows = [...sums].sort((a, b) => b[1] - a[1]).slice(0, LISTED_PARTS)
    .map(([key, weight]) => element('tr', shareCell(weight / whole), element('td', ...label(key))));
  return rows.length ? [element('h4', title), element('table', ...rows)] : [];
}

/**
 * @param {Selection} selection
 * @param {Cost} cost
 */
function functionCard(selection, { fn, self, total }) {
  const { profile, recording: { fns } } = selection;
  const { lines, callers, tiers } = splitFunction(selection, fn);
  return [
    element('h3', fn.name),
    element('p', element('code', placeText(fn))),
    element('p.faint', `Self: ${weightText(self, profile)}. Total: ${weightText(total, profile)}.`),
    ...partsTable('Hot lines', lines, total, (line) => [placeText(fn, line)]),
    ...partsTable('Called from', callers, total, (id) =>
      [functionLink(fns[id]), element('span.faint', ` ${placeText(fns[id])}`)]),
    ...partsTable('Compiler tier', tiers, self, (tier) => [TIERS[tier]]),
  ];
}

/** @param {string} column */
function sortHeading(column) {
  const isNumber = column === 'self' || column === 'total';
  const [first, second] = isNumber ? [`-${column}`, column] : [column, `-${column}`];
  const link = actionButton('button.link', () => update({ sort: state.sort === first ? second : first }), column);
  link.dataset.focus = column;
  const heading = element(isNumber ? 'th.number' : 'th', link);
  if (state.sort === column) heading.ariaSort = 'ascending';
  if (state.sort === `-${column}`) heading.ariaSort = 'descending';
  return heading;
}

/** @param {Selection} selection */
function listFunctions(selection) {
  const column = state.sort.replace('-', '');
  const order = Object.hasOwn(FUNCTION_ORDERS, column) ? FUNCTION_ORDERS[column] : FUNCTION_ORDERS.self;
  const matches = searchMatcher();
  const found = functionCosts(selection).filter(({ fn }) => !state.search || matches(fn));
  const scripts = found.filter(({ fn }) => fn.isScript);
  const listed = state.native || !scripts.length ? found : scripts;
  return listed.sort(state.sort.startsWith('-') ? (a, b) => order(b, a) : order);
}

/** @param {Selection} selection */
export function renderFunctions(selection) {
  lastList([selection, stateOf('sort', 'search', 'native')], () => (listedCosts = listFunctions(selection)));
  const chosen = functionCosts(selection).find(({ fn }) => fn.key === state.fn) ?? listedCosts[0];
  const rows = listedCosts.slice(0, listLimit).map((cost) => element(cost === chosen ? 'tr.chosen' : 'tr',
    shareCell(cost.self / selection.total),
    shareCell(cost.total / selection.total),
    element('td', functionLink(cost.fn)),
    element('td.faint', placeText(cost.fn))));
  const showMore = () => {
    listLimit *= 5;
    renderFunctions(selection);
  };
  byId('functions-section').hidden = !selection.total;
  byId('functions').replaceChildren(
    tableOf(Object.keys(FUNCTION_ORDERS).map(sortHeading), rows),
    rows.length < listedCosts.length ? actionButton('button', showMore, `Show more of the ${countText(listedCosts.length)}`) : '');
  byId('function').replaceChildren(...(chosen ? functionCard(selection, chosen) : []));
}
