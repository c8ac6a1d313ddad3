// The table of routes, which leads to each one's CPU and stalls.
import { chosenFilter } from '../data/choice.js';
import { cpuProfile } from '../data/recording.js';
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

/**
 * A link that chooses the route, and goes to the part of the page that explains its figure.
 * @param {Recording} recording
 * @param {RouteTally} tally
 * @param {string} section an element's id
 * @param {import('../dom.js').Child} label
 */
function routeLink({ services }, { service, route }, section, label) {
  const open = () => {
    update({ ...WHOLE_TIME, route, event: '', zoom: '', fn: '', service: services.length > 1 ? service : state.service });
    byId(byId(section).hidden ? 'filters' : section).scrollIntoView();
  };
  return actionButton('button.link.lead', open, label);
}

/**
 * Formats a count of something that should not happen.
 * @param {Recording} recording
 * @param {string} section
 * @returns {(count: number, tally: RouteTally) => Node}
 */
const troubleLink = (recording, section) => (count, tally) =>
  count ? routeLink(recording, tally, section, element('span.bad', countText(count))) : element('span.faint', '0');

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
  const tone = isPart ? '.faint' : '';
  /** @type {(valueOf: (tally: RouteTally) => number | null) => (tally: RouteTally) => number | null} */
  const ifServed = (valueOf) => (tally) => (tally.requests.count ? valueOf(tally) : null);
  return [
    numberColumn('requests', tone, ifServed(({ requests }) => requests.count), countText),
    numberColumn('a second', `${tone}.wide`, ifServed(({ requests, watched }) => (watched ? (1000 * requests.count) / watched : null)), rateText),
    numberColumn('5xx', tone, ifServed(({ failed }) => failed), troubleLink(recording, 'histograms')),
    numberColumn('p50', `${tone}.wide`, ifServed(({ requests }) => requests.quantile(0.5)), durationText),
    numberColumn('p99', tone, ifServed(({ requests }) => requests.quantile(0.99)), durationText),
  ];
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
  return [
    { ...numberColumn('CPU', '', ({ cpu }) => cpu, (cpu, tally) => cpu
      ? shareBar(isSolid(most) ? cpu / most : 0, routeLink(recording, tally, 'flame-section', durationText(cpu)))
      : element('span.faint', '0')),
    hint: 'Sampled while its handler ran synchronously' },
    numberColumn('CPU each', '.wide', cpuEach, durationText),
    { ...numberColumn('stalls', '', ({ stalls }) => stalls?.count, troubleLink(recording, 'stalls')),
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
  const isTrouble = ({ failed, stalls }) => Number(Boolean(failed || stalls?.count));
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
      routeLink(recording, tally, 'flame-section', visibleText(tally.route)),
      recording.services.length > 1 ? element('span.aside', ` ${visibleText(tally.service)}`) : '',
    ] },
    ...requestColumns(recording, tallied.isPart),
    ...costColumns(recording, tallied),
  ];
  const hint = tallied.isPart
    ? `Those seen in this ${filter.thread ? 'thread' : 'process'}, with its own CPU and stalls. The request figures are the whole service's.`
    : 'Click one for its code, or its stalls for their causes.';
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
