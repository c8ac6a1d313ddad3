'use strict';
// What each event costs per hit, how soon func:malloc trips its budget, and how long detaching takes.
// `make bench-hooks` runs it.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { attach, calibrate, kernelTime } = require('./agent');
const { Child, ROOT, SCRATCH } = require('./child');

const CALLS = 2000;
const ROUNDS = 5;
const FIXTURES = path.join(ROOT, 'tests/fixtures');
const HEADERS = path.resolve(process.execPath, '../../include/node');
const ADDON = path.join(SCRATCH, 'traced.node');

/** @param {Child} workload @param {string} command @returns {Promise<number>} microseconds a call, at best */
async function costOf(workload, command) {
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    rounds.push((await workload.ask(JSON.stringify(['time', command, CALLS, '']))).seconds);
    await sleep(300);
  }
  return (Math.min(...rounds) / CALLS) * 1e6;
}

/** @param {Child} workload */
async function measureCalls(workload) {
  for (const [command, event] of [['hot', 'func:planted::hot'], ['values', 'usdt:traced:values'], ['miss', 'syscall:*access*']]) {
    const without = await costOf(workload, command);
    const agent = await attach(workload.pid, ['-e', event]);
    const added = (await costOf(workload, command)) - without;
    await agent.end('SIGINT');
    console.log(`${event}, with stacks: ${added.toFixed(1)} us a call`);
  }
}

/** @param {Child} workload */
async function measureDetach(workload) {
  const agent = await attach(workload.pid, ['-e', 'func:uv_fs_*,dns,pool']);
  const interrupted = performance.now();
  await agent.end('SIGINT');
  console.log(`Ctrl-C to exit, with func:uv_fs_*,dns,pool: ${(performance.now() - interrupted).toFixed(0)} ms`);
}

/** @param {Child} workload */
async function measureBudget(workload) {
  const { port } = await workload.ask('["serve"]');
  const load = new Child('wrk', ['-t1', '-c8', '-d60s', `http://127.0.0.1:${port}/`]);
  await sleep(1000);
  const agent = await attach(workload.pid, ['-e', 'func:malloc']);
  const attached = performance.now();
  await agent.says(/rate budget/);
  console.log(`func:malloc under wrk: detached after ${(performance.now() - attached).toFixed(0)} ms`);
  await Promise.all([agent.end('SIGINT'), load.end('SIGINT')]);
}

// These happen too seldom to show in a workload's own time, so they are counted.
async function countEvents() {
  const probes = path.join(SCRATCH, 'probes.node');
  execFileSync('gcc', ['-shared', '-fPIC', '-I', HEADERS, path.join(ROOT, 'examples/middleware/probes.c'), '-o', probes]);
  const workload = new Child(process.execPath, ['--allow-natives-syntax', path.join(FIXTURES, 'cookbook.js')], { STAGE_PROBES: probes });
  await workload.next();
  const traps = await calibrate('traps').next();
  const stats = calibrate('stats');
  await stats.next();
  for (const event of ['gc', 'offcpu', 'fs', 'dns', 'pool', 'alloc', 'deopt']) {
    const agent = await attach(workload.pid, ['-e', event, '-o', 'out.jsonl']);
    await sleep(5000);
    const { programs, entries } = kernelTime(agent.pid, workload.pid, traps);
    await agent.end('SIGINT');
    const hits = fs.readFileSync(path.join(SCRATCH, 'out.jsonl'), 'utf8').split(`"event":"${event}"`).length - 1;
    console.log(`${event}, with stacks and lines: ${((programs + entries) / hits / 1000).toFixed(1)} us each, of ${hits}`);
  }
  await Promise.all([stats.end('SIGKILL'), workload.end('SIGTERM')]);
}

async function main() {
  await countEvents();
  execFileSync('g++', ['-O2', '-shared', '-fPIC', '-I', HEADERS, path.join(FIXTURES, 'traced.cc'), '-o', ADDON]);
  const workload = new Child(process.execPath, [path.join(FIXTURES, 'traced.js'), ADDON]);
  await workload.next();
  for (const measure of [measureCalls, measureDetach, measureBudget]) await measure(workload);
  await workload.end('SIGTERM');
}

main();
