// Where threads sleep, against the workload's own clock.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { attach } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { assertNear, weigh } = require('./lib/parse');
const { sleep, startWorkload } = require('./lib/process');

for (const node of new Set([matrix[0], matrix.at(-1)])) {
  test(`sleeps are weighed, and waiting for work is left out, on ${node.name}`, async (t) => {
    const workload = await startWorkload(t, 'stall_workload.js', { node });
    await workload.ask('startWorker');
    const nodeprof = await attach(t, workload, ['-e', 'offcpu'], { outputs: ['folded', 'prom', 'jsonl'] });
    const [waited, child, inWorker] = await workload.ask('waitOnAtomic runChild worker:waitOnAtomic readSlowPipe');
    await sleep(300);
    const { stacks, metrics, events } = await nodeprof.stop();
    const ms = (thread, pattern) => weigh(stacks.filter(({ frames }) => frames[0] === thread), pattern) / 1000;
    const within = (actual, { name, ms: most }) => assert.ok(actual > 100 && actual <= most, `${name}: ${actual} of ${most}`);

    within(ms('main', /^waitOnAtomic /), waited);
    within(ms('main', /^runChild /), child);
    within(ms('worker-1', /^waitOnAtomic /), inWorker);
    assert.ok(ms('libuv-pool', /open/) > 100);

    const outsideJs = stacks.filter(({ frames }) => !frames.some((frame) => /_\[[ji]\]$/.test(frame)));
    assert.equal(weigh(outsideJs, /^epoll_p?wait/), 0);
    assert.equal(ms('libuv-pool', /^uv_cond_wait/) + ms('v8-helper', /^uv_cond_wait/), 0);
    assertNear(metrics.sum('nodeprof_event_duration_seconds_sum', { event: 'offcpu' }), weigh(stacks) / 1e6, 0.01, 'the histogram');
    assert.equal(events.length, metrics.sum('nodeprof_event_duration_seconds_count', { event: 'offcpu' }));
  });
}

test('a sleep that outlasts the recording counts for all of it', async (t) => {
  const workload = await startWorkload(t, 'stall_workload.js');
  await workload.ask('sleepForever');
  const { stacks } = await (await attach(t, workload, ['-e', 'offcpu', '-d', '1.3'])).finish();
  assert.ok(weigh(stacks, /^sleepForever /) >= 1.2e6, JSON.stringify(stacks));
});
