// The table of routes, which leads to each one's CPU, waits, queries, errors and stalls.
import { callsPerRequest } from '../data/calls.js';
import { chosenFilter } from '../data/choice.js';
import { METRICS, cpuProfile } from '../data/recording.js';
import { tallyRoutes } from '../data/tallies.js';
import { actionButton, byId, element, show } from '../dom.js';
import { WHOLE_TIME, state, update } from '../state.js';
import { countText, durationText, isHandful, rateText, visibleText } from '../words.js';
import { byText, longTable, shareBar, sortedRows } from './table.js';

/**
 * @typedef {import('../data/recording.js').Recording} Recording
 * @typedef {import('../data/tallies.js').RouteTally} RouteTally
 * @typedef {import('./table.js').Column<RouteTally>} Column
 */

const OPEN_ROUTES = 6;
// As in the findings: windows must have seen about one request's worth of a route's time.
const LEAST_WATCHED_REQUESTS = 0.5;
const CODE = { section: 'flame-section' };

/**
 * A link that chooses the route, and goes to the part of the page that explains its figure.
 * @param {Recording} recording
 * @param {RouteTally} tally
 * @param {{section: string, event?: string}} goal an element's id, and whose stacks to show
 * @param {import('../dom.js').Child} label
 */
function routeLink({ services }, { service, route }, { section, event = '' }, label) {
  const open = () => {
    update({ ...WHOLE_TIME, route, event, zoom: '', fn: '', service: services.length > 1 ? service : state.service });
    byId(byId(section).hidden ? 'filters' : section).scrollIntoView();
  };
  return actionButton('button.link.lead', open, label);
}

/**
 * Formats a count of something that should not happen.
 * @param {Recording} recording
 * @param {Parameters<typeof routeLink>[2]} goal
 * @param {string} tag
 * @returns {(count: number, tally: RouteTally) => Node}
 */
const troubleLink = (recording, goal, tag = 'span.bad') => (count, tally) =>
  count ? routeLink(recording, tally, goal, element(tag, countText(count))) : element('span.faint', '0');

/**
 * @param {string} title
 * @param {string} style
 * @param {(tally: RouteTally) => number | null | undefined} valueOf null where it was not measured
 * @param {(value: number, tally: RouteTally) => import('../dom.js').Child} format
 * @returns {Column}
 */
const numberColumn = (title, style, valueOf, format) => ({
  title,
  style: `number${style}`,
  order: (a, b) => (valueOf(a) ?? -1) - (valueOf(b) ?? -1),
  cell: (tally) => {
    const value = valueOf(tally) ?? null;
    return value === null ? null : [format(value, tally)];
  },
});

/**
 * @param {Recording} recording
 * @param {boolean} isPart whether these figures are of more than what is chosen
 * @returns {Column[]}
 */
function requestColumns(recording, isPart) {
  const hasRpc = recording.series.some(({ name }) => name === METRICS.rpcServed);
  const tone = isPart ? '.faint' : '';
  /** @type {(valueOf: (tally: RouteTally) => number | null) => (tally: RouteTally) => number | null} */
  const ifServed = (valueOf) => (tally) => (tally.requests.count ? valueOf(tally) : null);
  return [
    numberColumn('requests', `${tone}.wide`, ifServed(({ requests }) => requests.count), countText),
    numberColumn('a second', `${tone}.wide`, ifServed(({ requests, watched }) => (watched ? (1000 * requests.count) / watched : null)), rateText),
    numberColumn(hasRpc ? 'failed' : '5xx', tone, ({ requests, failed }) => (requests.count || failed ? failed : null), troubleLink(recording, { section: 'histograms' })),
    { ...numberColumn('no answer', `${tone}.wide`, ({ unanswered }) => unanswered || null, (count) => element('span.bad', countText(count))),
      hint: 'The connection ended before the response did' },
    numberColumn('p50', `${tone}.wide`, ifServed(({ requests }) => requests.quantile(0.5)), durationText),
    numberColumn('p99', tone, ifServed(({ requests }) => requests.quantile(0.99)), durationText),
  ];
}

/** @param {RouteTally} tally */
function waitEach({ requests, awaitWatched, awaited }) {
  const mean = requests.sum / requests.count;
  return awaited && awaitWatched >= LEAST_WATCHED_REQUESTS * mean ? mean * Math.min(1, awaited / awaitWatched) : null;
}

/**
 * @param {Recording} recording
 * @param {ReturnType<typeof tallyRoutes>} tallied
 * @returns {Column[]}
 */
function costColumns(recording, { routes, isPart }) {
  const sampled = cpuProfile(recording);
  const most = routes.reduce((greatest, { cpu }) => Math.max(greatest, cpu ?? 0), 0);
  /** @param {number} ms */
  const isSolid = (ms) => sampled && !isHandful(ms / sampled.ms, recording.profiles[sampled.index]);
  /** @param {RouteTally} tally */
  const cpuEach = ({ cpu, requests }) => (cpu && requests.count && !isPart && isSolid(cpu) ? cpu / requests.count : null);
  /** @param {RouteTally} tally */
  const queriesEach = ({ service, route }) => [...callsPerRequest(recording, service, route)?.values() ?? []].reduce((sum, calls) => sum + calls, 0) || null;
  return [
    { ...numberColumn('CPU', '', ({ cpu }) => cpu, (cpu, tally) => cpu
      ? shareBar(isSolid(most) ? cpu / most : 0, routeLink(recording, tally, CODE, durationText(cpu)))
      : element('span.faint', '0')),
    hint: 'Sampled in its handler, and in what that awaited' },
    numberColumn('CPU each', '.wide', cpuEach, durationText),
    { ...numberColumn('waits', '', waitEach, (ms, tally) => routeLink(recording, tally, { section: 'chosen-sites', event: 'await' }, durationText(ms))),
      hint: 'The time that one request spends at awaits, on average. Awaits are watched while a route is slow.' },
    { ...numberColumn('queries', '', queriesEach, (calls, tally) => routeLink(recording, tally, { section: 'chosen-sites', event: 'db' }, rateText(calls))),
      hint: 'Calls to databases for each request, estimated from those that are sampled while a route is slow, or calls are many.' },
    { ...numberColumn('errors', '', ({ errors }) => errors, troubleLink(recording, { section: 'chosen-sites', event: 'error' }, 'span')),
      hint: 'Those that its code made, caught or not' },
    { ...numberColumn('stalls', '', ({ stalls }) => stalls?.count, troubleLink(recording, { section: 'stalls' })),
      hint: 'Those that its handler caused' },
    numberColumn('stalled', '.wide', ({ stalls }) => stalls?.duration || null, durationText),
  ];
}

/**
 * Those that fail or stall come first, so that no busier route pushes them out of view.
 * @param {RouteTally} a
 * @param {RouteTally} b
 */
function troubleFirst(a, b) {
  /** @param {RouteTally} tally */
  const isTrouble = ({ failed, unanswered, stalls }) => Number(Boolean(failed || unanswered || stalls?.count));
  return isTrouble(b) - isTrouble(a) || b.requests.sum - a.requests.sum || (b.cpu ?? 0) - (a.cpu ?? 0);
}

/** @param {Recording} recording */
export function renderRoutes(recording) {
  const filter = chosenFilter(recording);
  const tallied = tallyRoutes(recording, filter);
  if (!tallied.routes.length) return show('routes');
  /** @type {Column[]} */
  const columns = [
    { title: 'route', order: (a, b) => byText(a.route, b.route), cell: (tally) => [
      routeLink(recording, tally, CODE, visibleText(tally.route)),
      recording.services.length > 1 ? element('span.aside', ` ${visibleText(tally.service)}`) : '',
    ] },
    ...requestColumns(recording, tallied.isPart),
    ...costColumns(recording, tallied),
  ];
  const hint = tallied.isPart
    ? `Those seen in this ${filter.thread ? 'thread' : 'process'}, with its own CPU, errors and stalls. The request figures are the whole service's.`
    : 'Click a route for its code, or a figure for what is behind it.';
  show('routes', element('h2', 'Routes', element('small', hint)), longTable({
    name: 'routes',
    columns,
    rows: sortedRows(columns, tallied.routes.sort(troubleFirst), state.routeSort),
    open: OPEN_ROUTES,
    keyOf: ({ service, route }) => `${service} ${route}`,
    isChosen: ({ route }) => route === filter.route,
    sortKey: 'routeSort',
  }));
}
