// Past a limit that a target can reach, what is kept and what is counted as dropped add up.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { attach } = require('./lib/nodeprof');
const { startWorkload } = require('./lib/process');

async function exceed(t, events, command, { isStopped, outputs = ['prom'] } = {}) {
  const workload = await startWorkload(t, 'excess.js');
  const nodeprof = await attach(t, workload, ['-e', events], { outputs });
  if (isStopped) nodeprof.child.kill('SIGSTOP');
  await workload.ask(command);
  nodeprof.child.kill('SIGCONT');
  const result = await nodeprof.stop();
  return { ...result, dropped: (reason) => result.metrics.sum('nodeprof_dropped_total', { reason }) };
}

test('peers past the 1,000th share one series', async (t) => {
  const { metrics, dropped } = await exceed(t, 'net', 'peers 1010');
  const waits = metrics.find('nodeprof_peer_wait_seconds_count');

  assert.equal(waits.length, 1001);
  assert.equal(metrics.sum('nodeprof_peer_wait_seconds_count'), 1010);
  assert.equal(dropped('peer_overflow'), 10);
});

test('requests past the 16,384 in progress are counted, but not timed', async (t) => {
  const { metrics, dropped } = await exceed(t, 'http.server', 'pipeline 17000');

  assert.equal(metrics.sum('nodeprof_http_server_requests_total'), 17000);
  assert.ok(dropped('http_requests_full') > 0);
  assert.equal(metrics.sum('http_server_request_duration_seconds_count') + dropped('http_requests_full'), 17000);
});

test('lines that find the ring full are counted, and the histogram misses none', async (t) => {
  const { metrics, events, dropped } = await exceed(t, 'syscall:*access*', 'calls 50000', { isStopped: true, outputs: ['prom', 'jsonl'] });

  assert.equal(metrics.sum('nodeprof_event_duration_seconds_count'), 50000);
  assert.ok(dropped('ring_full') > 0);
  assert.equal(events.length + dropped('ring_full'), 50000);
});
