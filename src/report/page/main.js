// Draws each part again when what it depends on has changed.
import { readRecording } from './data/recording.js';
import { selectSamples } from './data/selection.js';
import { byId, show } from './dom.js';
import { followState, liveView, startLive } from './live/live.js';
import { FILTERING, SELECTING, lastResult, state, stateOf, watchState } from './state.js';
import { renderContents } from './views/contents.js';
import { listenToControls, renderSwitches } from './views/controls.js';
import { fillFilter, listenToFilters, renderFilters } from './views/filters.js';
import { renderFindings } from './views/findings.js';
import { listenToFlame, renderFlame } from './views/flame.js';
import { renderCoverage, renderFrame } from './views/frame.js';
import { renderFunctions } from './views/functions.js';
import { renderHistograms } from './views/histograms.js';
import { renderMemory } from './views/memory.js';
import { renderProcesses } from './views/processes.js';
import { renderRoutes } from './views/routes.js';
import { renderSites } from './views/sites.js';
import { renderStalls } from './views/stalls.js';
import { renderStartups } from './views/startup.js';
import { listenToTimeline, renderTimeline } from './views/timeline.js';
import { visibleText } from './words.js';

/** @typedef {import('./data/recording.js').Recording} Recording */

const embeddedData = document.getElementById('data');
const [lastRecording, lastOverview, lastSelection, lastFunctions, lastTimeline, lastMemory] = [0, 0, 0, 0, 0, 0].map(lastResult);

function fileView() {
  /** @type {Recording | undefined} */
  let recording;
  try {
    recording = readRecording(JSON.parse(embeddedData?.textContent ?? ''));
  } catch {
    show('problem', 'This file is damaged or was cut short. Copy it again.');
  }
  const view = { recording, services: recording?.services ?? [], ended: [], present: null };
  return () => view;
}

// A file that was cut short before its data has none, but is no live page either.
const isLive = !embeddedData && location.protocol !== 'file:';
const currentView = isLive ? liveView : fileView();

/** @param {Recording} recording */
function renderRecording(recording) {
  lastRecording([recording], () => {
    renderFrame(recording);
    renderFindings(recording);
    renderStartups(recording);
  });
  lastOverview([recording, stateOf(...FILTERING, 'routeSort')], () => {
    renderCoverage(recording);
    renderRoutes(recording);
  });
  const selection = lastSelection([recording, stateOf(...SELECTING)], () => {
    const selected = selectSamples(recording);
    renderFilters(selected);
    renderStalls(selected);
    renderSites(selected);
    renderHistograms(selected);
    return selected;
  });
  lastFunctions([selection, stateOf('fn', 'sort', 'search', 'native', 'frames', 'folded')], () => renderFunctions(selection));
  const drawnWith = [selection, byId('main').clientWidth, document.documentElement.dataset.theme];
  lastTimeline(drawnWith, () => renderTimeline(selection));
  lastMemory([...drawnWith, state.heap], () => renderMemory(selection));
  renderFlame(selection);
  renderContents();
}

/**
 * Where the control that had the keyboard has gone, its part of the page takes it.
 * @param {() => void} render
 */
function keepingFocus(render) {
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const id = focused.parentElement?.closest('[id]')?.id;
  render();
  // By its id, since the part itself may have been made anew in another place.
  const part = id && document.getElementById(id);
  if (!part || focused.offsetParent) return;
  part.tabIndex = -1;
  part.focus({ preventScroll: true });
}

function renderPage() {
  const { recording, services, ended, present } = currentView();
  keepingFocus(() => {
    renderSwitches();
    fillFilter('service', [
      ...services.map((name) => [name, visibleText(name)]),
      ...ended.map((name) => [name, `${visibleText(name)} (ended)`]),
    ], state.service);
    // The live page always offers it, so that its header keeps its shape as services come and go.
    if (isLive) byId('service').parentElement?.removeAttribute('hidden');
    byId('main').hidden = !recording;
    byId('subject').hidden = !recording;
    if (!recording) return;
    renderProcesses(recording, present);
    renderRecording(recording);
  });
  if (isLive) followState();
}

watchState(renderPage);
listenToControls(() => currentView().recording);
listenToFilters();
listenToTimeline();
listenToFlame();
addEventListener('resize', renderPage);
if (isLive) startLive(renderPage);
renderPage();
