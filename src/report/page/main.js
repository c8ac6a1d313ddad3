// Draws each part again when what it depends on has changed.
import { listenToControls, renderFilters, renderSwitches } from './controls.js';
import { readRecording } from './data.js';
import { byId } from './dom.js';
import { renderFindings } from './findings.js';
import { listenToFlame, renderFlame } from './flame.js';
import { renderFunctions } from './functions.js';
import { renderHistograms } from './histograms.js';
import { followLiveChoice, showProblem, startLive } from './live.js';
import { selectSamples } from './selection.js';
import { renderStalls } from './stalls.js';
import { lastResult, stateOf, watchState } from './state.js';
import { listenToTimeline, renderTimeline } from './timeline.js';

const embeddedData = document.getElementById('data');
/** @type {import('./data.js').Recording | undefined} */
let shownRecording;
const [lastRecording, lastSelection, lastFunctions, lastTimeline] = [0, 0, 0, 0].map(lastResult);

/** @param {import('./data.js').Recording} recording */
function renderRecording(recording) {
  const focused = /** @type {HTMLElement | null} */ (document.activeElement)?.dataset.focus;
  byId('main').hidden = false;
  lastRecording([recording], () => renderFindings(recording));
  const filters = stateOf('event', 'pid', 'thread', 'route', 'from', 'to', 'stall');
  const selection = /** @type {import('./selection.js').Selection} */ (lastSelection([recording, filters], () => {
    const selected = selectSamples(recording);
    renderFilters(selected);
    renderStalls(recording);
    renderHistograms(recording);
    return selected;
  }));
  lastFunctions([selection, stateOf('fn', 'sort', 'search', 'native')], () => renderFunctions(selection));
  lastTimeline([selection, innerWidth, document.documentElement.dataset.theme], () => renderTimeline(recording));
  renderFlame(selection);
  // The button that had the keyboard has been replaced by its like.
  const successor = /** @type {HTMLElement | null} */ (document.querySelector(`[data-focus="${focused}"]`));
  successor?.focus({ preventScroll: true });
}

function renderPage() {
  renderSwitches();
  if (shownRecording) renderRecording(shownRecording);
  if (!embeddedData) followLiveChoice(shownRecording);
}

watchState(renderPage);
listenToControls(() => shownRecording);
listenToTimeline();
listenToFlame();
addEventListener('resize', renderPage);
if (embeddedData) {
  try {
    shownRecording = readRecording(JSON.parse(embeddedData.textContent ?? ''));
  } catch {
    showProblem(new Error('This file is damaged or was cut short. Copy it again.'));
  }
} else {
  startLive((recording) => {
    shownRecording = recording;
    renderPage();
  });
}
renderPage();
