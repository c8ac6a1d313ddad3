// A link to each part that the page has.
import { actionButton, byId, keyed, patch } from '../dom.js';

const PARTS = Object.entries({
  routes: 'Routes',
  processes: 'Processes',
  startups: 'Start-up',
  'timeline-section': 'Timeline',
  'flame-section': 'Flame graph',
  'functions-section': 'Functions',
  stalls: 'Stalls',
  'await-sites': 'Waits',
  'db-sites': 'Queries',
  'error-sites': 'Errors',
  memory: 'Memory',
  histograms: 'Latencies',
});

export function renderContents() {
  patch(byId('contents'), ...PARTS.filter(([id]) => byId(id)?.hidden === false).map(([id, title]) =>
    keyed(id, actionButton('button.link', () => byId(id).scrollIntoView(), title))));
}
