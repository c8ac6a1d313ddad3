// `nodeprof trace` and `nodeprof list`.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { run } = require('./lib/nodeprof');
const { defaultNode } = require('./lib/nodes');
const { parseEvents } = require('./lib/parse');
const { sleep } = require('./lib/process');
const { startTrace, startTraced } = require('./lib/traced');

test('lines come as events happen, in order, and --min leaves out short ones', async (t) => {
  const workload = await startTraced(t);
  const trace = await startTrace(t, workload, ['-e', 'func:planted::*', '--min', '20ms', '--stacks']);
  const quick = await workload.call('nap', 50, 1);
  await workload.call('nap', 2, 25_000);
  await trace.waitFor(/^ {4}callsNap \S+traced\.js:\d+$/m);
  const { status, stdout } = await trace.kill('SIGINT');

  const lines = stdout.split('\n').filter((line) => /^\S/.test(line));
  assert.equal(status, 0);
  assert.ok(lines.length >= 2 && lines.length <= 2 + quick.filter((seconds) => seconds >= 0.02).length, stdout);
  for (const line of lines) {
    assert.match(line, new RegExp(`^\\d\\d:\\d\\d:\\d\\d\\.\\d{3} +${workload.pid} +${workload.pid} +func +[\\d.]+m?s +name=planted::nap$`));
  }
});

test("calls are ordered by their start, and a target's text stays text", async (t) => {
  const workload = await startTraced(t);
  const events = ['-e', 'func:planted::recurse,usdt:traced:values'];
  const [json, text] = await Promise.all([startTrace(t, workload, [...events, '--json']), startTrace(t, workload, events)]);
  const seconds = await workload.call('recurse', 3, 5000);
  await workload.call('values', 1, 'a "b"\nc');
  await workload.kill();

  const lines = parseEvents((await json.wait()).stdout);
  assert.deepEqual(lines.map((line) => line.event).sort(), ['func', 'func', 'func', 'usdt']);
  assert.equal(lines.at(-1).arg2, 'a "b"\nc');
  // The outermost call ends last. Only one that outlasts the window may also come last.
  assert.ok(seconds > 0.3 || lines[0].duration_seconds >= 0.005);
  assert.match((await text.wait()).stdout, / arg2="a %22b%22%0Ac" /);
});

test('a reader that does not read loses lines, with their count', async (t) => {
  const workload = await startTraced(t);
  const trace = await startTrace(t, workload, ['-e', 'syscall:*access*', '--json']);
  const calls = 80_000;
  trace.child.stdout.pause();
  for (let made = 0; made < calls; made += 4000) {
    await workload.call('miss', 4000);
    await sleep(30);
  }
  trace.child.kill('SIGINT');
  await trace.waitFor(/lost \d+ lines that the reader/, 'stderr');
  trace.child.stdout.resume();
  const { status, stdout, stderr } = await trace.wait();

  const lost = [...stderr.matchAll(/lost (\d+) lines/g)].reduce((sum, match) => sum + Number(match[1]), 0);
  assert.equal(status, 0);
  assert.equal(parseEvents(stdout).length + lost, calls);
});

test('a closed pipe ends it quietly', async (t) => {
  const workload = await startTraced(t);
  const trace = await startTrace(t, workload, ['-e', 'syscall:*access*']);
  trace.child.stdout.destroy();
  await workload.call('miss', 1);
  const { status, stderr } = await trace.wait();
  assert.deepEqual([status, stderr.split('\n').filter((line) => line && !/attached/.test(line))], [0, []]);
});

test('list shows processes, functions and probes', async (t) => {
  const workload = await startTraced(t);
  const other = await startTraced(t);
  const list = async (...args) => (await run(t, ['list', ...args])).stdout;

  assert.match(await list('-p', `${workload.pid},${other.pid}`), new RegExp(`^ *${workload.pid} +v?${defaultNode.version} +\\S+ +[\\d.]+%`, 'm'));
  assert.equal(await list('-p', workload.pid, '-e', 'usdt:traced:*'), 'usdt:traced:begin\nusdt:traced:end\nusdt:traced:values\n');
  assert.equal(await list('-p', workload.pid, '-e', 'func:traced:_ZN7planted3napEi'), 'func:traced.node:planted::nap\n');
  assert.match(await list('-p', workload.pid, '-e', 'PerformGarbage'), /^func:\S*node\S*:v8::internal::Heap::PerformGarbageCollection$/m);
  assert.equal(await list('-e', 'syscall:openat*'), 'syscall:openat\nsyscall:openat2\n');
  assert.equal((await run(t, ['trace', '-p', workload.pid])).status, 2);
});
