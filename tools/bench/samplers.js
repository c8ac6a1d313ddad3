'use strict';
// `-e cpu` beside the two usual samplers, by counting. Theirs are lower bounds: what they do inside
// the target's own threads cannot be counted from outside.

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const { attach, calibrate, kernelTime } = require('./agent');
const { Child, SCRATCH, cpuTime } = require('./child');
const { printRow, startTable, sum } = require('./table');
const { startSubject } = require('./workloads');

const SLICES = 20;

/** @param {string[]} command @returns {number} nanoseconds of CPU time */
function costOf(command) {
  const { status, stderr, error } = spawnSync('time', ['-f', '%U %S', ...command], { cwd: SCRATCH, encoding: 'utf8', stdio: ['ignore', 'ignore', 'pipe'] });
  if (status !== 0) throw error ?? new Error(stderr);
  return 1e9 * sum(stderr.trim().split(/\s/).slice(-2).map(Number));
}

/** @param {number} pid @returns {number} nanoseconds that V8's sampling thread has run */
function profilerThreadTime(pid) {
  /** @param {string} tid @param {string} file */
  const read = (tid, file) => fs.readFileSync(`/proc/${pid}/task/${tid}/${file}`, 'latin1');
  const tid = fs.readdirSync(`/proc/${pid}/task`).find((each) => /ProfEvntProc/.test(read(each, 'comm')));
  if (!tid) throw new Error(`process ${pid} has no profiler thread`);
  return parseInt(read(tid, 'schedstat'));
}

/**
 * Each starts on a subject, and gives the function that ends it with its cost in nanoseconds.
 * @type {{ name: string, flags?: string[], start: (pid: number) => Promise<() => Promise<number>> }[]}
 */
const samplers = [
  {
    name: 'nodeprof -e cpu: attaching, BPF, traps and the agent',
    async start(pid) {
      const traps = await calibrate('traps').next();
      const stats = calibrate('stats');
      await stats.next();
      const agent = await attach(pid, ['-e', 'cpu']);
      return async () => {
        const cost = sum([...Object.values(kernelTime(agent.pid, pid, traps)), cpuTime(agent.pid)]);
        await Promise.all([agent.end('SIGINT'), stats.end('SIGKILL')]);
        return cost;
      };
    },
  },
  {
    name: 'perf record -g and perf script: their processes alone',
    async start(pid) {
      const perf = new Child('perf', ['record', '-g', '-F', 99, '-p', pid]);
      return async () => {
        const recording = cpuTime(perf.pid);
        await perf.end('SIGINT');
        return recording + costOf(['perf', 'script']);
      };
    },
  },
  {
    name: 'node --cpu-prof: its sampling thread alone',
    flags: ['--cpu-prof'],
    async start(pid) {
      const before = profilerThreadTime(pid);
      return async () => profilerThreadTime(pid) - before;
    },
  },
];

/** @param {import('./workloads').Workload} workload */
async function besideSamplers(workload) {
  startTable(`Counted beside other samplers: ${workload.name}, ${SLICES} slices`, ['tool', 'of the main thread\'s CPU']);
  for (const { name, flags = [], start } of samplers) {
    const subject = await startSubject(workload, [process.execPath, ...flags]);
    const mainThreadTime = () => parseInt(fs.readFileSync(`/proc/${subject.pid}/schedstat`, 'latin1'));
    const end = await start(subject.pid);
    const before = mainThreadTime();
    for (let i = 0; i < SLICES; i++) await workload.slice(subject);
    const used = mainThreadTime() - before;
    printRow([name, `${((100 * (await end())) / used).toFixed(2)}%`]);
    await subject.child.end('SIGKILL');
  }
}

module.exports = { besideSamplers };
