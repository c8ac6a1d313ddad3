// What a hook costs per call, how soon func:malloc trips its budget, and how long detaching takes.
// Run as root, after make: node tools/bench/hooks.js
'use strict';

const { attach } = require('../../tests/e2e/lib/nodeprof');
const { sleep, start } = require('../../tests/e2e/lib/process');
const { startTraced } = require('../../tests/e2e/lib/traced');

const CALLS = 2000;
const ROUNDS = 5;

/** @type {(() => unknown)[]} */
const cleanups = [];
const scope = { after: (/** @type {() => unknown} */ cleanup) => cleanups.push(cleanup) };

/** @param {any} workload @param {string} command @returns {Promise<number>} microseconds a call, at best */
async function costOf(workload, command) {
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    rounds.push(await workload.call('time', command, CALLS, ''));
    await sleep(200);
  }
  return (Math.min(...rounds) / CALLS) * 1e6;
}

async function measureCalls() {
  const workload = await startTraced(scope);
  for (const [command, event] of [['hot', 'func:planted::hot'], ['values', 'usdt:traced:values'], ['miss', 'syscall:*access*']]) {
    const without = await costOf(workload, command);
    const nodeprof = await attach(scope, workload, ['-e', event]);
    const added = (await costOf(workload, command)) - without;
    await nodeprof.stop();
    console.log(`${event}, with stacks: ${added.toFixed(1)} us a call`);
  }
}

async function measureBudget() {
  const workload = await startTraced(scope);
  const load = start(scope, 'wrk', ['-t1', '-c8', '-d60s', `http://127.0.0.1:${await workload.call('serve')}/`]);
  await sleep(1000);
  const nodeprof = await attach(scope, workload, ['-e', 'func:malloc']);
  const attached = performance.now();
  await nodeprof.waitFor(/rate budget/, 'stderr');
  console.log(`func:malloc under wrk: detached after ${(performance.now() - attached).toFixed(0)} ms`);
  await Promise.all([nodeprof.stop(), load.kill()]);
}

async function measureDetach() {
  const workload = await startTraced(scope);
  const nodeprof = await attach(scope, workload, ['-e', 'func:uv_fs_*,dns,pool']);
  const interrupted = performance.now();
  await nodeprof.stop();
  console.log(`Ctrl-C to exit, with func:uv_fs_*,dns,pool: ${(performance.now() - interrupted).toFixed(0)} ms`);
}

measureCalls().then(measureBudget).then(measureDetach).finally(() => Promise.all(cleanups.map((cleanup) => cleanup())));
