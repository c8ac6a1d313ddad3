// Says, wherever the page is scrolled to, why what it shows is not the present.
import { actionButton, byId, element, inputById, patch, show } from '../dom.js';
import { clockText, dateText, durationText } from '../words.js';

/**
 * @typedef {object} Freshness
 * @property {import('./service.js').Outage['kind']} [outage]
 * @property {string} problem why the chosen span cannot be shown, or ""
 * @property {boolean} isLoading another span than the one shown
 * @property {boolean} wasAdmitted whether the token in use has ever worked
 * @property {{end: number, age: number} | null} shown the end of what is shown, in Unix time
 * @property {string} hold why it is not refreshed, or ""
 * @property {boolean} isPast whether it is a span that was chosen by its dates
 */

// Long spans are refreshed seldom. Past this age, the page says so.
const OLD_AFTER = 30e3;

/** @param {Freshness} freshness */
function outageText({ outage, wasAdmitted }) {
  if (outage === 'silent') return 'The service does not answer. The page keeps trying.';
  if (outage === 'blind') return 'The service answers, but has stopped sampling. See its log.';
  return wasAdmitted ? "The service's token has changed." : 'That token is wrong.';
}

/**
 * The age changes all the time, so a screen reader is spared it.
 * @param {Freshness['shown']} shown
 */
function ageWords(shown) {
  if (!shown) return [];
  const when = shown.age > 12 * 3600e3 ? dateText(shown.end) : clockText(shown.end);
  const age = element('span', `, ${durationText(Math.max(1000, Math.round(shown.age / 1000) * 1000)).replace('.0 s', ' s')} ago`);
  age.ariaHidden = 'true';
  return [` What is shown ends at ${when}`, age, '.'];
}

/** @param {Freshness} freshness */
function badgeOf({ outage, problem, isLoading, hold, isPast }) {
  if (outage) return 'offline';
  if (problem) return '';
  return isLoading ? 'loading' : isPast ? 'past' : hold ? 'paused' : 'live';
}

/**
 * @param {Freshness} freshness
 * @param {() => void} resume
 */
export function renderNotices(freshness, resume) {
  const { outage, problem, shown, hold } = freshness;
  const badge = badgeOf(freshness);
  byId('badge').className = `condition ${badge}`;
  show('badge', badge);
  byId('main').classList.toggle('old', Boolean(outage) || badge === 'loading');
  patch(byId('pause'), hold ? 'Resume' : 'Pause');
  byId('pause').hidden = freshness.isPast;

  show('problem', outage ? element('span', outageText(freshness), ...ageWords(shown)) : problem);
  byId('token-form').hidden = outage !== 'token';
  if (outage !== 'token') inputById('token').value = '';

  /** @type {Record<string, [words: string, action: string] | false | undefined>} */
  const notices = {
    past: ['This is not the present.', 'Go to now'],
    paused: [`Paused${hold}.`, 'Resume'],
    live: shown !== null && shown.age > OLD_AFTER && ['A long span is refreshed seldom.', 'Refresh'],
  };
  const notice = notices[badge];
  if (notice) show('paused', element('span', notice[0], ...ageWords(shown)), actionButton('button', resume, notice[1]));
  else show('paused', badge === 'loading' ? element('span', 'Loading…') : '');
}
