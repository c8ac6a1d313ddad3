'use strict';
// How near each profiler comes to a workload's own clock.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { attach } = require('./agent');
const { Child, ROOT, SCRATCH } = require('./child');
const { printRow, startTable } = require('./table');

/** @param {string} file @param {string} name */
function foldedWeight(file, name) {
  return fs.readFileSync(path.join(SCRATCH, file), 'utf8').split('\n')
    .filter((line) => line.includes(`;${name} `))
    .reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);
}

async function accuracy() {
  const workload = new Child(process.execPath, ['--perf-basic-prof', '--cpu-prof', '--cpu-prof-name=v8.cpuprofile',
    path.join(ROOT, 'tests/fixtures/shares.js')]);
  await workload.next();
  const perf = new Child('perf', ['record', '-F', 99, '-p', workload.pid, '-o', 'accuracy.data']);
  const agent = await attach(workload.pid, ['-e', 'cpu']);
  /** @type {Record<string, number>} */
  const clock = await workload.ask('last 10000');
  await Promise.all([workload.exited, agent.exited, perf.end('SIGINT')]);

  execFileSync(path.join(ROOT, 'build/nodeprof'), ['report', 'v8.cpuprofile', '-o', 'v8.folded'], { cwd: SCRATCH, stdio: 'ignore' });
  const perfSymbols = execFileSync('perf', ['script', '-i', 'accuracy.data', '-F', 'ip,sym'], { cwd: SCRATCH, encoding: 'utf8' });
  fs.rmSync(`/tmp/perf-${workload.pid}.map`);

  /** @type {Record<string, (name: string) => number>} */
  const weighers = {
    'its own clock': (name) => clock[name],
    nodeprof: (name) => foldedWeight('out.folded', name),
    'node --cpu-prof': (name) => foldedWeight('v8.folded', name),
    'perf, with a perf map': (name) => perfSymbols.split(new RegExp(`\\W${name} /`)).length - 1,
  };
  const names = Object.keys(clock);
  startTable('Shares of three functions, all in one run of 10 s', ['measured by', ...names]);
  for (const [tool, weigh] of Object.entries(weighers)) {
    const total = names.reduce((sum, name) => sum + weigh(name), 0);
    printRow([tool, ...names.map((name) => `${((100 * weigh(name)) / total).toFixed(1)}%`)]);
  }
}

module.exports = { accuracy };
