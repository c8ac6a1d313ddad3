// A process that has long been idle costs next to nothing, and is still watched.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { connect, head, served, startApp } = require('./lib/http');
const { attach } = require('./lib/nodeprof');
const { assertNear } = require('./lib/parse');
const { sleep } = require('./lib/process');

const DORMANT_MS = 14_000;

test('after a long sleep, all that happens is seen', async (t) => {
  const [woken, stopped, hung, ended] = await Promise.all([1, 2, 3, 4].map(() => startApp(t, { flags: ['--no-memory-reducer'] })));
  const sockets = await Promise.all([woken, hung].map((app) => connect(t, app)));
  const nodeprof = await attach(t, ['-p', [woken, stopped, hung, ended].map(({ pid }) => pid).join()], [], { outputs: ['prom', 'jsonl'] });
  const since = performance.now();
  sockets[1].write(head('/never'));
  await sleep(DORMANT_MS);

  process.kill(stopped.pid, 'SIGSTOP');
  await ended.kill('SIGKILL');
  await sockets[0].ask(head('/burn/2000'), '\r\n\r\n');
  await sleep(1000);
  const waited = (performance.now() - since) / 1000;
  const { metrics, events } = await nodeprof.stop();

  assert.deepEqual(served(metrics), { 'GET /burn/:id 200': 1 });
  assertNear(metrics.sum('nodejs_eventloop_utilization_ratio', { pid: woken.pid }), 0.2, 0.05, 'the last ten seconds');
  assertNear(metrics.sum('nodeprof_eventloop_blocked_seconds', { pid: stopped.pid }), 3, 0.7, 'the stop');
  assertNear(metrics.sum('nodeprof_http_server_oldest_request_seconds', { pid: hung.pid }), waited, 0.7, 'the request that hangs');
  assert.equal(events.find(({ event }) => event === 'exit').pid, ended.pid);
});
