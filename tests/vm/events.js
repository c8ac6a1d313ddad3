// Runs in a guest: the kernel accepts every BPF program, and the events count what happened.
'use strict';

const assert = require('node:assert/strict');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { attach } = require('../e2e/lib/nodeprof');
const { weigh } = require('../e2e/lib/parse');
const { startWorkload } = require('../e2e/lib/process');

const EVENTS = '+offcpu,fs,dns,pool,alloc,deopt,syscall:*access*,func:uv_fs_access';

test(`every event works on Linux ${os.release()} with Node ${process.version} on ${process.arch}`, async (t) => {
  const workload = await startWorkload(t, path.join(__dirname, 'workload.js'), { flags: ['--expose-gc'] });
  const nodeprof = await attach(t, workload, ['-v', '-e', EVENTS], { outputs: ['folded', 'prom', 'jsonl'] });
  const truth = await workload.ask('');
  const { stderr, stacks, metrics, events } = await nodeprof.stop();
  console.log(stderr);

  assert.doesNotMatch(stderr, /refused|failed to load/);
  assert.deepEqual(metrics.find('nodeprof_probe_up').filter((series) => !series.value), []);

  const burning = stacks.filter((stack) => weigh([stack], /^burn .*workload\.js:\d+_/));
  assert.ok(weigh(burning) >= 50, `${weigh(burning)} samples in burn()`);
  assert.ok(weigh(burning, /^uv_run$/) >= 0.95 * weigh(burning));
  assert.ok(weigh(stacks, /^\[truncated\]$/) <= 0.03 * weigh(stacks), JSON.stringify(stacks.filter((stack) => stack.frames[1] === '[truncated]')));
  assert.ok(weigh(stacks, /^(?!\[unknown).*_\[k\]$/) > 0);

  for (const scheme of ['http', 'https']) {
    const labels = { http_route: '/users/:id', http_response_status_code: 200, url_scheme: scheme };
    assert.equal(metrics.sum('http_server_request_duration_seconds_count', labels), truth.requests, scheme);
  }
  assert.equal(metrics.sum('http_client_request_duration_seconds_count'), 2 * truth.requests);
  assert.ok(metrics.sum('nodeprof_net_bytes_total') > 0);

  // The workload can also collect between attach and its first line.
  assert.ok(metrics.sum('nodejs_gc_duration_seconds_count', { kind: 'minor' }) > 0);
  assert.ok(metrics.sum('nodejs_gc_duration_seconds_count', { kind: 'major' }) > 0);

  for (const name of ['burn', 'block']) {
    const isItsStall = (event) => event.event === 'stall' && event.stack?.some((frame) => frame.function === name);
    assert.ok(events.some(isItsStall), `no stall in ${name}()`);
  }
  for (const event of ['fs', 'dns', 'pool', 'syscall', 'func']) {
    assert.ok(metrics.sum('nodeprof_event_duration_seconds_count', { event }) > 0, event);
  }
});
