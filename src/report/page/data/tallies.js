// What each route and each process adds up to over the whole time. Null stands for not measured.
import { isSeriesChosen, isStallChosen, sampleFilter, sharedProcessCount } from './choice.js';
import { timeWithin, watchedSpans, watchedTimes } from './coverage.js';
import { Histogram } from './histogram.js';
import { METRICS, countOf, cpuProfile, isServerError, profileOf, routeOf, serviceOf } from './recording.js';
import { isRunning } from './sites.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {{count: number, duration: number}} StallSum
 * @typedef {{share: number, thread: string}} ThreadShare
 *
 * @typedef {object} RouteTally
 * @property {string} service
 * @property {string} route
 * @property {Histogram} requests
 * @property {number} failed
 * @property {number} unanswered
 * @property {number} watched the time that its service was
 * @property {number} awaitWatched the part of its requests' time in which their awaits were watched
 * @property {number} awaited the part of that which passed at awaits
 * @property {number | null} errors
 * @property {number | null} cpu in milliseconds
 * @property {StallSum | null} stalls those that its handler caused
 *
 * @typedef {object} ProcessTally
 * @property {import('./recording.js').Process} process
 * @property {import('./recording.js').Exit} [exit]
 * @property {number} watched
 * @property {number | null} cpu in milliseconds
 * @property {{count: number, failed: number} | null} requests that it answered
 * @property {number | null} memory at its last reading
 * @property {ThreadShare[]} busy the main thread first
 * @property {ThreadShare[]} gc likewise
 * @property {StallSum | null} stalls
 */

/** @param {Recording} recording */
const noStallsYet = ({ series, stalls }) =>
  stalls.length || series.some(({ name }) => name === METRICS.loopTurns) ? () => ({ count: 0, duration: 0 }) : () => null;

/**
 * Calls `sumOf` for each stall that was trouble, and adds the stall to the result.
 * @param {Recording} recording
 * @param {(stall: import('./recording.js').StallHead) => StallSum | null | undefined} sumOf
 */
function addStalls({ stalls, stallGroups }, sumOf) {
  for (const stall of [...stalls, ...stallGroups]) {
    const sum = stall.isJob ? null : sumOf(stall);
    if (!sum) continue;
    sum.count += 'count' in stall ? stall.count : 1;
    sum.duration += stall.duration;
  }
}

/**
 * Calls `visit` for each sample of an event that has a route and passes the filter.
 * @param {Recording} recording
 * @param {import('./choice.js').Filter} filter
 * @param {string} event
 * @param {(owner: [service: string, route: string], weight: number, stack: number) => void} visit
 */
function forEachRoutedSample(recording, filter, event, visit) {
  const { samples, labels } = recording;
  const isChosen = sampleFilter(recording, filter, profileOf(recording, event));
  samples.weight.forEach((weight, i) => {
    const route = labels[samples.route[i]];
    if (route && isChosen(i)) visit([serviceOf(recording, samples.pid[i]), route], weight, samples.stack[i]);
  });
}

/**
 * Two services' routes of one name are two routes.
 * @param {Recording} recording
 * @param {import('./choice.js').Filter} chosen its route is ignored
 */
export function tallyRoutes(recording, chosen) {
  const filter = { ...chosen, route: '' };
  const countsErrors = recording.series.some(({ name }) => name === METRICS.errors) || recording.totals[profileOf(recording, 'error')];
  const cpu = cpuProfile(recording);
  const emptySum = noStallsYet(recording);
  /** @type {Map<string, RouteTally>} */
  const tallies = new Map();
  /** @type {Map<string, number>} */
  const watchedOf = new Map();
  /** @type {(service: string, route: string) => RouteTally} */
  const tallyOf = (service, route) => {
    const watched = watchedOf.get(service) ?? timeWithin(watchedSpans(recording, { ...filter, service, pid: 0 }));
    const tally = tallies.get(`${service}\n${route}`) ?? {
      service, route, requests: new Histogram(recording.bounds), failed: 0, unanswered: 0, watched, awaitWatched: 0, awaited: 0,
      errors: countsErrors ? 0 : null, cpu: cpu && 0, stalls: emptySum(),
    };
    watchedOf.set(service, watched);
    tallies.set(`${service}\n${route}`, tally);
    return tally;
  };

  forEachRoutedSample(recording, filter, 'cpu', (owner, weight) => {
    const tally = tallyOf(...owner);
    tally.cpu = cpu && (tally.cpu ?? 0) + weight * cpu.ms;
  });
  forEachRoutedSample(recording, filter, 'error', (owner, weight) => {
    const tally = tallyOf(...owner);
    tally.errors = (tally.errors ?? 0) + weight;
  });
  for (const event of ['await', 'db']) forEachRoutedSample(recording, filter, event, (owner) => tallyOf(...owner));
  addStalls(recording, (stall) =>
    stall.route && isStallChosen(recording, filter, stall) ? tallyOf(serviceOf(recording, stall.pid), stall.route).stalls : null);

  // Requests are counted by service, so they cannot say which routes one of its processes served.
  const isPart = sharedProcessCount(recording, filter) > 1 || Boolean(filter.thread);
  for (const series of recording.series) {
    if (!routeOf(series) || !(series.buckets?.length || series.value) || !isSeriesChosen(recording, filter, series)) continue;
    if (series.name === METRICS.rpcServed && !series.hasFailed) continue;
    if (isPart && !tallies.has(`${series.labels.service}\n${routeOf(series)}`)) continue;
    const tally = tallyOf(series.labels.service, routeOf(series));
    if (series.name === METRICS.unanswered && !series.labels.held) tally.unanswered += series.value ?? 0;
    if (series.name === METRICS.awaitWatched) tally.awaitWatched += 1000 * (series.value ?? 0);
    if (series.name === METRICS.requests) tally.requests.addSeries(series);
    if (series.hasFailed) tally.failed += countOf(series);
  }
  // The time that waits are a share of is the whole service's too.
  forEachRoutedSample(recording, { ...filter, pid: 0, thread: '' }, 'await', (owner, weight, stack) => {
    const tally = tallies.get(owner.join('\n'));
    if (tally && !isRunning(recording, stack)) tally.awaited += weight / 1000;
  });
  return { routes: [...tallies.values()], isPart };
}

/**
 * @param {import('./recording.js').Process} process
 * @returns {ProcessTally}
 */
export const unmeasuredProcess = (process) => ({ process, watched: 0, cpu: null, requests: null, memory: null, busy: [], gc: [], stalls: null });

/**
 * By pid. A share is one thread's, of the time that its process was watched.
 * @param {Recording} recording
 */
export function tallyProcesses(recording) {
  const { samples } = recording;
  const cpu = cpuProfile(recording);
  const emptySum = noStallsYet(recording);
  const watched = watchedTimes(recording);
  /** @type {Map<number, ProcessTally>} */
  const tallies = new Map(recording.processes.map((process) =>
    [process.pid, { ...unmeasuredProcess(process), watched: watched.get(process.pid) ?? 0, cpu: cpu && 0, stalls: emptySum() }]));

  samples.weight.forEach((weight, i) => {
    const tally = samples.profile[i] === cpu?.index && tallies.get(samples.pid[i]);
    if (tally && cpu) tally.cpu = (tally.cpu ?? 0) + weight * cpu.ms;
  });
  addStalls(recording, ({ pid }) => tallies.get(pid)?.stalls);
  for (const exit of recording.exits) Object.assign(tallies.get(exit.pid) ?? {}, { exit });
  for (const series of recording.series) {
    const { name, labels: { pid, thread }, value = 0 } = series;
    const tally = tallies.get(Number(pid));
    if (!tally) continue;
    const add = thread === 'main' ? 'unshift' : 'push';
    if (name === METRICS.answered) {
      tally.requests ??= { count: 0, failed: 0 };
      tally.requests.count += value;
      tally.requests.failed += isServerError(series) ? value : 0;
    }
    if (name === METRICS.memory) tally.memory = value;
    if (name === METRICS.loopBusy) tally.busy[add]({ thread, share: value });
    // A pause counts when it ends, so one that began before the range can bring the sum over it.
    if (name === METRICS.gcTime && tally.watched) tally.gc[add]({ thread, share: Math.min(1, (1000 * value) / tally.watched) });
  }
  return tallies;
}
