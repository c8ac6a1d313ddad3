// The `memory` event's gauges, against what V8 and Node say of themselves.
'use strict';

const assert = require('node:assert/strict');
const { describe, test } = require('node:test');
const { attach } = require('./lib/nodeprof');
const { defaultNode, matrix } = require('./lib/nodes');
const { assertNear } = require('./lib/parse');
const { favour, sleep, startWorkload, until } = require('./lib/process');
const { serve } = require('./lib/service');

const OLD_LIMIT_MIB = 300;
const PAGE = 256 * 1024;
const HANDLE_TYPES = { TCP: /^TCP/, UDP: /^UDP/, Pipe: /^Pipe/, Process: /^Process/, FSEvent: /^FSEvent/ };

function assertHeap(metrics, thread, truth, node) {
  const gauge = (name, labels) => metrics.sum(name, { thread, ...labels });
  // The read-only space is shared by all heaps, and only Node 16 counts it.
  const spaces = truth.spaces.filter(({ space_name: name }) => !/^(read_only|shared)/.test(name));
  const sum = (field) => spaces.reduce((total, space) => total + space[field], 0);
  // Telling the truth allocates a little itself, and from Node 26 that can add a young page.
  const near = (value, expected, what, least = 16_000) =>
    assertNear(value, expected, Math.max(0.02 * expected, least), `${thread}: ${what}`);

  for (const { space_name: name, ...expected } of spaces) {
    const labels = { space: name.replace(/_space$/, '') };
    near(gauge('nodejs_heap_space_size_total_bytes', labels), expected.space_size, `${name}'s size`, name === 'new_space' ? PAGE : 0);
    near(gauge('nodejs_heap_space_size_used_bytes', labels), expected.space_used_size, `${name}'s use`);
    near(gauge('nodejs_heap_space_size_available_bytes', labels), expected.space_available_size, `${name}'s room`);
  }
  near(gauge('nodejs_heap_size_total_bytes'), sum('space_size'), 'total');
  near(gauge('nodejs_heap_size_used_bytes'), sum('space_used_size'), 'used');
  near(gauge('nodejs_external_memory_bytes'), node.major >= 26 ? truth.arrayBuffers : truth.external, 'external');
  assert.equal(gauge('nodeprof_heap_old_limit_bytes'), OLD_LIMIT_MIB * 2 ** 20);
}

describe('gauges', { concurrency: 4 }, () => {
  for (const node of matrix) {
    test(`${node.name}: heaps and handles are as the process says`, async (t) => {
      const workload = await startWorkload(t, 'gauges.js', { node, flags: ['--expose-gc', `--max-old-space-size=${OLD_LIMIT_MIB}`] });
      await workload.ask('handles');
      const nodeprof = await attach(t, workload, ['-e', 'memory'], { outputs: ['prom'] });
      await workload.ask('worker');
      const worker = await workload.ask('freezeWorker');
      const main = await workload.ask('freeze');
      await sleep(2000); // a new worker is looked for once it has been seen twice
      const { metrics } = await nodeprof.stop();

      assertHeap(metrics, 'main', main, node);
      assertHeap(metrics, 'worker-1', worker, node);
      assert.equal(metrics.sum('nodejs_active_handles', { type: 'TCP' }), 15);
      for (const [type, pattern] of Object.entries(HANDLE_TYPES)) {
        const expected = main.resources?.filter((name) => pattern.test(name)).length;
        if (main.resources) assert.deepEqual([type, metrics.sum('nodejs_active_handles', { type })], [type, expected]);
      }
      assert.equal(metrics.sum('nodejs_active_handles_total'), metrics.sum('nodejs_active_handles'));
      assert.deepEqual(metrics.find('nodejs_active_handles', { type: 'Timer' }), []);
      // Without `stall` it is not measured.
      assert.deepEqual(metrics.find('nodejs_eventloop_lag_seconds'), []);
    });
  }
});

test('the service keeps the gauges of a process that stands still, and drops those of one that has ended', async (t) => {
  const workload = await startWorkload(t, 'gauges.js', { flags: ['--expose-gc', `--max-old-space-size=${OLD_LIMIT_MIB}`] });
  const service = await serve(t, ['-p', workload.pid, '-e', 'memory']);
  await service.metrics();
  const truth = await workload.ask('freeze');
  await sleep(100);
  for (let scrapes = 0; scrapes < 3; scrapes++) assertHeap(await service.metrics(), 'main', truth, defaultNode);
  await workload.kill('SIGKILL');
  await until(async () => !(await service.metrics()).all.some(({ name }) => name.startsWith('nodejs_')), 'the gauges to go');
});

test('lag is how late timers were', async (t) => {
  const workload = favour(await startWorkload(t, 'gauges.js'));
  const nodeprof = await attach(t, workload, [], { outputs: ['prom', 'json'] });
  const lateness = await workload.ask('lag');
  const { metrics } = await nodeprof.stop();
  lateness.sort((a, b) => a - b);
  const mean = lateness.reduce((sum, each) => sum + each) / lateness.length;
  const truth = {
    mean,
    stddev: Math.sqrt(lateness.reduce((sum, each) => sum + (each - mean) ** 2, 0) / lateness.length),
    p50: lateness[300],
    p90: lateness[540],
    max: lateness.at(-1),
  };
  // The timers are 5 ms apart, and libuv's clock has steps of one.
  for (const [name, seconds] of Object.entries(truth)) {
    assertNear(metrics.sum(`nodejs_eventloop_lag_${name}_seconds`), seconds, 0.007 + 0.1 * seconds, name);
  }
});
