// Saving what is chosen on the live page as a file.
import { currentChoice } from '../data/choice.js';
import { actionButton, element, show } from '../dom.js';
import { NOW, fragmentOf, state } from '../state.js';
import { Outage, askService, queryOf } from './service.js';

// These hold findings, which a part of the stacks would make wrong.
const WHOLE_REPORTS = ['html', 'json', 'nodeprof'];

/** @param {string} text */
const tell = (text) => show('download-note', text && element('span', text), text && actionButton('button', () => tell(''), 'Dismiss'));

/**
 * @param {Blob} file
 * @param {string} name
 */
function save(file, name) {
  const link = /** @type {HTMLAnchorElement} */ (element('a'));
  link.href = URL.createObjectURL(file);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60e3);
}

/**
 * @param {string} format
 * @param {import('../data/recording.js').Recording | undefined} recording
 */
export async function download(format, recording) {
  if (!recording) return tell('Nothing was downloaded: no time is shown.');
  const { pid, thread, route, profile, range } = currentChoice(recording);
  const { from, to } = range ?? { from: 0, to: recording.duration };
  const span = { from: recording.start + from, to: recording.start + to };
  const event = recording.profiles[profile]?.event ?? '';
  /** @type {Record<string, string>} */
  const filters = WHOLE_REPORTS.includes(format) ? {} : { event, route, thread, pid: String(pid || '') };
  tell(`Preparing the .${format} file…`);
  try {
    const file = await askService(`api/download?${queryOf(span, { format, service: state.service, ...filters })}`);
    if (!file.size) throw new Error('There is nothing of that kind in the chosen time.');
    const view = fragmentOf({ ...state, ...NOW, stall: state.stall });
    const holdsStacks = !['prom', 'jsonl'].includes(format);
    const name = ['nodeprof', state.service || 'all', holdsStacks && filters.event, new Date(span.from).toISOString().replace(/[-:]|\..*/g, '')];
    save(format === 'html' ? new Blob([file, `<meta name="view" content="${view.replaceAll('&', '&amp;')}">\n`]) : file,
      `${name.filter(Boolean).join('-')}.${format}`);
    tell('');
  } catch (problem) {
    const reason = problem instanceof Outage ? 'The service cannot be asked just now.' : /** @type {Error} */ (problem).message;
    tell(`Nothing was downloaded. ${reason}`);
  }
}
