'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const test = require('node:test');
const { matrix } = require('./lib/nodes');
const { attach } = require('./lib/nodeprof');
const { assertNear, total, weigh } = require('./lib/parse');
const { fixture, startWorkload } = require('./lib/process');

const PERF_MAP_FLAGS = ['--perf-basic-prof', '--interpreted-frames-native-stack'];
const source = fs.readFileSync(fixture('shares.js'), 'utf8').split('\n');

function frameOf(name) {
  const line = source.findIndex((text) => text.startsWith(`function ${name}(`)) + 1;
  const text = `${name} ${fixture('shares.js')}:${line}_[`;
  return ({ frames }) => frames.some((frame) => frame.startsWith(text));
}

test('shares are within 2 points of the workload\'s own clock, and no sample is lost', async (t) => {
  const workload = await startWorkload(t, 'shares.js', { flags: PERF_MAP_FLAGS });
  const nodeprof = await attach(t, workload, ['-e', 'cpu', '-F', 999, '--symbols', 'perf-map']);
  const spent = await workload.ask('spend 3000');
  const { stacks, metrics, stdout } = await nodeprof.stop();

  const names = Object.keys(spent);
  const milliseconds = total(Object.values(spent));
  const samples = total(names.map((name) => weigh(stacks, frameOf(name))));
  for (const name of names) {
    assertNear((100 * weigh(stacks, frameOf(name))) / samples, (100 * spent[name]) / milliseconds, 2, name);
  }
  assertNear(samples, milliseconds * 0.999, milliseconds * 0.05, 'samples');
  assert.equal(metrics.sum('nodeprof_samples_total'), weigh(stacks));
  assert.deepEqual(metrics.find('nodeprof_lost_samples_total').map(({ value }) => value), [0]);
  assert.match(stdout, /sixty .*shares\.js:\d+[^]*thirty [^]*ten /);
});

for (const node of matrix) {
  test(`${node.name}: perf map names, later threads by role, and names after exit`, async (t) => {
    const profile = async (commands) => {
      const workload = await startWorkload(t, 'shares.js', { node, flags: PERF_MAP_FLAGS });
      const nodeprof = await attach(t, workload, ['-e', 'cpu', '-F', 999, '--symbols', 'perf-map']);
      for (const command of commands) await workload.ask(command);
      return { pid: workload.pid, ...(await nodeprof.finish()) };
    };
    // Apart, because before Node 20 a worker and the main thread overwrite each other's perf map.
    const { stacks: withWorker } = await profile(['worker', 'last 0']);
    const { pid, stacks, metrics } = await profile(['pool', 'kernel', 'last 100']);

    const on = (thread, all = stacks) => all.filter(({ frames }) => frames[0] === thread);
    assert.ok(weigh(on('main'), frameOf('ten')) > 0, 'the last function to run before the exit');
    const worker = on('worker-1', withWorker);
    assert.ok(weigh(worker, node.major < 20 ? undefined : frameOf('sixty')) > 0, 'a worker');
    assert.ok(weigh(on('libuv-pool')) > 0, 'the thread pool');
    assert.ok(weigh(on('main'), /^node::Start$/) > 0, 'a demangled C++ frame');
    assert.ok(weigh(stacks, /^[a-z_0-9]+_\[k\]$/) > 0, 'a kernel frame');
    assert.equal(metrics.find('nodeprof_target_up', { pid })[0].value, 0);
  });
}

test('samples that find the ring full are counted as lost', async (t) => {
  const workload = await startWorkload(t, 'busy_deep.js');
  const nodeprof = await attach(t, workload, ['-e', 'cpu', '-F', 999]);
  nodeprof.child.kill('SIGSTOP');
  const { milliseconds } = await workload.ask('1500');
  nodeprof.child.kill('SIGCONT');
  const { stacks, metrics, stdout } = await nodeprof.stop();

  const lost = metrics.sum('nodeprof_lost_samples_total');
  assert.ok(lost > 0 && weigh(stacks) > 0, `${lost} lost, ${weigh(stacks)} kept`);
  assertNear(lost + weigh(stacks), milliseconds * 0.999, milliseconds * 0.1, 'kept and lost');
  assert.match(stdout.replaceAll(',', ''), new RegExp(`${lost} samples lost`));
});

test('over --max-overhead it samples less often, says so, and keeps the weights right', async (t) => {
  const workload = await startWorkload(t, 'busy_deep.js');
  const nodeprof = await attach(t, workload, ['-e', 'cpu', '-F', 999, '--max-overhead', '0.1']);
  const { milliseconds } = await workload.ask('4000');
  const { stacks, metrics, stderr } = await nodeprof.stop();

  assert.match(stderr, /to stay under --max-overhead 0\.1%, sampling changed to 500 Hz/);
  assert.ok(metrics.sum('nodeprof_samples_total') < weigh(stacks));
  const lost = metrics.sum('nodeprof_lost_samples_total');
  assertNear(weigh(stacks) + lost, milliseconds * 0.999, milliseconds * 0.1, 'weights');
});
