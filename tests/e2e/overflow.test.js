// Past a limit that a target can reach, what is kept and what is counted as dropped add up.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { buildAddon } = require('./lib/addon');
const { attach } = require('./lib/nodeprof');
const { startWorkload } = require('./lib/process');
const { assertBetween } = require('./lib/traced');

const COUNT = 'nodeprof_event_duration_seconds_count';

async function exceed(t, events, command, { isStopped, outputs = ['prom'] } = {}) {
  const workload = await startWorkload(t, 'excess.js', { args: [buildAddon('excess.cc')] });
  const nodeprof = await attach(t, workload, ['-e', events], { outputs });
  if (isStopped) nodeprof.child.kill('SIGSTOP');
  const answer = await workload.ask(command);
  nodeprof.child.kill('SIGCONT');
  const result = await nodeprof.stop();
  return { ...result, answer, dropped: (reason) => result.metrics.sum('nodeprof_dropped_total', { reason }) };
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

  assert.equal(metrics.sum(COUNT), 50000);
  assert.ok(dropped('ring_full') > 0);
  assert.equal(events.length + dropped('ring_full'), 50000);
});

test('sockets past the 65,536th are left out, and each call on one is counted', async (t) => {
  const { metrics, dropped } = await exceed(t, 'net', 'sockets 66000');

  // The main thread has three more: this socket, and standard input and output.
  assertBetween(dropped('connections_full'), 66000 - 65536, 66000 - 65536 + 3, 'calls left out');
  assertBetween(metrics.sum('nodeprof_net_bytes_total', { direction: 'sent' }), 65536 - 3, 65536, 'one byte from each');
});

test('USDT labels past the 4,096th share one series', async (t) => {
  const { metrics, dropped } = await exceed(t, 'usdt:excess:begin:label=1', 'labels 4100');

  assert.deepEqual([metrics.find(COUNT).length, metrics.sum(COUNT), dropped('usdt_labels_full')], [4097, 4100, 4]);
});

test('USDT pairs past the 65,536 in progress are counted, but not timed', async (t) => {
  const { metrics, dropped } = await exceed(t, 'usdt:excess:begin..end:join=1', 'spans 65600');

  assert.deepEqual([metrics.sum(COUNT), dropped('usdt_untracked')], [100 - 64, 64]);
});

test('sleeps past 5,000 a second are counted, but not timed', async (t) => {
  const { metrics, answer } = await exceed(t, 'offcpu', 'sleeps 5000');

  // Each thread has its own allowance, so the drops are all the main thread's. It may sleep a few
  // times more while it reads the command and writes the answer.
  const timed = metrics.sum(COUNT, { name: 'main' });
  assert.ok(timed <= 512 + 5 * answer.ms + 10, `${timed} in ${answer.ms} ms`);
  assertBetween(timed + metrics.sumOrZero('nodeprof_dropped_total', { reason: 'offcpu_too_frequent' }),
    answer.sleeps - 10, answer.sleeps + 10, 'sleeps');
});
