// What is wrong, in the words of the terminal report; and the title and small print around it.
import { actionButton, byId, element, withPlaces } from './dom.js';
import { revealFunction } from './flame.js';
import { showStall } from './stalls.js';
import { WHOLE_TIME, update } from './state.js';
import { durationText, hasDate, visibleText } from './words.js';

/** @typedef {import('./data.js').Recording} Recording */

const OPEN_FINDINGS = 4;

/**
 * @param {Recording} recording
 * @param {import('./data.js').Finding} finding
 */
function showFinding(recording, { stack, severity }) {
  const stalls = recording.stalls.filter((stall) => stall.stack === stack);
  if (stalls.length && severity !== 'notice') {
    showStall(recording, stalls.reduce((a, b) => (b.duration > a.duration ? b : a)));
    return;
  }
  const fn = recording.fns[recording.fnOf[recording.scriptOf[stack] || stack]];
  const sample = recording.samples.stack.indexOf(stack);
  const event = recording.profiles[recording.samples.profile[sample]]?.event ?? '';
  update({ ...WHOLE_TIME, event, pid: '', thread: '', route: '', zoom: '', fn: fn.key });
  revealFunction(fn);
  byId('flame-section').scrollIntoView({ block: 'center' });
}

/**
 * @param {Recording} recording
 * @param {import('./data.js').Finding} finding
 */
function findingCard(recording, finding) {
  const [headline, ...details] = finding.lines;
  const heading = element('h3', ...withPlaces(headline));
  heading.dataset.severity = finding.severity;
  const card = element(`div.card.finding.${finding.severity}`, heading);
  card.append(...details.map((line) => element('p', ...withPlaces(line))));
  if (finding.stack) card.prepend(actionButton('button', () => showFinding(recording, finding), 'Show me'));
  return card;
}

/** @param {Recording} recording */
function subjectText({ processes, start, duration }) {
  const parts = processes.length > 3
    ? [`${processes.length} processes`]
    : processes.map(({ service, pid, version }) => `${service} (pid ${pid}${version && `, Node ${version}`})`);
  if (duration) {
    const began = new Date(start).toLocaleString([], { dateStyle: 'medium', timeStyle: 'long', hour12: false });
    parts.push(`${durationText(duration)}${hasDate(start) ? ` from ${began}` : ''}`);
  }
  return visibleText(parts.join(' · '));
}

/** @param {Recording} recording */
export function renderFindings(recording) {
  const cards = recording.findings.map((finding) => findingCard(recording, finding));
  const rest = cards.splice(OPEN_FINDINGS);
  if (rest.length) cards.push(element('details.card', element('summary', `${rest.length} more`), ...rest));
  if (!cards.length) cards.push(element('div.card', 'Nothing stands out in what was measured.'));
  byId('findings').replaceChildren(...cards);
  byId('subject').textContent = subjectText(recording);
  document.title = `nodeprof ${subjectText(recording)}`;
  byId('footer').textContent = [...recording.notes.map(visibleText), recording.footer].join('\n');
}
