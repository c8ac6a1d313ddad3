// `make soak [MINUTES=30]`: load, restarts, new code, scrapes and reads of history. Memory and
// descriptors must stay flat, and counts exact. It runs as the first process of a PID namespace.
'use strict';

const assert = require('node:assert/strict');
const http = require('node:http');
const { test } = require('node:test');
const { sleep, until } = require('../e2e/lib/process');
const { footprint, readHistory, serve, startApp } = require('../e2e/lib/service');

const MINUTES = Number(process.env.MINUTES ?? 30);
const ROUND_MS = 15_000;
const CONNECTIONS = 4;
const COUNTED = ['http_server_request_duration_seconds_count', { http_route: '/churn/:id' }];

assert.equal(process.pid, 1, 'run this through make');

// Resolves to the number of requests that were answered.
async function load(app) {
  const agent = new http.Agent({ keepAlive: true });
  const end = Date.now() + ROUND_MS;
  let count = 0;
  await Promise.all(Array.from({ length: CONNECTIONS }, async () => {
    for (; Date.now() < end; await sleep(5)) await app.get(`/churn/${count++}`, { agent });
  }));
  agent.destroy();
  await app.ask();
  return count;
}

async function pester(service, app) {
  for (const end = Date.now() + ROUND_MS; Date.now() < end; ) {
    await service.metrics();
    await app.get('/stall/70');
    for (const url of ['/debug/pprof/profile?seconds=2', `/api/recording?from=${Date.now() - 20_000}`]) {
      assert.equal((await service.getWithToken(url)).status, 200);
    }
  }
}

const median = (numbers) => numbers.sort((a, b) => a - b)[numbers.length >> 1];

test(`${MINUTES} minutes`, async (t) => {
  const service = await serve(t, ['--max-overhead', '0']);
  const isUp = async (app) => (await service.metrics()).sumOrZero('nodeprof_target_up', { pid: app.pid });
  const startWatched = async () => {
    const app = await startApp(t);
    await until(() => isUp(app), 'an attach');
    return app;
  };
  const lasting = await startWatched();
  const rounds = [];
  let sent = 0;

  for (const end = Date.now() + MINUTES * 60_000; Date.now() < end; ) {
    const restarted = await startWatched();
    const [first, second] = await Promise.all([load(lasting), load(restarted), pester(service, lasting)]);
    sent += first + second;
    await restarted.kill(rounds.length % 2 ? 'SIGKILL' : 'SIGTERM');
    await until(async () => !(await isUp(restarted)), 'a detach');
    assert.equal((await service.metrics()).sum(...COUNTED), sent);
    await sleep(1000);
    rounds.push(footprint(service));
    console.log(`${sent} requests, ${rounds.at(-1).megabytes.toFixed(1)} MB, ${rounds.at(-1).descriptors} descriptors`);
  }
  assert.equal((await service.kill()).status, 0);
  assert.equal((await readHistory(t, service.state, ['--last', `${MINUTES + 5}m`])).metrics.sum(...COUNTED), sent);

  // Caches fill in the first half.
  const quarter = Math.ceil(rounds.length / 4);
  const growth = (key) => median(rounds.slice(-quarter).map((round) => round[key])) -
    median(rounds.slice(-2 * quarter, -quarter).map((round) => round[key]));
  assert.ok(growth('megabytes') < 4, `memory grew by ${growth('megabytes')} MB`);
  assert.ok(growth('descriptors') <= 0, `descriptors grew by ${growth('descriptors')}`);
});
