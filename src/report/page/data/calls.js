// Whose the calls to databases are. As in src/report/statements.c, a statement's exact count is
// shared among the routes as its sampled calls were.
import { lastResult } from '../state.js';
import { visibleText } from '../words.js';
import { METRICS, countOf, routeOf } from './recording.js';

/** @typedef {import('./recording.js').Recording} Recording */

const lastCalls = lastResult();

/** @param {Recording} recording */
function estimateCalls({ series }) {
  /** @type {Map<string, number>[]} */
  const [calls, sampled, requests] = [new Map(), new Map(), new Map()];
  /** @type {(sums: Map<string, number>, key: string, count: number) => unknown} */
  const add = (sums, key, count) => sums.set(key, (sums.get(key) ?? 0) + count);
  for (const each of series) {
    const { service, db_query_text: statement } = each.labels;
    if (each.name === METRICS.statements) add(calls, `${service}\n${statement}`, countOf(each));
    if (each.name === METRICS.sampledCalls) add(sampled, `${service}\n${statement}`, each.value ?? 0);
    if (each.name === METRICS.requests) add(requests, `${service}\n${routeOf(each)}`, countOf(each));
  }
  /** @type {Map<string, Map<string, number>>} */
  const byRoute = new Map();
  for (const each of series) {
    const { service, db_query_text: statement } = each.labels;
    const [owner, key] = [`${service}\n${routeOf(each)}`, `${service}\n${statement}`];
    if (each.name !== METRICS.sampledCalls || !each.value || !requests.get(owner)) continue;
    const rate = (each.value / (sampled.get(key) ?? 1)) * (calls.get(key) ?? 0) / (requests.get(owner) ?? 1);
    byRoute.set(owner, (byRoute.get(owner) ?? new Map()).set(visibleText(statement), rate));
  }
  return byRoute;
}

/**
 * By statement, over the whole time. Undefined where none of the route's calls were sampled.
 * @param {Recording} recording
 * @param {string} service
 * @param {string} route
 */
export const callsPerRequest = (recording, service, route) => lastCalls([recording], () => estimateCalls(recording)).get(`${service}\n${route}`);
