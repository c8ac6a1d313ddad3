// What each function costs in a selection, and how that divides by line, caller and tier.
import { APPLICATION, isAwaiting } from './recording.js';
import { lastResult } from '../state.js';

/**
 * @typedef {import('./selection.js').Selection} Selection
 * @typedef {import('./recording.js').Fn} Fn
 * @typedef {{fn: Fn, self: number, total: number}} Cost
 */

const lastCosts = lastResult();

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
 * Splits a function's total by line and by the function that called or awaited it, and its self by tier.
 * @param {Selection} selection
 * @param {Fn} fn
 */
export function splitFunction({ recording, stackWeights }, fn) {
  const { fns, fnOf, callerOf, locationOf, locations, scriptOf } = recording;
  const id = fns.indexOf(fn);
  const innermost = new Int32Array(fnOf.length);
  const [lines, awaitLines, callers, awaiters, tiers] = [0, 0, 0, 0, 0].map(() => /** @type {Map<number, number>} */ (new Map()));
  /** @type {(sums: Map<number, number>, key: number, weight: number) => unknown} */
  const add = (sums, key, weight) => sums.set(key, (sums.get(key) ?? 0) + weight);
  for (let stack = 1; stack < fnOf.length; stack++) {
    const call = (innermost[stack] = fnOf[stack] === id ? stack : innermost[callerOf[stack]]);
    const weight = stackWeights[stack];
    if (!call || !weight) continue;
    const location = locationOf[call];
    if (locations.line[location]) add(isAwaiting(recording, call) ? awaitLines : lines, locations.line[location], weight);
    if (locations.tier[location] && scriptOf[stack] === call) add(tiers, locations.tier[location], weight);
    let caller = callerOf[call];
    while (caller && (fnOf[caller] === id || fns[fnOf[caller]].isPlumbing)) caller = callerOf[caller];
    if (caller) add(isAwaiting(recording, caller) ? awaiters : callers, fnOf[caller], weight);
  }
  return { lines, awaitLines, callers, awaiters, tiers };
}

/** @param {Selection} selection */
export const functionCosts = (selection) => lastCosts([selection], () => sumFunctions(selection));

/** @param {Selection} selection */
export const hottestOwnFunction = (selection) =>
  functionCosts(selection)
    .filter(({ fn }) => fn.origin === APPLICATION)
    .sort((a, b) => b.self - a.self || b.total - a.total)[0]?.fn;
