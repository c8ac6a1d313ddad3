// The page as the service shows it. It asks for the present every two seconds, and fetches the
// chosen span again from time to time, unless the reader is looking into a part of it.
import { readRecording } from '../data/recording.js';
import { byId, inputById } from '../dom.js';
import { NOW, WHOLE_TIME, state, stateOf, update } from '../state.js';
import { download } from './download.js';
import { renderNotices } from './notices.js';
import { Outage, askHealth, askService, askStatus, queryOf, takeTokenFromAddress, useToken } from './service.js';
import { askedSpan, listenToSpanControls, refitting, renderSpanControls, widening } from './span.js';

/**
 * @typedef {import('../data/recording.js').Recording} Recording
 * @typedef {{recording: Recording, span: import('../data/recording.js').Span, choice: string, at: number}} Fetched
 *   `at` is the browser's time at which it was asked for
 */

const POLL_MS = 2000;
const REFRESH_MS = 4000;
// Longer spans cost the service more to read, and change less.
const REFRESHES_IN_A_SPAN = 75;

/** @type {import('./service.js').Status | undefined} */
let status;
let statusAt = 0;
/** @type {Outage['kind'] | undefined} */
let outage;
/** @type {Fetched | undefined} */
let shown;
/** @type {AbortController | undefined} */
let loading;
// The choice that was last asked for, when, and why it could not be shown.
let attempt = { choice: '', at: 0, problem: '' };
let wasAdmitted = false;
let isPaused = false;
let pollTimer = 0;
let onChange = () => {};

const spanChoice = () => stateOf('service', 'last', 'since', 'until');

/** Words that follow "Paused", or "" where nothing holds the view. */
function holdText() {
  if (isPaused) return ' by you';
  if (state.stall) return ' while a stall is chosen';
  if (state.from) return ' while a time is chosen';
  if (state.zoom) return ' while you are zoomed in';
  return getSelection()?.type === 'Range' && byId('main').contains(getSelection()?.anchorNode ?? null) ? ' while text is selected' : '';
}

/** A press of the mouse may be the start of a drag or a click, so nothing may move under it. */
const isHeld = () => Boolean(holdText() || byId('main').matches(':active'));

/** @param {unknown} problem */
function noteFailure(problem) {
  if (problem instanceof Outage) outage = problem.kind;
  else attempt.problem = /** @type {Error} */ (problem).message;
}

async function fetchSpan() {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const [choice, at] = [spanChoice(), Date.now()];
  const isRefresh = shown?.choice === choice;
  attempt = { choice, at, problem: attempt.choice === choice ? attempt.problem : '' };
  try {
    const { now } = await askStatus();
    if (signal.aborted) return;
    const span = askedSpan(now);
    const wider = widening(span, now);
    if (wider) return update(wider, false);
    const body = await askService(`api/recording?${queryOf(span, { service: state.service })}`, signal);
    const recording = readRecording(JSON.parse(await body.text()));
    if (signal.aborted) return;
    if (!isRefresh || !isHeld()) shown = { recording, span, choice, at };
    attempt.problem = '';
  } catch (problem) {
    if (signal.aborted) return;
    noteFailure(problem);
  }
  loading = undefined;
  onChange();
}

function isFetchDue() {
  if (loading || outage) return false;
  const interval = Math.max(REFRESH_MS, (1000 * Number(state.last)) / REFRESHES_IN_A_SPAN || 0);
  if (shown?.choice !== spanChoice()) return !attempt.problem || Date.now() - attempt.at > interval;
  return Boolean(state.last) && !isHeld() && Date.now() - shown.at > interval;
}

async function poll() {
  clearTimeout(pollTimer);
  if (document.hidden && status) return;
  try {
    [status] = await Promise.all([askStatus(), askHealth()]);
    statusAt = Date.now();
    wasAdmitted = true;
    // A fetch from before an outage may never end.
    if (outage && loading) fetchSpan();
    outage = undefined;
  } catch (problem) {
    outage = problem instanceof Outage ? problem.kind : 'silent';
  }
  if (isFetchDue()) fetchSpan();
  onChange();
  clearTimeout(pollTimer);
  pollTimer = window.setTimeout(poll, POLL_MS);
}

function resume() {
  isPaused = false;
  getSelection()?.removeAllRanges();
  update({ ...(state.last ? WHOLE_TIME : NOW), zoom: '' });
  fetchSpan();
}

/** What the page is to show. It has no recording where the chosen span could not be fetched. */
export function liveView() {
  /** @type {import('../views/processes.js').Present} */
  const present = outage || !status ? 'unknown' : status.running;
  const isWrong = attempt.problem && shown?.choice !== spanChoice();
  const watched = new Set(status?.running.processes.filter(({ isUp }) => isUp).map(({ service }) => service));
  return {
    recording: isWrong ? undefined : shown?.recording,
    services: status?.services.filter((name) => watched.has(name)) ?? [],
    ended: status?.services.filter((name) => !watched.has(name)) ?? [],
    present,
  };
}

/** Starts to fetch what the state asks for, where that is not what is shown. */
export function followState() {
  if (attempt.choice !== spanChoice()) {
    fetchSpan();
  } else if (shown?.choice === spanChoice()) {
    const change = widening(shown.span, shown.span.to + Date.now() - shown.at) ?? refitting(shown.recording, shown.span);
    if (change && Object.entries(change).some(([key, value]) => state[/** @type {keyof typeof state} */ (key)] !== value)) {
      return update(change, false);
    }
  }
  renderSpanControls();
  const now = (status?.now ?? 0) + Date.now() - statusAt;
  renderNotices({
    outage,
    problem: attempt.problem,
    isLoading: shown?.choice !== spanChoice(),
    wasAdmitted,
    shown: shown ? { end: shown.span.to, age: now - shown.span.to } : null,
    hold: holdText(),
    isPast: !state.last,
  }, resume);
}

/** @param {() => void} listener is called when there is something new to show */
export function startLive(listener) {
  onChange = listener;
  takeTokenFromAddress();
  byId('live').hidden = false;
  listenToSpanControls(() => shown?.span ?? { from: Date.now() - 1000 * Number(NOW.last), to: Date.now() });
  byId('pause').addEventListener('click', () => {
    if (holdText()) return resume();
    isPaused = true;
    onChange();
  });
  byId('download').addEventListener('change', () => {
    download(inputById('download').value, liveView().recording);
    inputById('download').value = '';
  });
  byId('token-form').addEventListener('submit', (event) => {
    event.preventDefault();
    useToken(inputById('token').value);
    wasAdmitted = false;
    poll();
  });
  document.addEventListener('visibilitychange', poll);
  poll();
}
