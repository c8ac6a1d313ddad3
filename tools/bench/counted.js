'use strict';
// nodeprof's cost by counting, which sees a 1% that two runs side by side cannot.

const fs = require('node:fs');
const path = require('node:path');
const { attach, calibrate, kernelTime, memory } = require('./agent');
const { builds, names } = require('./beside');
const { SCRATCH, cpuTime } = require('./child');
const { median, printRow, startTable, sum } = require('./table');
const { startSubject, workloads } = require('./workloads');

const SLICES = Number(process.env.SLICES ?? 6);
const MB = 1 << 20;

/** @param {string} name of a metric in the last run's file */
function reported(name) {
  const text = fs.readFileSync(path.join(SCRATCH, 'out.prom'), 'utf8');
  return Number(text.match(new RegExp(`^${name}\\S* (\\S+)$`, 'm'))?.[1]);
}

/**
 * @param {import('./workloads').Workload} workload
 * @param {import('./workloads').Subject} subject
 * @param {(string | number)[]} args
 * @param {import('./agent').Traps} traps
 */
async function count(workload, subject, args, traps) {
  const agent = await attach(subject.pid, args);
  const read = () => ({ ...kernelTime(agent.pid, subject.pid, traps), agent: cpuTime(agent.pid), target: cpuTime(subject.pid) });
  const attached = read();
  await workload.slice(subject); // the first samples fill the caches of names

  const warm = read();
  let units = 0;
  for (let i = 0; i < SLICES; i++) units += (await workload.slice(subject)).units;
  const end = read();
  const { peak, resident, own, maps } = memory(agent.pid);
  await agent.end('SIGINT');

  /** @param {typeof end} start */
  const partsSince = (start) => [
    end.programs - start.programs,
    end.entries - start.entries + end.calls - start.calls,
    end.agent - start.agent,
  ];
  const cost = sum(partsSince(warm));
  const target = end.target - warm.target;
  /** @param {number} ns */
  const percent = (ns) => ((100 * ns) / target).toFixed(2);
  printRow([
    workload.name, args.join(' ') || 'defaults', `**${percent(cost)}%**`, partsSince(warm).map(percent).join(' + '),
    workload.unit === 'request' ? `${(cost / units / 1000).toFixed(1)} of ${(target / units / 1000).toFixed(0)}` : '',
    `${((1e9 * reported('nodeprof_overhead_seconds_total')) / sum(partsSince(attached))).toFixed(2)}×`,
    `${(own / MB).toFixed(0)} + ${(maps / MB).toFixed(0)}; ${(resident / MB).toFixed(0)}; ${(peak / MB).toFixed(0)}`, reported('nodeprof_lost_samples_total'),
  ]);
}

/** @param {import('./workloads').Workload[]} chosen */
async function countedCost(chosen) {
  const traps = await calibrate('traps').next();
  const stats = calibrate('stats');
  await stats.next();
  startTable(`Counted cost (in ns: ${Object.entries(traps).map((entry) => entry.join(' ')).join(', ')})`, [
    'workload', 'events', 'of its CPU', 'BPF + traps + agent', 'µs a request', 'self-reported', 'MB: own + maps; RSS; its peak', 'lost',
  ]);
  for (const workload of chosen) {
    const subject = await startSubject(workload);
    for (const args of [[], ...(workload.options ?? [])]) await count(workload, subject, args, traps);
    await subject.child.end('SIGKILL');
  }
  await stats.end('SIGKILL');
}

/** @param {() => Promise<unknown>} action @returns {Promise<number>} milliseconds */
async function timed(action) {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

async function fixedCosts() {
  const subject = await startSubject(workloads[0]);
  startTable('Attaching, and the tax on a process that is not watched',
    ['build', 'events', 'ms to attach', 'ms from Ctrl-C to exit', 'ns added to getppid', 'ns added to read']);
  for (const { args, build } of [[], ['-e', 'cpu']].flatMap((args) => builds.map((build) => ({ args, build })))) {
    /** @type {number[][]} */
    const runs = [];
    for (let i = 0; i < 5; i++) {
      const without = await calibrate('syscalls').next();
      const attaching = attach(subject.pid, args, build);
      const attachMs = await timed(() => attaching);
      const taxed = await calibrate('syscalls').next();
      const exitMs = await timed(async () => (await attaching).end('SIGINT'));
      runs.push([attachMs, exitMs, taxed.unwanted - without.unwanted, taxed.read - without.read]);
    }
    printRow([names[builds.indexOf(build)], args.join(' ') || 'defaults', ...runs[0].map((_, i) => Math.round(median(runs.map((run) => run[i]))))]);
  }
  await subject.child.end('SIGKILL');
}

module.exports = { countedCost, fixedCosts };
