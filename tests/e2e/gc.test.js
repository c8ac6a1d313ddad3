// Collector pauses, against PerformanceObserver.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { withNodeProbes } = require('./lib/addon');
const { attach } = require('./lib/nodeprof');
const { defaultNode, matrix } = require('./lib/nodes');
const { assertNear, total, weigh } = require('./lib/parse');
const { scratch, startWorkload } = require('./lib/process');

const HISTOGRAM = 'nodejs_gc_duration_seconds';
const KINDS = ['minor', 'major', 'incremental', 'weakcb'];

const tally = (count) => Object.fromEntries(KINDS.map((kind) => [kind, count(kind)]));
const byKind = (pauses) => tally((kind) => pauses.filter((pause) => pause.kind === kind).length);
const hooksUp = (metrics) =>
  metrics.find('nodeprof_probe_up', { event: 'gc' }).filter(({ value }) => value).map(({ labels }) => labels.hook);

async function record(t, options, args = ['-e', 'gc']) {
  const workload = await startWorkload(t, 'gc_workload.js', options);
  const nodeprof = await attach(t, workload, args, { outputs: ['folded', 'prom', 'jsonl'] });
  const observed = await workload.ask();
  const queuedMs = fs.readFileSync(`/proc/${workload.pid}/schedstat`, 'utf8').split(' ')[1] / 1e6;
  return { observed, queuedMs, pid: workload.pid, ...(await nodeprof.stop()) };
}

function assertAgrees({ observed, queuedMs, pid, metrics, events, stacks }) {
  const all = [...observed.main, ...observed.worker];
  assert.ok(byKind(all).minor > 0 && byKind(all).major > 0);
  assert.deepEqual(tally((kind) => metrics.sumOrZero(`${HISTOGRAM}_count`, { kind })), byKind(all));
  assert.deepEqual(byKind(events.filter(({ tid }) => tid === pid)), byKind(observed.main));
  assert.deepEqual(byKind(events.filter(({ tid }) => tid !== pid)), byKind(observed.worker));
  assert.equal(weigh(stacks), all.length);

  // A thread may lose its CPU between the two clocks, but for no longer than the scheduler says.
  const measured = events.filter(({ tid }) => tid === pid).map((event) => event.duration_seconds);
  const errors = observed.main.map(({ ms }, i) => Math.abs(measured[i] * 1000 - ms) / Math.max(ms, 2));
  assert.ok(errors.sort((a, b) => a - b)[errors.length >> 1] < 0.1, `errors: ${errors}`);
  observed.main.forEach(({ ms }, i) => assertNear(measured[i] * 1000, ms, Math.max(ms / 10, 2) + queuedMs, `pause ${i}`));
  const sum = total(events.map((event) => event.duration_seconds));
  assert.ok(Math.abs(metrics.sum(`${HISTOGRAM}_sum`) - sum) < 1e-3);
}

for (const node of matrix) {
  test(`pauses by kind equal the observer's, in a worker too, on ${node.name}`, async (t) => {
    const result = await record(t, { node, args: ['worker'] });
    assertAgrees(result);
    assert.match(hooksUp(result.metrics).join(), /^uprobe:\w+$/);
    const forced = [...result.observed.main, ...result.observed.worker].filter(({ isForced }) => isForced);
    assert.ok(forced.length >= 2);
    assert.equal(weigh(result.stacks, /^forceCollection /), forced.length);
  });
}

for (const node of matrix.filter((build) => build === defaultNode || build.major === 16)) {
  test(`USDT probes take the place of uprobes on ${node.name}`, async (t) => {
    const result = await record(t, { node, ...withNodeProbes(node.path) });
    assertAgrees(result);
    assert.deepEqual(hooksUp(result.metrics), ['usdt:node:gc__start']);
  });
}

test('pauses that are timed only for stalls are not published', async (t) => {
  const { metrics, events, observed } = await record(t, {}, ['-e', 'stall']);
  assert.ok(observed.main.length > 0 && metrics.sum('nodeprof_eventloop_block_seconds_count') > 0);
  assert.deepEqual(metrics.find(`${HISTOGRAM}_count`), []);
  assert.deepEqual(events.filter(({ event }) => event === 'gc'), []);
});

test('collections that start between callbacks get a note', async (t) => {
  const { stdout, stacks } = await record(t, { args: ['gently'] });
  assert.ok(weigh(stacks, /_\[[ji]\]$/) < weigh(stacks) / 2);
  assert.match(stdout, /no JavaScript on the stack/);
});

// From Node 24 the collector's functions are not exported.
const hidden = matrix.find(({ major, name }) => major >= 24 && name.includes('conda-forge'));
if (hidden) {
  test('with no hook the histogram is absent, and the report says why', async (t) => {
    const libraries = path.join(hidden.path, '../../lib');
    const name = fs.readdirSync(libraries).find((file) => file.startsWith('libnode.so.'));
    const stripped = path.join(scratch(t), name);
    execFileSync('strip', ['-o', stripped, path.join(libraries, name)]);

    const env = { LD_PRELOAD: stripped, LD_LIBRARY_PATH: libraries };
    const { metrics, stdout } = await record(t, { node: hidden, env }, ['-e', 'cpu,gc']);
    assert.deepEqual(metrics.find(`${HISTOGRAM}_count`), []);
    assert.equal(metrics.find('nodeprof_probe_up', { event: 'gc' })[0].value, 0);
    assert.match(stdout, /GC pauses are not measured/);
  });
}
