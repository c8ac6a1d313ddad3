// The lines at which requests wait, statements are awaited and errors are made, summed as
// src/report/sites.c and statements.c sum them.
import { APPLICATION, lineOf, serviceOf } from './recording.js';
import { chosenWeights } from './selection.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {object} Site
 * @property {string} key
 * @property {number} place the stack that ends at its line; 0 where it has none
 * @property {number} weight
 * @property {Map<string, number>} markers the weight of each
 * @property {Map<string, number>} remarks likewise, of what follows a statement
 * @property {string} service
 * @property {Map<string, number>} routes likewise; "" is no route
 * @property {Map<number, number>} callers likewise, of the application's line that led there; 0 is none
 */

// What a request's own work ends in, which is no wait.
const RUNNING = ['[running]', ''];
const REMARKS = ['[failed]', '[repeated]'];

/**
 * The marker that ends a stack, or "".
 * @param {Recording} recording
 * @param {number} stack
 */
const markerOf = ({ fns, fnOf }, stack) => (stack && fns[fnOf[stack]].isMarker ? fns[fnOf[stack]].name : '');

/**
 * @param {Recording} recording
 * @param {number} stack of the `await` event
 */
export const isRunning = (recording, stack) => RUNNING.includes(markerOf(recording, stack));

/**
 * The part of `stack` that ends in the application's own code, or 0.
 * @param {Recording} recording
 * @param {number} stack
 */
function ownPart({ fns, fnOf, callerOf }, stack) {
  while (stack && fns[fnOf[stack]].origin !== APPLICATION) stack = callerOf[stack];
  return stack;
}

/**
 * @template Key
 * @param {Map<Key, number>} sums
 */
export const heaviestFirst = (sums) => [...sums].sort((a, b) => b[1] - a[1]).map(([key]) => key);

/**
 * Heaviest first. An await is one site whatever it waited for, but each statement and class of error is its own.
 * @param {Recording} recording
 * @param {import('./choice.js').Choice} choice
 */
export function sumSites(recording, choice) {
  const { samples, labels, callerOf, fnOf, scriptOf } = recording;
  const isOfWaits = recording.profiles[choice.profile].event === 'await';
  /** @type {Map<string, Site>} */
  const sites = new Map();
  /** @type {<Key>(sums: Map<Key, number>, key: Key, weight: number) => unknown} */
  const add = (sums, key, weight) => sums.set(key, (sums.get(key) ?? 0) + weight);
  let total = 0;
  chosenWeights(recording, choice).forEach((weight, i) => {
    const remark = REMARKS.find((name) => name === markerOf(recording, samples.stack[i]));
    const stack = remark ? callerOf[samples.stack[i]] : samples.stack[i];
    const service = serviceOf(recording, samples.pid[i]);
    total += weight;
    if (!weight || (isOfWaits && isRunning(recording, stack))) return;
    const [marker, place] = [markerOf(recording, stack), ownPart(recording, stack) || scriptOf[stack]];
    const key = `${service} ${place && `${recording.fns[fnOf[place]].key}:${lineOf(recording, place)}`} ${isOfWaits ? '' : marker}`;
    const site = sites.get(key) ??
      { key, service, place, weight: 0, markers: new Map(), remarks: new Map(), routes: new Map(), callers: new Map() };
    sites.set(key, site);
    site.weight += weight;
    add(site.markers, marker, weight);
    if (remark) add(site.remarks, remark, weight);
    add(site.routes, labels[samples.route[i]], weight);
    add(site.callers, ownPart(recording, callerOf[place]), weight);
  });
  return { sites: [...sites.values()].sort((a, b) => b.weight - a.weight), total };
}
