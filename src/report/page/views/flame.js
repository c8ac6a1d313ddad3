// The flame graph. Its canvas is only as tall as the window onto it, and redrawn as that scrolls.
import { hottestOwnFunction } from '../data/costs.js';
import { ORIGINS } from '../data/recording.js';
import { matchedWeight, searchMatches } from '../data/search.js';
import { callTreeOf } from '../data/tree.js';
import { byId, element, freshCanvas, patch, showTooltip, swatch, themeColour } from '../dom.js';
import { SELECTING, lastResult, state, stateOf, update } from '../state.js';
import { eventWords, isHandful, percentText, placeText, pluralText, shareText, weightText } from '../words.js';

/**
 * @typedef {import('../data/recording.js').Fn} Fn
 * @typedef {import('../data/selection.js').Selection} Selection
 * @typedef {import('../data/tree.js').Box} Box
 * @typedef {{box: Box, left: number, width: number}} Placed
 */

const ROW = 19;
const NARROWEST_BOX = 1;

/** @type {{selection: Selection, tree: import('../data/tree.js').CallTree, root: Box}} */
let flame;
/** @type {Placed[][]} */
let flameRows = [];
/** @type {Box} */
let zoomedBox;
/** @type {Box} */
let cursorBox;
const [lastRoot, lastLayout, lastScroll, lastSearch] = [0, 0, 0, 0].map(lastResult);

/** @param {Box} box */
function pathOf(box) {
  const keys = [];
  for (let each = box; each.parent; each = each.parent) keys.unshift(each.key);
  return keys.join('.');
}

/**
 * As far along the path as the filters leave it.
 * @param {string} path
 */
function findBox(path) {
  let box = flame.root;
  for (const key of path.split('.')) {
    const child = flame.tree.childrenOf(box).find((each) => each.key === key);
    if (!child) break;
    box = child;
  }
  return box;
}

/** @param {number} width */
function layOutFlame(width) {
  /** @type {Placed[][]} */
  const rows = [];
  for (let box = /** @type {Box | null} */ (zoomedBox); box; box = box.parent) {
    rows.unshift([{ box, left: 0, width }]);
  }
  for (;;) {
    const row = [];
    for (const parent of rows[rows.length - 1]) {
      let left = parent.left;
      for (const box of flame.tree.childrenOf(parent.box)) {
        const boxWidth = (box.total / zoomedBox.total) * width;
        if (boxWidth < NARROWEST_BOX) break;
        row.push({ box, left, width: boxWidth });
        left += boxWidth;
      }
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Placed} placed
 * @param {number} top
 */
function drawLabel(pen, { box: { fn, awaitLine }, left, width }, top) {
  const dependency = fn.file.match(/.*node_modules\/((@[^/]+\/)?[^/]+)/)?.[1];
  const file = fn.isScript && fn.file ? `  ${dependency ?? placeText(fn, awaitLine).replace(/.*\//, '')}` : '';
  const label = fn.name + (awaitLine === undefined ? '' : '  awaiting') + file;
  const room = width - 8;
  const fitting = Math.floor((label.length * room) / pen.measureText(label).width);
  // The file goes before the name is cut. What the estimate gets wrong, fillText squeezes in.
  const short = fitting >= fn.name.length ? fn.name : `${fn.name.slice(0, Math.max(1, fitting - 1))}…`;
  pen.fillText(fitting >= label.length ? label : short, left + 4, top + ROW / 2, room);
}

/**
 * What is laid over an awaiting caller's box.
 * @param {CanvasRenderingContext2D} pen
 */
function stripes(pen) {
  const tile = new OffscreenCanvas(8, 8);
  const tilePen = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext('2d'));
  Object.assign(tilePen, { strokeStyle: '#fff6', lineWidth: 3 });
  tilePen.stroke(new Path2D('M-2 2L2 -2M0 8L8 0M6 10L10 6'));
  return /** @type {CanvasPattern} */ (pen.createPattern(tile, 'repeat'));
}

function drawFlame() {
  const scroller = byId('flame-scroll');
  const { scrollTop, clientHeight } = scroller;
  const pen = freshCanvas('flame', Math.min(clientHeight, flameRows.length * ROW));
  const colours = ORIGINS.map((_, origin) => themeColour(`origin${origin}`));
  const [boxInk, ink] = [themeColour('box-ink'), themeColour('ink')];
  const matches = searchMatches(flame.selection);
  const awaitingFill = stripes(pen);
  byId('flame-above').textContent = scrollTop >= ROW ? `↑ ${pluralText(Math.floor(scrollTop / ROW), 'more row')}` : '';
  const hasKeyboard = scroller.matches(':focus-visible');
  for (const placed of flameRows.slice(scrollTop / ROW, (scrollTop + clientHeight) / ROW + 1).flat()) {
    const { box, left, width } = placed;
    const top = box.depth * ROW - scrollTop;
    const isFaded = state.search ? !matches.has(box.fn) : box.depth < zoomedBox.depth;
    pen.globalAlpha = isFaded ? 0.25 : 1;
    pen.fillStyle = colours[box.origin];
    pen.fillRect(left, top, width > 3 ? width - 1 : width, ROW - 1);
    if (box.awaitLine !== undefined) {
      pen.fillStyle = awaitingFill;
      pen.fillRect(left, top, width > 3 ? width - 1 : width, ROW - 1);
    }
    pen.globalAlpha = isFaded ? 0.7 : 1;
    pen.fillStyle = isFaded ? ink : boxInk;
    if (width > 32) drawLabel(pen, placed, top);
    if (hasKeyboard ? box === cursorBox : box.fn.key === state.fn) {
      pen.strokeStyle = ink;
      pen.lineWidth = 2;
      pen.strokeRect(left + 1, top + 1, Math.max(1, width - 3), ROW - 3);
    }
  }
}

/**
 * @param {number} depth
 * @param {number} position from 0, the window's top, to 1
 */
function scrollToRow(depth, position) {
  const scroller = byId('flame-scroll');
  scroller.scrollTop = ROW * Math.round(depth - (position * (scroller.clientHeight - ROW)) / ROW);
}

/**
 * Scrolls to the widest box that passes `test`, the deepest of about equals.
 * @param {(fn: Fn) => boolean} test
 */
function scrollToWidest(test) {
  const found = flameRows.slice(zoomedBox.depth).flat().filter(({ box }) => test(box.fn));
  const widest = found.reduce((most, { width }) => Math.max(most, width), 0);
  const best = found.filter(({ width }) => width > 0.6 * widest).pop();
  if (best) scrollToRow(best.box.depth, 0.7);
  return best;
}

/** @param {Fn} wanted */
export const revealFunction = (wanted) => scrollToWidest((fn) => fn === wanted);

/** @param {Box} box */
function boxText({ fn, awaitLine, total }) {
  const { profile, total: all } = flame.selection;
  const place = fn.file ? `${awaitLine === undefined ? '' : 'awaiting at '}${placeText(fn, awaitLine)}\n` : '';
  const weight = weightText(total, profile);
  return `${fn.name}\n${place}${isHandful(all, profile) ? weight : `${percentText(total / all)} (${weight})`}`;
}

/** @param {Box} box */
function moveCursor(box) {
  cursorBox = box;
  byId('flame-status').textContent = box.parent ? boxText(box).replaceAll('\n', ' · ') : '';
}

/** @param {Box} box */
const zoomTo = (box) => update({ zoom: pathOf(box), fn: box.parent ? box.fn.key : '' });

/** @param {MouseEvent} event */
function boxAt({ offsetX, offsetY }) {
  const row = flameRows[Math.floor((offsetY + byId('flame-scroll').scrollTop) / ROW)];
  return row?.find(({ left, width }) => offsetX >= left && offsetX < left + width)?.box;
}

/** @param {KeyboardEvent} event */
function onFlameKey(event) {
  const row = flameRows[cursorBox.depth] ?? [];
  const index = row.findIndex(({ box }) => box === cursorBox);
  /** @type {Record<string, Box | null | undefined>} */
  const moves = {
    ArrowUp: cursorBox.parent,
    ArrowDown: flameRows[cursorBox.depth + 1]?.find(({ box }) => box.parent === cursorBox)?.box,
    ArrowLeft: row[index - 1]?.box,
    ArrowRight: row[index + 1]?.box,
  };
  if (event.key === 'Enter') zoomTo(cursorBox);
  if (!(event.key in moves)) return;
  event.preventDefault();
  moveCursor(moves[event.key] ?? cursorBox);
  scrollToRow(cursorBox.depth, 0.5);
  drawFlame();
}

export function listenToFlame() {
  const canvas = byId('flame');
  canvas.addEventListener('mousemove', (event) => {
    const box = boxAt(event);
    showTooltip(event, box ? boxText(box) : '');
  });
  canvas.addEventListener('mouseleave', (event) => showTooltip(event, ''));
  canvas.addEventListener('click', (event) => {
    const box = boxAt(event);
    if (box) zoomTo(box);
  });
  for (const type of ['scroll', 'focus', 'blur']) byId('flame-scroll').addEventListener(type, drawFlame);
  byId('flame-scroll').addEventListener('keydown', onFlameKey);
  byId('flame-above').addEventListener('click', () => scrollToRow(0, 0));
  const legend = ORIGINS.slice(0, -1).map((name, origin) => element('span', swatch(`origin${origin}`), name));
  byId('legend').replaceChildren(...legend, element('span', swatch('origin0', true), 'Awaiting'));
}

/** The share of what is drawn that is in or below a match. */
function matchedText() {
  if (!state.search) return '';
  const { selection } = flame;
  const share = shareText(matchedWeight(selection, zoomedBox), zoomedBox.total, selection.profile);
  return `${share}${zoomedBox.parent ? ' of this zoom' : ''} matched`;
}

/** Servers' stacks are deep, and the reader's own code is far down them. */
function scrollToWhatMatters() {
  if (scrollToWidest((fn) => searchMatches(flame.selection).has(fn))) return;
  if (state.zoom || state.inverted) return scrollToRow(zoomedBox.depth, 0.2);
  const hottest = hottestOwnFunction(flame.selection);
  if (!scrollToWidest((fn) => fn.key === state.fn) && !scrollToWidest((fn) => fn === hottest)) scrollToRow(0, 0);
}

/** @param {Selection} selection */
export function renderFlame(selection) {
  byId('flame-section').hidden = !selection.total;
  if (!selection.total) return;
  const tree = callTreeOf(selection);
  lastRoot([tree, state.inverted], () => (flame = { selection, tree, root: tree.rootBox() }));
  const scroller = byId('flame-scroll');
  // Once more if the scroll bar came or went.
  for (let pass = 0; pass < 2; pass++) {
    lastLayout([flame, state.zoom, scroller.clientWidth], () => {
      // New data leaves the keyboard's cursor on the same function.
      const keepsCursor = cursorBox && pathOf(zoomedBox) === state.zoom;
      zoomedBox = findBox(state.zoom);
      moveCursor(keepsCursor ? findBox(pathOf(cursorBox)) : zoomedBox);
      flameRows = layOutFlame(scroller.clientWidth);
      byId('flame-space').style.height = `${flameRows.length * ROW}px`;
    });
  }
  const view = stateOf(...SELECTING, 'frames', 'folded', 'inverted', 'zoom', 'search');
  lastScroll([view], scrollToWhatMatters);
  lastSearch([zoomedBox, state.search], () => (byId('matched').textContent = matchedText()));
  byId('unzoom').hidden = !zoomedBox.parent;
  const below = state.inverted ? 'what called it' : 'what it called or awaited';
  patch(byId('flame-hint'), isHandful(selection.total, selection.profile)
    ? `Only ${pluralText(selection.total, 'sample')}: they show what ran, but not in what proportion.`
    : `${eventWords(selection.profile.event).width} Below each function is ${below}. Click to zoom.`);
  drawFlame();
}
