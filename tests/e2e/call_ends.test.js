// func: on functions that end in other ways than a plain return, against the workload's own counts and clock.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { buildAddon } = require('./lib/addon');
const { attach } = require('./lib/nodeprof');
const { total, weigh } = require('./lib/parse');
const { until } = require('./lib/process');
const { assertBetween, countOf, secondsOf, startTraced } = require('./lib/traced');

const unseenEnds = (metrics) => metrics.sum('nodeprof_dropped_total', { reason: 'func_no_return' });
const timedNames = (metrics) => metrics.find('nodeprof_event_duration_seconds_count').map(({ labels }) => labels.name);

// repeat(name, count, argument) resolves to the seconds that each call took.
async function startEndings(t) {
  const workload = await startTraced(t, { args: [buildAddon('endings.cc')] });
  workload.repeat = (...call) => workload.call('repeat', ...call);
  await workload.repeat('ends_in_library', 1, 1); // binds the import
  return workload;
}

for (const [links, env] of [['multi-uprobe links', {}], ['perf events', { NODEPROF_NO_MULTI_UPROBES: '1' }]]) {
  test(`a tail call is timed to the end of its callee, under seccomp, with ${links}`, async (t) => {
    const workload = await startEndings(t);
    assert.equal(await workload.call('native', 'confine'), 0);
    const names = ['ends_two_calls_on', 'ends_in_library', 'ends_in_cold_part'];
    const nodeprof = await attach(t, workload, ['-e', names.map((name) => `func:${name}`).join()], { env });
    const seconds = {};
    for (const name of names) {
      seconds[name] = total(await workload.repeat(name, 10, 3000));
      await workload.repeat('spin', 3, 100); // the callee's other calls end nothing
    }
    const { metrics, stacks } = await nodeprof.stop();

    for (const name of names) {
      assert.equal(countOf(metrics, 'func', name), 10, name);
      assertBetween(secondsOf(metrics, 'func', name), 10 * 0.0029, seconds[name], name);
    }
    assert.equal(weigh(stacks, /^callsNative /), 10, "the first event's stacks");
    assert.deepEqual(metrics.find('nodeprof_dropped_total').filter(({ value }) => value), []);
  });
}

test('a call whose end is not seen is counted, and is never ended by another', async (t) => {
  const workload = await startEndings(t);
  const nodeprof = await attach(t, workload, ['-e', 'func:ends_either_way,func:ends_in_longjmp,func:ends_in_long*']);
  for (const name of ['ends_either_way', 'ends_in_longjmp']) {
    await workload.repeat(name, 4, 1000);
    await workload.repeat(name, 7, 0);
    await workload.repeat('spin', 2, 1000); // from the same call site, at the same depth
  }
  const { metrics } = await nodeprof.stop();

  assert.deepEqual([countOf(metrics, 'func', 'ends_either_way'), countOf(metrics, 'func', 'ends_in_longjmp')], [4, 4]);
  assert.equal(unseenEnds(metrics), 14);
});

test('a function with no end to hook says so, and still has its count and its stacks', async (t) => {
  const workload = await startEndings(t);
  const nodeprof = await attach(t, workload, ['-e', 'func:ends_by_pointer']);
  await workload.repeat('ends_by_pointer', 9, 0);
  const { metrics, stacks, stderr } = await nodeprof.stop();

  assert.match(stderr, /cannot time ends_by_pointer: no instruction is known/);
  assert.deepEqual([timedNames(metrics), unseenEnds(metrics), weigh(stacks, /^callsNative /)], [[], 9, 9]);
});

test('a loop through the entry is one call, and a first vector instruction still runs', async (t) => {
  const workload = await startEndings(t);
  const nodeprof = await attach(t, workload, ['-e', 'func:loops_to_entry,func:begins_with_vector']);
  await workload.repeat('loops_to_entry', 3, 20);
  const bits = await workload.call('native', 'bits_of_float', 2);
  const { metrics } = await nodeprof.stop();

  assert.equal(bits, 0x40000000);
  assert.deepEqual([countOf(metrics, 'func', 'loops_to_entry'), countOf(metrics, 'func', 'begins_with_vector')], [3, 1]);
  assert.deepEqual(metrics.find('nodeprof_dropped_total').filter(({ value }) => value), []);
});

test('a callee that is too hot is let go, and the function stays hooked', async (t) => {
  const workload = await startEndings(t);
  const nodeprof = await attach(t, workload, ['-e', 'func:ends_in_tail_call']);
  await workload.repeat('ends_in_tail_call', 2, 100);
  await until(async () => {
    await workload.call('native', 'spin_often', 50_000);
    return /tail calls to functions that run too often/.test(nodeprof.stderr);
  }, () => `a warning in ${nodeprof.stderr}`);
  await workload.repeat('ends_in_tail_call', 5, 100);
  const { metrics } = await nodeprof.stop();

  assert.deepEqual([countOf(metrics, 'func', 'ends_in_tail_call'), unseenEnds(metrics)], [2, 5]);
  assert.equal(metrics.find('nodeprof_probe_up', { event: 'func:ends_in_tail_call' })[0].value, 1);
});

test("under another tool's return probe, stacks stay whole and calls are timed", async (t) => {
  const workload = await startEndings(t);
  assert.ok((await workload.call('native', 'probe_return')) >= 0);
  const nodeprof = await attach(t, workload, ['-e', 'cpu,func:spin']);
  const seconds = await workload.repeat('ends_in_tail_call', 10, 30_000);
  const { metrics, stacks } = await nodeprof.stop();

  assert.equal(await workload.call('native', 'probed_returns'), 10);
  assert.equal(countOf(metrics, 'func', 'spin'), 10);
  assertBetween(secondsOf(metrics, 'func', 'spin'), 0.29, total(seconds), 'the calls');
  const spinning = stacks.filter(({ frames }) => frames.includes('spin'));
  assert.ok(weigh(spinning) > 0);
  assert.ok(weigh(spinning, /^callsNative /) >= 0.9 * weigh(spinning), JSON.stringify(spinning));
});
