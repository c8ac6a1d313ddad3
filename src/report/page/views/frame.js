// The words around the results: what they are of, what time they lack, and the small print.
import { chosenFilter } from '../data/choice.js';
import { gapsBetween, timeWithin, watchedSpans } from '../data/coverage.js';
import { byId, element, patch, show } from '../dom.js';
import { dateText, durationText, hasDate, momentText, pluralText, visibleText } from '../words.js';

/** @typedef {import('../data/recording.js').Recording} Recording */

const LISTED_GAPS = 3;

/** @param {Recording} recording */
function subjectText({ processes, services, start, duration }) {
  const names = services.length > 3 ? pluralText(services.length, 'service') : services.join(', ');
  const who = processes.length > 1 ? `${names} (${pluralText(processes.length, 'process')})` : processes.map(({ pid }) => `${names} (pid ${pid})`)[0];
  const when = duration && `${durationText(duration)}${hasDate(start) ? ` from ${dateText(start)}` : ''}`;
  return visibleText([who, when].filter(Boolean).join(' · '));
}

/** @param {Recording} recording */
export function renderFrame(recording) {
  patch(byId('subject'), subjectText(recording));
  document.title = `nodeprof ${subjectText(recording)}`;
  patch(byId('footer'), [...recording.notes.map(visibleText), recording.footer].join('\n'));
}

/**
 * The longest few, in the order of time.
 * @param {Recording} recording
 * @param {import('../data/recording.js').Span[]} spans
 */
function spansText(recording, spans) {
  const listed = [...spans].sort((a, b) => b.to - b.from - (a.to - a.from)).slice(0, LISTED_GAPS)
    .sort((a, b) => a.from - b.from)
    .map(({ from, to }) => `${momentText(recording, from)} to ${momentText(recording, to)}`);
  return listed.join(', ') + (spans.length > listed.length ? ` and ${spans.length - listed.length} more` : '');
}

/** @param {Recording} recording */
function lossLines(recording) {
  return [true, false].map((isDropped) => {
    const losses = recording.losses.filter((loss) => loss.isDropped === isDropped);
    const segments = pluralText(losses.reduce((sum, loss) => sum + loss.segments, 0), 'segment');
    const fate = isDropped ? 'dropped before reaching the disk' : 'damaged, or of a later version';
    return losses.length ? element('p.bad', `History is missing: ${segments} ${fate} (${spansText(recording, losses)}).`) : '';
  });
}

/** @param {Recording} recording */
export function renderCoverage(recording) {
  const filter = chosenFilter(recording);
  const watched = watchedSpans(recording, filter);
  const gaps = gapsBetween(recording, watched);
  const who = filter.pid ? `Process ${filter.pid}` : visibleText(filter.service);
  let statement = '';
  if (gaps.length && !watched.length) {
    statement = `No data: ${who ? `${who} was not` : 'nothing was'} watched in this time, so nothing is known of it.`;
  } else if (gaps.length) {
    const [covered, missing] = [timeWithin(watched), timeWithin(gaps)];
    const length = covered > 4 * missing ? `all but ${durationText(missing)}` : durationText(covered);
    statement = `${who ? `${who} was watched` : 'Watched'} for ${length} of these ${durationText(recording.duration)}. ` +
      `No data for ${spansText(recording, gaps)}.`;
  }
  byId('coverage').classList.toggle('empty', !watched.length);
  show('coverage', statement && element('p', element('i.hatched'), statement), ...lossLines(recording));
}
