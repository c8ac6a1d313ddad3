// The tables of lines: where requests wait, who awaits which statement, and where errors are made.
// The one of the chosen event stands above its flame graph.
import { callsPerRequest } from '../data/calls.js';
import { lineOf, profileOf, timedShare } from '../data/recording.js';
import { heaviestFirst, sumSites } from '../data/sites.js';
import { actionButton, byId, element, keyed, show } from '../dom.js';
import { update } from '../state.js';
import { countText, durationText, percentText, placeText, rateText, visibleText } from '../words.js';
import { revealFunction } from './flame.js';
import { longTable, shareBar } from './table.js';

/**
 * @typedef {import('../data/recording.js').Recording} Recording
 * @typedef {import('../data/sites.js').Site} Site
 * @typedef {typeof KINDS[0]} Kind
 */

const OPEN_SITES = 5;

const KINDS = [
  { event: 'await', title: 'Waits', weightTitle: 'waited', markerTitle: 'for',
    hint: "Where requests' time passed, in the windows in which their awaits were watched." },
  { event: 'db', title: 'Queries', weightTitle: 'took', markerTitle: 'statement',
    hint: 'Who awaits them, from the calls that were sampled. "Database calls", below, counts every one.' },
  { event: 'error', title: 'Errors', weightTitle: 'made', markerTitle: 'class',
    hint: 'Where they were made, caught or not.' },
];

/**
 * @param {string[]} names
 * @param {number} most
 */
const listText = (names, most) => names.slice(0, most).join(', ') + (names.length > most ? ` and ${names.length - most} more` : '');

/**
 * @param {Recording} recording
 * @param {Kind} kind
 * @param {Site} site
 */
function placeCell(recording, { event }, { place, callers }) {
  const { fns, fnOf } = recording;
  if (!place) return [element('span.faint', event === 'db' ? 'no await was found' : 'no JavaScript on its stack')];
  const [fn, [caller]] = [fns[fnOf[place]], heaviestFirst(callers)];
  const choose = () => {
    update({ event, fn: fn.key, zoom: '' });
    revealFunction(fn);
    byId('chosen-sites').scrollIntoView();
  };
  return [
    actionButton('button.link.lead', choose, fn.name), ' ', element('code', placeText(fn, lineOf(recording, place))),
    caller && fns[fnOf[caller]].name !== '(anonymous)' ? element('span.aside.wide', ` from ${fns[fnOf[caller]].name}`) : '',
  ];
}

/** @param {string} marker */
const withoutBrackets = (marker) => marker.replace(/^\[(.*)\]$/, '$1');

/**
 * @param {Recording} recording
 * @param {Site} site
 */
function callsCell(recording, { service, routes, markers }) {
  const calls = callsPerRequest(recording, service, heaviestFirst(routes)[0])?.get(heaviestFirst(markers)[0]);
  return calls ? [rateText(calls)] : null;
}

/**
 * @param {import('../data/selection.js').Selection} selection
 * @param {Kind} kind
 */
function sitesPart({ recording, choice }, kind) {
  const profile = profileOf(recording, kind.event);
  if (profile < 0) return '';
  const { sites, total } = sumSites(recording, { ...choice, profile });
  if (!sites.length) return '';
  const isTime = recording.profiles[profile].unit === 'microseconds';
  /** @type {import('./table.js').Column<Site>[]} */
  const columns = [
    { title: kind.weightTitle, style: 'number', cell: ({ weight }) => [isTime ? durationText(weight / 1000) : countText(weight)] },
    { title: 'share', style: 'number.wide', cell: ({ weight }) => [shareBar(weight / total, percentText(weight / total))] },
    { title: 'a request', style: 'number', hint: 'An estimate of the calls of this statement for each request of the first route, over the whole time',
      cell: (site) => (kind.event === 'db' ? callsCell(recording, site) : null) },
    { title: kind.markerTitle, cell: ({ markers, remarks }) => [
      listText(heaviestFirst(markers).map(withoutBrackets), 2),
      remarks.size ? element('span.aside.bad', ` ${heaviestFirst(remarks).map(withoutBrackets).join(', ')}`) : '',
    ] },
    { title: 'at', cell: (site) => placeCell(recording, kind, site) },
    { title: 'route', style: 'wide.unbroken', cell: ({ routes }) => [listText(heaviestFirst(routes).map((route) => visibleText(route) || 'none'), 1)] },
  ];
  const caveat = choice.range && !timedShare(recording, profile) ? ' For the whole time: these carry no times.' : '';
  const part = element('section', element('h2', kind.title, element('small', kind.hint + caveat)),
    longTable({ name: `${kind.event} sites`, columns, rows: sites, open: OPEN_SITES, keyOf: ({ key }) => key }));
  return keyed(kind.event, Object.assign(part, { id: `${kind.event}-sites` }));
}

/** @param {import('../data/selection.js').Selection} selection */
export function renderSites(selection) {
  /** @param {boolean} isChosen */
  const parts = (isChosen) =>
    KINDS.filter(({ event }) => (event === selection.profile.event) === isChosen).map((kind) => sitesPart(selection, kind));
  show('chosen-sites', ...parts(true));
  show('other-sites', ...parts(false));
}
