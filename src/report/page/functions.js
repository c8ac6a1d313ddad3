// The table of functions, and the chosen one's hot lines, callers and tiers.
import { APPLICATION, TIERS } from './data.js';
import { actionButton, byId, element, swatch, tableOf } from './dom.js';
import { revealFunction } from './flame.js';
import { searchMatcher } from './selection.js';
import { lastResult, state, stateOf, update } from './state.js';
import { countText, percentText, placeText, weightText } from './words.js';

/**
 * @typedef {import('./selection.js').Selection} Selection
 * @typedef {import('./data.js').Fn} Fn
 * @typedef {{fn: Fn, self: number, total: number}} Cost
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
let functionCosts = [];
/** @type {Cost[]} */
let listedCosts = [];
let listLimit = OPEN_FUNCTIONS;
const [lastCosts, lastList] = [0, 0].map(lastResult);

/**
 * The same sums as summary_profile.c's.
 * @param {Selection} selection
 */
function sumFunctions({ recording: { fns, fnOf, callerOf, scriptOf }, stackWeights }) {
  const costs = fns.map((fn) => ({ fn, self: 0, total: 0 }));
  const totals = stackWeights.slice();
  const [firstChild, nextSibling] = [0, 0].map(() => new Int32Array(fnOf.length));
  for (let stack = fnOf.length - 1; stack > 0; stack--) {
    if (!totals[stack]) continue;
    const [caller, script] = [callerOf[stack], scriptOf[stack]];
    totals[caller] += totals[stack];
    nextSibling[stack] = firstChild[caller];
    firstChild[caller] = stack;
    if (!stackWeights[stack]) continue;
    if (script) costs[fnOf[script]].self += stackWeights[stack];
    if (script !== stack) costs[fnOf[stack]].self += stackWeights[stack];
  }

  const openCalls = new Int32Array(fns.length);
  for (let stack = firstChild[0]; stack; ) {
    if (!openCalls[fnOf[stack]]++) costs[fnOf[stack]].total += totals[stack];
    let next = firstChild[stack];
    for (; stack && !next; stack = callerOf[stack]) {
      openCalls[fnOf[stack]]--;
      next = nextSibling[stack];
    }
    stack = next;
  }
  return costs.filter(({ total }) => total);
}

/**
 * Splits a function's total by line and by caller, and its self by tier.
 * @param {Selection} selection
 * @param {Fn} fn
 */
function splitFunction({ recording, stackWeights }, fn) {
  const { fns, fnOf, callerOf, locationOf, locations, scriptOf } = recording;
  const id = fns.indexOf(fn);
  const innermost = new Int32Array(fnOf.length);
  const [lines, callers, tiers] = [0, 0, 0].map(() => /** @type {Map<number, number>} */ (new Map()));
  /** @type {(sums: Map<number, number>, key: number, weight: number) => unknown} */
  const add = (sums, key, weight) => sums.set(key, (sums.get(key) ?? 0) + weight);
  for (let stack = 1; stack < fnOf.length; stack++) {
    const call = (innermost[stack] = fnOf[stack] === id ? stack : innermost[callerOf[stack]]);
    const weight = stackWeights[stack];
    if (!call || !weight) continue;
    const location = locationOf[call];
    if (locations.line[location]) add(lines, locations.line[location], weight);
    if (locations.tier[location] && scriptOf[stack] === call) add(tiers, locations.tier[location], weight);
    let caller = callerOf[call];
    while (caller && (fnOf[caller] === id || fns[fnOf[caller]].isPlumbing)) caller = callerOf[caller];
    if (caller) add(callers, fnOf[caller], weight);
  }
  return { lines, callers, tiers };
}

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

export const hottestOwnFunction = () =>
  functionCosts.filter(({ fn }) => fn.origin === APPLICATION).sort(FUNCTION_ORDERS.self).pop()?.fn;

function listFunctions() {
  const column = state.sort.replace('-', '');
  const order = Object.hasOwn(FUNCTION_ORDERS, column) ? FUNCTION_ORDERS[column] : FUNCTION_ORDERS.self;
  const matches = searchMatcher();
  const found = functionCosts.filter(({ fn }) => !state.search || matches(fn));
  const scripts = found.filter(({ fn }) => fn.isScript);
  const listed = state.native || !scripts.length ? found : scripts;
  return listed.sort(state.sort.startsWith('-') ? (a, b) => order(b, a) : order);
}

/** @param {Selection} selection */
export function renderFunctions(selection) {
  lastCosts([selection], () => (functionCosts = sumFunctions(selection)));
  lastList([selection, stateOf('sort', 'search', 'native')], () => (listedCosts = listFunctions()));
  const chosen = functionCosts.find(({ fn }) => fn.key === state.fn) ?? listedCosts[0];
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
