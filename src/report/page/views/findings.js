// What is wrong, in the words of the terminal report, and the way from each finding to its evidence.
import { isStallChosen } from '../data/choice.js';
import { actionButton, byId, element, keyed, patch, withPlaces } from '../dom.js';
import { WHOLE_TIME, state, update } from '../state.js';
import { revealFunction } from './flame.js';
import { showStall } from './stalls.js';
import { showStartup } from './startup.js';

/**
 * @typedef {import('../data/recording.js').Recording} Recording
 * @typedef {import('../data/recording.js').Finding} Finding
 */

// The first are spelled out, and the next show their headlines, so that the routes stay in view.
const OPEN_FINDINGS = 2;
const LISTED_FINDINGS = 6;
// Whose stacks a rule's line is from, where the finding does not say.
const EVENT_OF_RULE = new Map([['failed_requests', 'error'], ['slow_route', 'await']]);
// Where the evidence of a finding that names no line is.
const SECTION_OF_RULE = new Map([['memory_growth', 'memory'], ['failed_calls', 'histograms'], ['slow_call', 'histograms'],
  ['repeated_calls', 'histograms']]);

/**
 * The filters that leave a finding's subject, so that the page shows the figure in its words.
 * @param {Recording} recording
 * @param {Finding} finding
 */
const subjectOf = ({ services, processes }, { service = '', pid = 0, thread = '', route = '' }) => ({
  service: services.length > 1 ? service : state.service,
  pid: pid && processes.length > 1 ? String(pid) : '',
  thread,
  route,
  search: '',
});

/**
 * The longest of its subject's, with the stack that it names if there is such a one.
 * @param {Recording} recording
 * @param {Finding} finding
 */
function stallOf(recording, { rule, stack, service = '', pid = 0, thread = '' }) {
  if (!['stall', 'stopped'].includes(rule ?? '')) return undefined;
  return recording.stalls
    .filter((stall) => !stall.isJob && isStallChosen(recording, { service, pid, thread, route: '' }, stall))
    .filter(({ cause }) => (cause === 'stopped') === (rule === 'stopped'))
    .sort((a, b) => Number(b.stack === stack) - Number(a.stack === stack) || b.duration - a.duration)[0];
}

/**
 * @param {Recording} recording
 * @param {Finding} finding
 */
function showFinding(recording, finding) {
  const { fns, fnOf, scriptOf } = recording;
  const startup = finding.rule === 'startup' && recording.startups.find(({ pid }) => pid === finding.pid);
  if (startup) return showStartup(recording, startup);
  const stall = stallOf(recording, finding);
  if (stall) {
    // The stall brings its own process and thread.
    const service = state.service && subjectOf(recording, finding).service;
    return showStall(recording, stall, { service, pid: '', thread: '', route: '', search: '' });
  }

  const fn = finding.stack ? fns[fnOf[scriptOf[finding.stack] || finding.stack]] : undefined;
  const event = finding.event ?? (fn && EVENT_OF_RULE.get(finding.rule ?? '')) ?? '';
  update({ ...WHOLE_TIME, ...subjectOf(recording, finding), event, zoom: '', fn: fn?.key ?? '' });
  if (fn) revealFunction(fn);
  const sections = fn ? ['chosen-sites', 'flame-section'] : [SECTION_OF_RULE.get(finding.rule ?? '') ?? 'timeline-section'];
  byId(sections.find((id) => !byId(id).hidden) ?? 'filters').scrollIntoView();
}

/**
 * @param {Recording} recording
 * @param {Finding} finding
 * @param {boolean} isOpen
 */
function findingCard(recording, finding, isOpen) {
  const { severity, rule, service, pid, thread, route, stack, lines: [headline, ...details] } = finding;
  const heading = element('h3', ...withPlaces(headline));
  heading.dataset.severity = severity;
  const hasEvidence = stack || route || rule === 'startup' || SECTION_OF_RULE.has(rule ?? '') || stallOf(recording, finding) || (pid && recording.processes.length > 1);
  const lines = details.map((line) => element('p', ...withPlaces(line)));
  return keyed([rule, service, pid, thread].join(' '), element(`div.card.finding.${severity}`,
    hasEvidence ? actionButton('button', () => showFinding(recording, finding), 'Show me') : '',
    ...(isOpen || !lines.length ? [heading, ...lines] : [element('details', element('summary', heading), ...lines)])));
}

/** @param {Recording} recording */
export function renderFindings(recording) {
  const cards = recording.findings.map((finding, i) => findingCard(recording, finding, i < OPEN_FINDINGS));
  const rest = cards.splice(LISTED_FINDINGS);
  if (rest.length) cards.push(element('details.card', element('summary', `${rest.length} more`), ...rest));
  const wasMeasured = recording.watches.length || recording.totals.some(Boolean);
  if (!cards.length && wasMeasured) cards.push(element('div.card', 'Nothing stands out in what was measured.'));
  patch(byId('findings'), ...cards);
}
