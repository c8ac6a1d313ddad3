// Runs in a guest: the kernel accepts every BPF program, and the events count what happened.
'use strict';

const assert = require('node:assert/strict');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { attach, run } = require('../e2e/lib/nodeprof');
const { defaultNode } = require('../e2e/lib/nodes');
const { weigh } = require('../e2e/lib/parse');
const { startWorkload } = require('../e2e/lib/process');

// Debian's Node and libuv are stripped, and the thread pool's events need their symbols.
const IS_STRIPPED = defaultNode.isStripped;
const EVENTS = `+offcpu,${process.arch === 'x64' ? 'await,' : ''}fs,syscall:*access*,func:uv_fs_access${IS_STRIPPED ? '' : ',dns,pool,alloc,deopt'}`;
const TIMED = ['fs', 'syscall', 'func', ...(IS_STRIPPED ? [] : ['dns', 'pool'])];

test(`every event works on Linux ${os.release()} with Node ${process.version} on ${process.arch}`, async (t) => {
  const workload = await startWorkload(t, path.join(__dirname, 'workload.js'), { flags: ['--expose-gc'] });
  const nodeprof = await attach(t, workload, ['-e', EVENTS], { outputs: ['folded', 'prom', 'jsonl'] });
  const truth = await workload.ask('');
  const { stderr, stacks, metrics, events } = await nodeprof.stop();

  await t.test('every program loads, and every hook is up', () => {
    assert.doesNotMatch(stderr, /refused|failed to load/);
    assert.deepEqual(metrics.find('nodeprof_probe_up').filter((series) => !series.value), [], stderr);
  });

  await t.test('samples have whole stacks, with JavaScript and kernel names', () => {
    const burning = stacks.filter((stack) => weigh([stack], /^burn .*workload\.js:\d+_/));
    assert.ok(weigh(burning) >= 20, `${weigh(burning)} samples in burn()\n${stderr}`);
    assert.ok(weigh(burning, /^uv_run$/) > 0.95 * weigh(burning));
    assert.ok(weigh(stacks, /^\[truncated\]$/) <= 0.03 * weigh(stacks),
      stacks.filter(({ frames }) => frames[1] === '[truncated]').map(({ frames }) => frames.join(';')).join('\n'));
    assert.ok(weigh(stacks, /^(?!\[unknown).*_\[k\]$/) > 0);
  });

  await t.test('requests are counted exactly', () => {
    for (const scheme of ['http', 'https']) {
      const labels = { http_route: '/users/:id', http_response_status_code: 200, url_scheme: scheme };
      assert.equal(metrics.sum('http_server_request_duration_seconds_count', labels), truth.requests, scheme);
    }
    assert.equal(metrics.sum('http_client_request_duration_seconds_count'), 2 * truth.requests);
    assert.equal(metrics.sum('db_client_operation_duration_seconds_count', { db_operation_name: 'PING' }), truth.requests);
    assert.ok(metrics.sum('nodeprof_net_bytes_total') > 0);
  });

  await t.test('collections are counted by kind', () => {
    assert.ok(metrics.sum('nodejs_gc_duration_seconds_count', { kind: 'minor' }) > 0);
    assert.ok(metrics.sum('nodejs_gc_duration_seconds_count', { kind: 'major' }) > 0);
  });

  await t.test('the heap is measured', () => {
    const used = metrics.sum('nodejs_heap_size_used_bytes', { thread: 'main' });
    assert.ok(used > 1e6 && used < metrics.sum('process_resident_memory_bytes'), `${used}`);
  });

  await t.test('errors are counted by class', () => {
    assert.equal(metrics.sum('nodeprof_errors_total', { error_type: 'RangeError' }), 1);
  });

  await t.test('calls are timed', () => {
    for (const event of TIMED) {
      assert.ok(metrics.sum('nodeprof_event_duration_seconds_count', { event }) > 0, event);
    }
  });

  await t.test('stalls have their stacks', () => {
    const stalls = events.filter(({ event }) => event === 'stall').map(({ cause, duration_seconds, stack = [] }) =>
      `${cause} ${duration_seconds} ${stack.map((frame) => frame.function).join(' ')}`).join('\n');
    assert.match(stalls, / burn /);
    assert.match(stalls, / block /);
  });
});

// With a command that is not Node, since attaching to another takes long in a guest.
test("the programs for a command's start-up load", async (t) => {
  const { status, stderr } = await run(t, ['--verbose', '-e', 'cpu', '-o', 'out.prom', '--', 'true']);
  assert.equal(status, 0, stderr);
  assert.match(stderr, /loaded startup/);
  assert.doesNotMatch(stderr, /failed to load|cannot hold/);
});
