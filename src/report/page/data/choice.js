// What the reader's choices mean in one recording.
import { state } from '../state.js';
import { routeOf, serviceOf } from './recording.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {import('./recording.js').Stall} Stall
 * @typedef {{service: string, pid: number, thread: string, route: string}} Filter "" and 0 admit all
 * @typedef {Filter & {profile: number, range: import('./recording.js').Span | null, stall?: Stall}} Choice
 */

export const NO_ROUTE = 'none';

/**
 * The filters as the reader set them.
 * @param {Recording} recording
 * @returns {Filter}
 */
export const chosenFilter = ({ services }) => ({
  // Any other name is a glob, which the service has applied.
  service: services.includes(state.service) ? state.service : '',
  pid: Number(state.pid) || 0,
  thread: state.thread,
  route: state.route,
});

/**
 * @param {Recording} recording
 * @param {Stall} stall
 */
export const stallKey = ({ start }, { pid, thread, time }) => `${pid}-${thread}-${(start + time).toFixed()}`;

/**
 * A stall's start can move a little between its first report and its last, so a key that was made
 * while it lasted finds the nearest.
 * @param {Recording} recording
 */
function chosenStall({ stalls, start }) {
  const [, pid, thread, began] = state.stall.match(/^(\d+)-(.*)-(\d+)$/s) ?? [];
  /** @param {Stall} stall */
  const distance = (stall) => Math.abs(start + stall.time - Number(began));
  return stalls
    .filter((stall) => stall.pid === Number(pid) && stall.thread === thread && distance(stall) < stall.duration / 2)
    .sort((a, b) => distance(a) - distance(b))[0];
}

/**
 * @param {Recording} recording
 * @param {Stall | undefined} stall
 */
function chosenProfile({ profiles, totals }, stall) {
  // A thread that is asleep, stopped or waiting for a CPU takes no CPU samples.
  const isOffCpu = stall && !['cpu', 'gc'].includes(stall.cause);
  const candidates = [
    profiles.findIndex(({ event }) => event === state.event),
    profiles.findIndex(({ event }, i) => stall && event === (isOffCpu ? 'stall' : 'cpu') && totals[i]),
    profiles.findIndex(({ event }, i) => event === 'cpu' && !i),
    totals.findIndex((total) => total > 0),
  ];
  return candidates.find((index) => index >= 0) ?? 0;
}

/**
 * A chosen stall brings its own process, thread, time and event. They are not stored, so they go
 * when it does.
 * @param {Recording} recording
 * @returns {Choice}
 */
export function currentChoice(recording) {
  const stall = state.stall ? chosenStall(recording) : undefined;
  const choice = { ...chosenFilter(recording), profile: chosenProfile(recording, stall) };
  if (stall) {
    const { pid, thread, time, duration } = stall;
    return { ...choice, stall, pid, thread, route: '', range: { from: time, to: time + duration } };
  }
  const [from, to] = [state.from, state.to].map((time) => parseFloat(time) - recording.start);
  return { ...choice, range: from < to ? { from, to } : null };
}

/**
 * @param {Recording} recording
 * @param {Filter} filter
 * @param {number} pid
 */
export const isProcessChosen = (recording, filter, pid) =>
  (!filter.pid || pid === filter.pid) && (!filter.service || serviceOf(recording, pid) === filter.service);

/**
 * @param {Recording} recording
 * @param {Filter} filter
 * @param {number} profile
 * @returns {(sample: number) => boolean}
 */
export function sampleFilter(recording, filter, profile) {
  const { samples, labels } = recording;
  return (i) =>
    samples.profile[i] === profile &&
    isProcessChosen(recording, filter, samples.pid[i]) &&
    (!filter.thread || labels[samples.thread[i]] === filter.thread) &&
    (!filter.route || (labels[samples.route[i]] || NO_ROUTE) === filter.route);
}

/**
 * @param {Recording} recording
 * @param {Filter} filter
 * @param {import('./recording.js').StallHead} stall
 */
export const isStallChosen = (recording, filter, { pid, thread, route }) =>
  isProcessChosen(recording, filter, pid) &&
  (!filter.thread || thread === filter.thread) &&
  (!filter.route || (route || NO_ROUTE) === filter.route);

/**
 * Histograms are kept by service, so a process stands for its service there.
 * @param {Recording} recording
 * @param {Filter} filter
 * @param {import('./recording.js').Series} series
 */
export function isSeriesChosen(recording, { service, pid, thread, route }, series) {
  const { labels } = series;
  return (
    (!service || labels.service === service) &&
    (!pid || (labels.pid ? Number(labels.pid) === pid : labels.service === serviceOf(recording, pid))) &&
    (!thread || !labels.thread || labels.thread === thread) &&
    (!route || route === NO_ROUTE || !routeOf(series) || routeOf(series) === route)
  );
}

/**
 * How many processes share the chosen one's histograms, itself included. 0 where none is chosen.
 * @param {Recording} recording
 * @param {Filter} filter
 */
export const sharedProcessCount = (recording, { pid }) =>
  pid && recording.processes.filter(({ service }) => service === serviceOf(recording, pid)).length;
