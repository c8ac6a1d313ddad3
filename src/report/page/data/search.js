// What the search finds. It looks only at the frames that the flame graph shows.
import { lastResult, state } from '../state.js';
import { callTreeOf } from './tree.js';

/**
 * @typedef {import('./recording.js').Fn} Fn
 * @typedef {import('./selection.js').Selection} Selection
 */

const lastMatches = lastResult();

/**
 * A native function's file is the executable, which would match everything in it.
 * @param {Fn} fn
 */
const labelOf = ({ name, file, line, isScript }) => (isScript ? `${name} ${file}:${line}` : name);

/** @param {Fn[]} shown */
function findMatches(shown) {
  const text = state.search.toLowerCase();
  const literal = shown.filter((fn) => labelOf(fn).toLowerCase().includes(text));
  if (literal.length) return literal;
  try {
    const pattern = new RegExp(state.search, 'i');
    return shown.filter((fn) => pattern.test(fn.name) || pattern.test(labelOf(fn)));
  } catch {
    // A regular expression that is half typed.
    return [];
  }
}

/**
 * The functions that hold the text, in any case. Only if none does is it a regular expression.
 * @param {Selection} selection
 * @returns {Set<Fn>}
 */
export function searchMatches(selection) {
  const tree = callTreeOf(selection);
  return lastMatches([tree, state.search], () => {
    if (!state.search) return new Set();
    const shown = new Set(tree.fn.subarray(1, tree.count));
    return new Set(findMatches([...shown].map((id) => tree.fns[id])));
  });
}

/**
 * The weight of the stacks that hold a match in `box` or below it. Each stack counts once.
 * @param {Selection} selection
 * @param {import('./tree.js').Box} box
 */
export function matchedWeight(selection, box) {
  const { count, parent, fn, fns, total } = callTreeOf(selection);
  const matches = searchMatches(selection);
  const isMatch = fns.map((each) => matches.has(each));
  if (state.inverted && box.parent) {
    const hasMatchingCaller = new Uint8Array(count);
    for (let node = 1; node < count; node++) hasMatchingCaller[node] = Number(isMatch[fn[node]]) || hasMatchingCaller[parent[node]];
    return box.nodes.reduce((sum, node, i) => sum + hasMatchingCaller[node] * box.weights[i], 0);
  }
  const matched = new Float64Array(count);
  for (let node = count - 1; node > 0; node--) {
    if (isMatch[fn[node]]) matched[node] = total[node];
    matched[parent[node]] += matched[node];
  }
  return matched[box.nodes[0]];
}
