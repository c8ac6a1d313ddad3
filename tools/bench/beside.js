'use strict';
// This build beside another, in one run. BESIDE names the other's binary.

const { NODEPROF, attach, calibrate, kernelTime } = require('./agent');
const { cpuTime } = require('./child');
const { pairedCosts } = require('./paired');
const { estimate, printRow, startTable, sum } = require('./table');
const { startSubject } = require('./workloads');

const WARM_SLICES = 5;
const SLICES = Number(process.env.SLICES ?? 15);
const HTTP2_ROUNDS = 6;

const builds = [NODEPROF, process.env.BESIDE ?? ''].filter(Boolean);
const names = ['this build', 'BESIDE'].slice(0, builds.length);

/** @param {import('./table').Estimate} ns */
const micros = ({ mean, error }) => `${(mean / 1000).toFixed(2)} ± ${(error / 1000).toFixed(2)}`;

/** @param {number[]} costs @param {number} index */
const ratio = (costs, index) => (index || costs.length < 2 ? '' : `**${(costs[0] / costs[1]).toFixed(2)}**`);

/**
 * What does not come with each request: samples, pauses and the agent, in percent of the target's CPU time.
 * @param {import('./workloads').Workload} workload
 * @param {import('./workloads').Subject} subject
 * @param {string} build
 * @param {string[]} args
 * @param {import('./agent').Traps} traps
 */
async function steadyCosts(workload, subject, build, args, traps) {
  const agent = await attach(subject.pid, args, build);
  const read = () => {
    const { trapped, entries } = kernelTime(agent.pid, subject.pid, traps);
    return [trapped + entries, cpuTime(agent.pid), cpuTime(subject.pid)];
  };
  for (let i = 0; i < WARM_SLICES; i++) await workload.slice(subject);
  const before = read();
  for (let i = 0; i < SLICES; i++) await workload.slice(subject);
  const [kernel, own, target] = read().map((ns, i) => ns - before[i]);
  await agent.end('SIGKILL');
  return [(100 * kernel) / target, (100 * own) / target];
}

/** @param {import('./workloads').Workload} workload @param {string[]} args */
async function steadyCostsOfAll(workload, args) {
  const traps = await calibrate('traps').next();
  const stats = calibrate('stats');
  await stats.next();
  const subject = await startSubject(workload);
  const costs = [];
  for (const build of builds) costs.push(await steadyCosts(workload, subject, build, args, traps));
  await Promise.all([stats, subject.child].map((child) => child.end('SIGKILL')));
  return costs;
}

/** @param {import('./workloads').Workload} workload */
async function defaultsBeside(workload) {
  const { request, costs } = await pairedCosts(workload, builds);
  const steady = await steadyCostsOfAll(workload, []);
  const parts = steady.map((rest, i) => [(100 * costs[i].calls.mean) / request, ...rest]);
  startTable(`${workload.name}: ${(request / 1000).toFixed(0)} µs a request`,
    ['build', 'µs in its read and write', 'µs of its thread', 'requests + samples and GC + agent', 'of its CPU', 'ratio']);
  costs.forEach(({ calls, thread }, i) => printRow([
    names[i] ?? 'control', micros(calls), micros(thread), parts[i]?.map((part) => part.toFixed(2)).join(' + ') ?? '',
    parts[i] ? `${sum(parts[i]).toFixed(2)}%` : '', ratio(parts.map(sum), i),
  ]));
}

/** @param {import('./workloads').Workload} workload */
async function samplingBeside(workload) {
  const costs = await steadyCostsOfAll(workload, ['-e', 'cpu']);
  startTable(`${workload.name}, -e cpu`, ['build', 'samples + agent', 'of its CPU', 'ratio']);
  costs.forEach((parts, i) => printRow([
    names[i], parts.map((part) => part.toFixed(2)).join(' + '), `${sum(parts).toFixed(2)}%`, ratio(costs.map(sum), i),
  ]));
}

/**
 * Hooks in user space lie outside the timed calls, but cost enough to show in the thread's CPU time.
 * @param {import('./workloads').Workload} workload
 */
async function hooksBeside(workload) {
  const subject = await startSubject(workload);
  const perRequest = async () => {
    const before = cpuTime(subject.pid);
    const { units } = await workload.slice(subject);
    return (cpuTime(subject.pid) - before) / units;
  };
  /** @type {number[][]} */
  const added = builds.map(() => []);
  let before = await perRequest();
  for (let round = 0; round < HTTP2_ROUNDS; round++) {
    for (const [i, build] of builds.entries()) {
      const agent = await attach(subject.pid, [], build);
      const on = await perRequest();
      await agent.end('SIGINT');
      const after = await perRequest();
      added[i].push(on - (before + after) / 2);
      before = after;
    }
  }
  await subject.child.end('SIGKILL');
  const costs = added.map(estimate);
  startTable(`${workload.name}: ${(before / 1000).toFixed(0)} µs a request`, ['build', 'µs of its CPU time', 'ratio']);
  costs.forEach((cost, i) => printRow([names[i], micros(cost), ratio(costs.map(({ mean }) => mean), i)]));
}

module.exports = { builds, defaultsBeside, hooksBeside, names, samplingBeside };
