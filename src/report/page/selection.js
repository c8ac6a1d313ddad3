// The part of a recording that the filters and the time range leave.
import { state } from './state.js';

/**
 * @typedef {import('./data.js').Recording} Recording
 * @typedef {ReturnType<typeof selectSamples>} Selection
 */

export const NO_ROUTE = 'none';

/** @param {Recording} recording */
export function chosenRange(recording) {
  const [from, to] = [state.from, state.to].map((time) => parseFloat(time) - recording.start);
  return from < to ? { from, to } : null;
}

/** @param {Recording} recording */
export function chosenProfile({ profiles, totals }) {
  const named = profiles.findIndex(({ event }) => event === state.event);
  return named >= 0 ? named : Math.max(0, totals.findIndex((total) => total > 0));
}

/**
 * @param {Recording} recording
 * @param {number} profile
 * @returns {(sample: number) => boolean}
 */
export function sampleFilter({ samples, labels }, profile) {
  const { pid, thread, route } = state;
  return (i) =>
    samples.profile[i] === profile &&
    (!pid || samples.pid[i] === Number(pid)) &&
    (!thread || labels[samples.thread[i]] === thread) &&
    (!route || (labels[samples.route[i]] || NO_ROUTE) === route);
}

/**
 * Histograms and counters are kept by service, so a process stands for its service there.
 * @param {Recording} recording
 * @param {import('./data.js').Series} series
 */
export function isSeriesChosen(recording, { labels }) {
  const process = recording.processes.find(({ pid }) => pid === Number(state.pid));
  const route = `${labels.http_request_method} ${labels.http_route}`;
  return (
    (!process || (labels.pid ? labels.pid === state.pid : labels.service === process.service)) &&
    (!state.thread || !labels.thread || labels.thread === state.thread) &&
    (!state.route || state.route === NO_ROUTE || !labels.http_route || route === state.route)
  );
}

/** @param {import('./data.js').Stall} stall */
export const isStallChosen = ({ pid, thread }) =>
  (!state.pid || pid === Number(state.pid)) && (!state.thread || thread === state.thread);

/** @param {Recording} recording */
export function selectSamples(recording) {
  const { samples, ticks, tickTimes } = recording;
  const index = chosenProfile(recording);
  const isChosen = sampleFilter(recording, index);
  const range = chosenRange(recording);
  const timedShare = recording.totals[index] ? recording.timedTotals[index] / recording.totals[index] : 1;
  const weights = new Float64Array(samples.weight.length);
  if (range && timedShare) {
    ticks.sample.forEach((sample, i) => {
      const isWithin = tickTimes[i] >= range.from && tickTimes[i] <= range.to;
      if (isWithin && isChosen(sample)) weights[sample] += ticks.weight[i];
    });
  } else {
    samples.weight.forEach((weight, i) => (weights[i] = isChosen(i) ? weight : 0));
  }

  const stackWeights = new Float64Array(recording.callerOf.length);
  weights.forEach((weight, i) => (stackWeights[samples.stack[i]] += weight));
  return {
    recording,
    profile: recording.profiles[index] ?? { event: '', unit: 'samples', period: 0 },
    weights,
    stackWeights,
    total: weights.reduce((sum, weight) => sum + weight, 0),
    timedShare,
  };
}

/** A test of functions against the search: as plain text in any case, or as a regular expression. */
export function searchMatcher() {
  const text = state.search.toLowerCase();
  /** @type {RegExp | undefined} */
  let pattern;
  try {
    pattern = new RegExp(state.search, 'i');
  } catch {
    // Half typed, or a name such as "operator(": plain text still matches.
  }
  /** @param {import('./data.js').Fn} fn */
  return ({ name, file, line, isScript }) => {
    // A native function's file is the executable, which would match everything in it.
    const label = isScript ? `${name} ${file}:${line}` : name;
    return label.toLowerCase().includes(text) || Boolean(pattern?.test(name) || pattern?.test(label));
  };
}
