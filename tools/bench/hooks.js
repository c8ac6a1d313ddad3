'use strict';
// What a hook costs per call, how soon func:malloc trips its budget, and how long detaching takes.
// Run as root, after make: node tools/bench/hooks.js

const { execFileSync } = require('node:child_process');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { attach } = require('./agent');
const { Child, ROOT, SCRATCH } = require('./child');

const CALLS = 2000;
const ROUNDS = 5;
const FIXTURES = path.join(ROOT, 'tests/fixtures');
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

async function main() {
  const headers = path.resolve(process.execPath, '../../include/node');
  execFileSync('g++', ['-O2', '-shared', '-fPIC', '-I', headers, path.join(FIXTURES, 'traced.cc'), '-o', ADDON]);
  const workload = new Child(process.execPath, [path.join(FIXTURES, 'traced.js'), ADDON]);
  await workload.next();
  for (const measure of [measureCalls, measureDetach, measureBudget]) await measure(workload);
  await workload.end('SIGTERM');
}

main();
