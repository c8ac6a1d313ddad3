'use strict';
// What following awaits adds to a sample, and what an application that makes 100,000 errors a second pays.
// `make bench-requests` runs it.

const fs = require('node:fs');
const path = require('node:path');
const { Child, ROOT, SCRATCH } = require('./child');
const { median, sum } = require('./table');

const FREQUENCY = 10000;
const ROUNDS = 5;
const ERROR_SECONDS = 10;

// It times its own work in short batches, and prints their milliseconds.
const WORKLOAD = `
const express = require(${JSON.stringify(require.resolve('express'))});
const timed = (work, start = performance.now()) => (work(), performance.now() - start);
const spin = () => { let x = 0; for (let i = 0; i < 2e7; i++) x = (x * 31 + i) | 0; globalThis.sink = x; };
const spins = () => Array.from({ length: 15 }, () => timed(spin));
async function nested(depth) { await null; return depth ? await nested(depth - 1) : spins(); }
const server = express().get('/users/:id', async (request, response) => response.json(await nested(4))).listen(0, '127.0.0.1', () => console.log('{}'));
const cpuTime = ({ user, system } = process.cpuUsage()) => (user + system) / 1000;
const fail = (start = cpuTime()) => { for (let i = 0; i < 1000; i++) try { throw new TypeError('x'); } catch {} return cpuTime() - start; };
const commands = {
  outside: (done) => setImmediate(() => done(spins())),
  awaited: async (done) => done(await (await fetch('http://127.0.0.1:' + server.address().port + '/users/1')).json()),
  errors(done, batches = []) {
    for (const start = performance.now(); batches.length < ${ERROR_SECONDS * 100}; batches.push(fail())) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, start + 10 * batches.length - performance.now());
    }
    done(batches);
  },
};
process.stdin.on('data', (line) => commands[String(line).trim()]((batches) => console.log(JSON.stringify({ batches }))));`;

/**
 * @param {Child} workload
 * @param {(string | number)[] | null} args nodeprof's, or null to go without
 * @param {string[]} commands
 * @returns {Promise<number[][]>} the batches of each
 */
async function measure(workload, args, commands) {
  const agent = args && new Child(path.join(ROOT, 'build/nodeprof'), ['-p', workload.pid, '-o', 'out.prom', ...args]);
  const results = [];
  await agent?.says(/attached/);
  for (const command of commands) results.push((await workload.ask(command)).batches);
  await agent?.end('SIGINT');
  return results;
}

/** @param {Child} workload */
async function measureSamples(workload) {
  const commands = ['outside', 'awaited'];
  /** @type {number[][]} */
  const added = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    const args = ['-e', 'cpu,http.server', '-F', FREQUENCY, '--max-overhead', 0];
    const without = await measure(workload, [...args, '--no-async'], commands);
    const within = await measure(workload, args, commands);
    added.forEach((list, i) => list.push((1 - median(without[i]) / median(within[i])) * 1e6 / FREQUENCY));
  }
  commands.forEach((command, i) => console.log(`a sample, ${command}: ${median(added[i]).toFixed(1)} us more than with --no-async`));
}

/** @param {Child} workload */
async function measureErrors(workload) {
  // Most batches run while the hook is away, so the CPU time of those that stand out is its cost.
  const excess = (/** @type {number[][]} */ [batches]) =>
    sum(batches.map((ms) => ms - median(batches)).filter((more) => more > 0.7 * median(batches)));
  await workload.ask('errors'); // warms it up
  const alone = excess(await measure(workload, null, ['errors']));
  const watched = excess(await measure(workload, ['-e', 'error'], ['errors']));
  const estimate = fs.readFileSync(path.join(SCRATCH, 'out.prom'), 'utf8').match(/^nodeprof_errors_total.*TypeError.* (\S+)$/m)?.[1];
  console.log(`100,000 errors a second: ${((watched - alone) / ERROR_SECONDS / 10).toFixed(2)}% of a core; ${estimate} of ${ERROR_SECONDS * 1e5} counted`);
}

async function main() {
  const workload = new Child(process.execPath, ['-e', WORKLOAD]);
  await workload.next();
  await measureSamples(workload);
  await measureErrors(workload);
  await workload.end('SIGKILL');
}

main();
