// What the timeline's lanes show. A lane that was not measured is left out. Where a figure belongs
// to one process or service, a lane shows the worst, since a mean would hide it.
import { bytesText, countText, durationText, rateText, visibleText } from '../words.js';
import { NO_ROUTE, isSeriesChosen, sampleFilter, sharedProcessCount } from './choice.js';
import { timeWithin, watchedSpans } from './coverage.js';
import { METRICS, cpuProfile, isServerError, serviceOf, timedShare } from './recording.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {import('./choice.js').Filter} Filter
 * @typedef {{value: number, failed?: number, note?: string}} Reading `failed` is a part of `value`
 * @typedef {{step: number, bars: (Reading & {time: number})[]}} Bars
 * @typedef {Bars & {title: string, top: number, colour: string, format: (value: number) => string}} Lane
 * @typedef {(members: number[], watched: number) => Reading} Combine one step's points, and its time
 */

const CPU_BARS = 400;
const SAMPLES_IN_A_FULL_BAR = 20;

/** @param {number} share */
const wholePercent = (share) => `${Math.round(100 * share)}%`;

/** @param {number} rate */
const perSecondText = (rate) => `${rateText(rate)}/s`;

/** @type {(count: number, failed: number, watched: number) => Reading} */
const rateOf = (count, failed, watched) =>
  ({ value: (1000 * count) / watched, failed: (1000 * failed) / watched, note: failed ? `${countText(failed)} failed` : '' });

class Chart {
  /**
   * @param {Recording} recording
   * @param {Filter} filter
   */
  constructor(recording, filter) {
    this.recording = recording;
    this.filter = filter;
    this.watched = watchedSpans(recording, filter);
  }

  /**
   * What a rate in the step that begins at `time` divides by, or 0 where it can give none.
   * @param {number} time
   */
  watchedInStep(time) {
    const { step } = this.recording;
    const watched = timeWithin(this.watched, { from: time, to: time + step });
    // Counts are placed only to the second, so less than that may hold a whole second's.
    return watched < 1000 ? Math.sign(watched) * 1000 : watched;
  }

  /** @param {number} point */
  seriesOf(point) {
    return this.recording.series[this.recording.points.series[point]];
  }

  /**
   * Whose a point is, where the recording has several.
   * @param {number} point
   */
  ownerOf(point) {
    const { service, pid = '', thread = '' } = this.seriesOf(point).labels;
    const isShared = this.recording.processes.length > 1;
    return visibleText([isShared && service, isShared && pid, thread !== 'main' && thread].filter(Boolean).join(' '));
  }

  /**
   * A bar for each step in which the metric has points and something was watched.
   * @param {string} metric
   * @param {Combine} combine
   * @param {Filter} filter
   * @returns {Bars}
   */
  barsOf(metric, combine, filter = this.filter) {
    const { series, points, pointTimes, step } = this.recording;
    const isWanted = series.map((each) => each.name === metric && isSeriesChosen(this.recording, filter, each));
    /** @type {Map<number, number[]>} */
    const steps = new Map();
    pointTimes.forEach((time, i) => {
      if (isWanted[points.series[i]] && !steps.get(time)?.push(i)) steps.set(time, [i]);
    });
    const bars = [...steps].sort((a, b) => a[0] - b[0]).flatMap(([time, inStep]) => {
      const watched = this.watchedInStep(time);
      return watched ? [{ time, ...combine(inStep, watched) }] : [];
    });
    return { step, bars };
  }

  /**
   * @param {(point: number, watched: number) => number} valueOf
   * @returns {Combine}
   */
  worst(valueOf) {
    return (members, watched) => {
      const point = members.reduce((a, b) => (valueOf(b, watched) > valueOf(a, watched) ? b : a));
      return { value: valueOf(point, watched), note: this.ownerOf(point) };
    };
  }

  /** @param {number[]} members */
  sumOf(members) {
    return members.reduce((sum, i) => sum + this.recording.points.value[i], 0);
  }

  /** From the samples' own times, which follow every filter. */
  sampledCpu() {
    const { recording } = this;
    const { ticks, tickTimes, duration } = recording;
    const cpu = cpuProfile(recording);
    if (!cpu || !recording.totals[cpu.index] || timedShare(recording, cpu.index) < 0.99) return null;
    const period = recording.profiles[cpu.index].period || 10;
    const count = Math.max(1, Math.min(CPU_BARS, Math.floor(duration / period / SAMPLES_IN_A_FULL_BAR)));
    const step = duration / count;
    const used = new Float64Array(count);
    const isChosen = sampleFilter(recording, this.filter, cpu.index);
    ticks.sample.forEach((sample, i) => {
      if (isChosen(sample)) used[Math.floor(tickTimes[i] / step)] += ticks.weight[i] * cpu.ms;
    });
    const bars = [...used].flatMap((ms, i) => {
      const watched = timeWithin(this.watched, { from: i * step, to: (i + 1) * step });
      return watched > period ? [{ time: i * step, value: ms / watched }] : [];
    });
    return { step, bars };
  }

  /** From the kernel's count, which knows no thread and no route. */
  countedCpu() {
    const { points, pointTimes } = this.recording;
    if (!this.filter.pid) {
      return this.barsOf(METRICS.serviceCpu, (members, watched) => ({ value: (1000 * this.sumOf(members)) / watched }));
    }
    let last = -1;
    const { step, bars } = this.barsOf(METRICS.processCpu, ([point]) => {
      const watched = timeWithin(this.watched, { from: pointTimes[last], to: pointTimes[point] });
      const isUnbroken = watched > 0.9 * (pointTimes[point] - pointTimes[last]);
      const value = isUnbroken ? (1000 * (points.value[point] - points.value[last])) / watched : NaN;
      last = point;
      return { value };
    });
    return { step, bars: bars.filter(({ value }) => value >= 0) };
  }

  cpuLane() {
    const sampled = this.sampledCpu();
    const title = !sampled && (this.filter.thread || this.filter.route) ? 'All CPU' : 'CPU';
    return { title, top: 1, colour: 'origin0', format: wholePercent, ...(sampled ?? this.countedCpu()) };
  }

  /** Older files have only the pauses' lengths, by service. */
  gcLane() {
    const { value, max } = this.recording.points;
    const shares = this.barsOf(METRICS.gcTime, this.worst((i, watched) => Math.min(1, (1000 * value[i]) / watched)));
    return shares.bars.length
      ? { title: 'In GC', top: 0.1, colour: 'origin4', format: wholePercent, ...shares }
      : { title: 'GC pause', top: 0, colour: 'origin4', format: durationText,
        ...this.barsOf(METRICS.gcPauses, this.worst((i) => max[i])) };
  }

  /** They are kept by service, and know no route. */
  queryLane() {
    const { count } = this.recording.points;
    /** @param {number[]} members */
    const callsIn = (members) => members.reduce((sum, i) => sum + count[i], 0);
    const isWider = this.filter.route || this.filter.thread || sharedProcessCount(this.recording, this.filter) > 1;
    return { title: isWider ? 'All queries' : 'Queries', top: 0, colour: 'origin2', format: perSecondText,
      ...this.barsOf(METRICS.statements, (members, watched) =>
        rateOf(callsIn(members), callsIn(members.filter((i) => this.seriesOf(i).hasFailed)), watched)) };
  }

  /** The chosen process's own requests, where others share its histograms. They are not counted by route. */
  ownRequests() {
    const { series } = this.recording;
    if (sharedProcessCount(this.recording, this.filter) < 2 || this.filter.route || !series.some(({ name }) => name === METRICS.answered)) return null;
    return this.barsOf(METRICS.answered, (members, watched) =>
      rateOf(this.sumOf(members), this.sumOf(members.filter((i) => isServerError(this.seriesOf(i)))), watched));
  }

  /**
   * The rate of all the chosen requests, and the p99 of the slowest service.
   * @returns {Lane[]}
   */
  requestLanes() {
    const { traffic, firstStep, step, services } = this.recording;
    const { pid, route } = this.filter;
    const service = pid ? serviceOf(this.recording, pid) : this.filter.service;
    const isByRoute = route && route !== NO_ROUTE && traffic.some((each) => each.route);
    /** @type {Map<number, {count: number, failed: number, value: number, note: string}>} */
    const sums = new Map();
    for (const { steps, ...owner } of traffic) {
      if ((service && owner.service !== service) || owner.route !== (isByRoute ? route : '')) continue;
      const note = services.length > 1 ? visibleText(owner.service) : '';
      steps.step.forEach((number, i) => {
        const sum = sums.get(number) ?? { count: 0, failed: 0, value: 0, note };
        const slowest = steps.p99[i] > sum.value ? { value: steps.p99[i], note } : sum;
        sums.set(number, { ...slowest, count: sum.count + steps.count[i], failed: sum.failed + steps.failed[i] });
      });
    }
    const bars = [...sums].map(([number, sum]) => ({ ...sum, time: firstStep + number * step }))
      .map((bar) => ({ ...bar, watched: this.watchedInStep(bar.time) }))
      .filter(({ watched }) => watched);
    const own = this.ownRequests();
    const isWider = (route && !isByRoute) || this.filter.thread || sharedProcessCount(this.recording, this.filter) > 1;
    return [
      { title: isWider && !own ? 'All requests' : 'Requests', top: 0, colour: 'origin1', step, format: perSecondText,
        bars: bars.map(({ time, count, failed, watched }) => ({ time, ...rateOf(count, failed, watched) })),
        ...own },
      { title: own ? 'Service p99' : 'Request p99', top: 0, colour: 'origin5', step, format: durationText,
        bars: bars.map(({ time, value, note }) => ({ time, value, note })) },
    ];
  }
}

/**
 * @param {Recording} recording
 * @param {Filter} filter
 * @returns {Lane[]}
 */
export function timelineLanes(recording, filter) {
  const chart = new Chart(recording, filter);
  const greatest = chart.worst((i) => recording.points.value[i]);
  // A worker that computes is always busy, and would hide the main loops.
  const loops = { ...filter, thread: filter.thread || 'main' };
  return [
    chart.cpuLane(),
    { title: 'Loop busy', top: 1, colour: 'origin2', format: wholePercent, ...chart.barsOf(METRICS.loopBusy, greatest, loops) },
    { title: 'Loop lag', top: 0.01, colour: 'origin5', format: (/** @type {number} */ seconds) => durationText(1000 * seconds),
      ...chart.barsOf(METRICS.loopLag, greatest, loops) },
    chart.gcLane(),
    { title: 'Memory', top: 0, colour: 'origin3', format: bytesText, ...chart.barsOf(METRICS.memory, greatest) },
    { title: 'Heap', top: 0, colour: 'origin3', format: bytesText, ...chart.barsOf(METRICS.heap, greatest) },
    ...chart.requestLanes(),
    chart.queryLane(),
  ]
    .filter(({ bars }) => bars.length)
    .map((lane) => ({ ...lane, top: lane.bars.reduce((top, { value }) => Math.max(top, value), lane.top) }));
}
