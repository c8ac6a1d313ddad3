// Tables that are described by their columns, and open with their first rows.
import { actionButton, element, keyed, patch } from '../dom.js';
import { state, update } from '../state.js';
import { countText } from '../words.js';

/**
 * @template Row
 * @typedef {object} Column
 * @property {import('../dom.js').Child} title
 * @property {string} [style] classes, joined by dots. A narrow window leaves out `wide` columns.
 * @property {string} [hint]
 * @property {(row: Row) => import('../dom.js').Child[] | null} cell null where it was not measured
 * @property {(a: Row, b: Row) => number} [order] rising
 */

/**
 * @template Row
 * @typedef {object} Table
 * @property {string} name
 * @property {Column<Row>[]} columns
 * @property {Row[]} rows
 * @property {number} open how many show at first
 * @property {(row: Row) => string} keyOf
 * @property {(row: Row) => boolean} [isChosen]
 * @property {'sort' | 'routeSort'} [sortKey] where the state holds a title, after a minus for falling
 */

const GROWTH = 5;
/** @type {Map<string, number>} */
const shownCounts = new Map();

/**
 * A figure on a bar as long as its share.
 * @param {number} share
 * @param {import('../dom.js').Child} label
 */
export function shareBar(share, label) {
  const bar = element('span.share', label);
  bar.style.setProperty('--share', `${(100 * (share || 0)).toFixed(1)}%`);
  return bar;
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {Table<Row>['sortKey']} sortKey
 */
function headingOf({ title, style, hint, order }, sortKey) {
  const heading = element(style ? `th.${style}` : 'th', title);
  if (hint) heading.title = hint;
  if (!sortKey || !order) return heading;
  const [rising, falling] = [`${title}`, `-${title}`];
  const [first, second] = style?.startsWith('number') ? [falling, rising] : [rising, falling];
  const sort = () => update({ [sortKey]: state[sortKey] === first ? second : first });
  heading.replaceChildren(actionButton('button.link', sort, title));
  if (state[sortKey] === rising) heading.ariaSort = 'ascending';
  if (state[sortKey] === falling) heading.ariaSort = 'descending';
  return heading;
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {string} sort
 */
export function sortedRows(columns, rows, sort) {
  const order = columns.find(({ title }) => title === sort.replace(/^-/, ''))?.order;
  return order ? [...rows].sort(sort.startsWith('-') ? (a, b) => order(b, a) : order) : rows;
}

/**
 * A column that was measured for none of the rows is left out.
 * @template Row
 * @param {Table<Row>} table
 * @returns {HTMLElement}
 */
export function longTable(table) {
  const { name, rows, keyOf, isChosen, sortKey } = table;
  // A button takes the room of the row or two that it would hide.
  const open = rows.length <= table.open + 2 ? rows.length : table.open;
  const count = Math.max(open, shownCounts.get(name) ?? 0);
  const shown = rows.slice(0, count);
  const cells = table.columns.map(({ cell }) => shown.map(cell));
  const used = [...table.columns.entries()].filter(([c]) => !shown.length || cells[c].some(Boolean));
  const body = shown.map((row, r) => keyed(keyOf(row), element(isChosen?.(row) ? 'tr.chosen' : 'tr',
    ...used.map(([c, { style }]) => element(style ? `td.${style}` : 'td', ...(cells[c][r] ?? [element('span.faint', '–')]))))));
  const head = element('tr', ...used.map(([, column]) => headingOf(column, sortKey)));

  /** @param {MouseEvent} event */
  const resize = ({ currentTarget }) => {
    shownCounts.set(name, count < rows.length ? count * GROWTH : 0);
    patch(/** @type {Element} */ (/** @type {Element} */ (currentTarget).parentElement), ...longTable(table).childNodes);
  };
  const label = count < rows.length ? `Show more of the ${countText(rows.length)}` : 'Show fewer';
  return keyed(name, element('div.table',
    element('table', element('thead', head), element('tbody', ...body)),
    rows.length > open ? actionButton('button.more', resize, label) : ''));
}

/**
 * @param {string} a
 * @param {string} b
 */
export const byText = (a, b) => Number(a > b) - Number(a < b);
