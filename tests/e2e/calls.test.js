// fs, dns, pool, syscall:, func: and usdt:, against the workload's own counts and clock.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { buildAddon } = require('./lib/addon');
const { attach, run } = require('./lib/nodeprof');
const { defaultNode, matrix } = require('./lib/nodes');
const { total, weigh } = require('./lib/parse');
const { scratch, start, until } = require('./lib/process');
const { assertBetween, calledBy, countOf, countUpTo, secondsOf, startTrace, startTraced } = require('./lib/traced');

const PAIR = 'traced:begin..end';
const ERRORS = 'nodeprof_event_errors_total';

for (const node of matrix) {
  test(`counts, latencies and callers on ${node.name}`, async (t) => {
    const pipe = path.join(scratch(t), 'pipe');
    execFileSync('mkfifo', [pipe]);
    const workload = await startTraced(t, { node, env: { UV_THREADPOOL_SIZE: '1' } });
    const events = `func:planted::nap,func:*PerformGarbageCollection*,syscall:*access*,usdt:${PAIR}:join=1/2:label=2,fs,dns,pool`;
    const nodeprof = await attach(t, workload, ['-e', events], { outputs: ['folded', 'prom', 'jsonl'] });

    await workload.call('collect', 3);
    const naps = await workload.call('nap', 20, 3000);
    await workload.call('miss', 200);
    const [slow, ...quick] = await workload.call('overlap');
    const resolved = await workload.call('system', 10);
    const starved = await workload.call('starve', pipe, 100);
    const { metrics, stacks, events: lines, stderr } = await nodeprof.stop();
    const named = (event, name) => lines.filter((line) => line.event === event && line.name === name);

    assert.doesNotMatch(stderr, /rate budget|cannot hook|leaves out/);
    assert.equal(/stripped/.test(stderr), node.isStripped);
    assert.equal(countOf(metrics, 'func', 'planted::nap'), 20);
    assert.equal(countUpTo(metrics, 'func', 'planted::nap', 0.0025), 0);
    assert.ok(countUpTo(metrics, 'func', 'planted::nap', 0.005) >= naps.filter((nap) => nap <= 0.005).length);
    assertBetween(secondsOf(metrics, 'func', 'planted::nap'), 20 * 0.003, total(naps), 'naps');
    assert.equal(weigh(stacks, /^callsNap /), 20);
    assert.ok(countOf(metrics, 'func', 'v8::internal::Heap::PerformGarbageCollection') >= 3);

    const failures = lines.filter((line) => line.event === 'syscall' && line.error === 'ENOENT');
    assert.equal(metrics.sum(ERRORS, { event: 'syscall', error: 'ENOENT' }), failures.length);
    const misses = failures.filter((line) => line.path === '/nonexistent/nodeprof');
    assert.equal(misses.filter((line) => calledBy(line, 'statsMissingFile')).length, 200);

    assert.equal(countOf(metrics, 'usdt', `${PAIR} quick`), 2);
    assertBetween(secondsOf(metrics, 'usdt', `${PAIR} quick`), 0.002, total(quick), 'quick spans');
    assertBetween(secondsOf(metrics, 'usdt', `${PAIR} slow`), 0.1, slow, 'the slow span');

    const opens = named('fs', 'openat').filter((line) => line.path === 'data.txt' && line.tid !== workload.pid);
    assert.equal(opens.length, 10);
    assert.deepEqual(named('fs', 'write').map((line) => line.file), ['data.txt']);
    assert.equal(countOf(metrics, 'dns', 'getaddrinfo'), 10);
    if (node.isStripped) return; // the rest needs the thread pool's symbols

    assert.equal(opens.filter((line) => calledBy(line, 'readsFileLater')).length, 10);
    assert.equal(named('dns', 'getaddrinfo').filter((line) => line.host === 'localhost' && calledBy(line, 'looksUpHost')).length, 10);
    const [query, ...others] = named('dns', 'resolve A');
    assert.deepEqual([query.host, query.error, calledBy(query, 'resolvesSlowly'), others], ['slow.example', 'ENOTFOUND', true, []]);
    assertBetween(query.duration_seconds, 0.05, resolved, 'the query');

    for (const [kind, count] of [['fs', 23], ['dns', 10], ['work', 10]]) {
      assert.deepEqual([countOf(metrics, 'pool', `${kind} wait`), countOf(metrics, 'pool', `${kind} run`)], [count, count], kind);
    }
    assert.equal(named('pool', 'work').filter((line) => calledBy(line, 'hashesPassword')).length, 10);
    const [blocker, victim] = named('pool', 'fs').slice(-3);
    assertBetween(blocker.wait_seconds + blocker.run_seconds, 0.08, Infinity, 'the job that held the pool');
    assertBetween(victim.wait_seconds, 0.08, starved, 'the wait behind it');
  });
}

test('recursion, threads, exceptions and collections inside a timed function', async (t) => {
  const workload = await startTraced(t);
  // V8 calls GC() itself, and reads its return address in the collection.
  const events = 'func:planted::*,func:planted::nap,func:v8::internal::GCExtension::GC,func:v8::internal::*CollectAllGarbage';
  const nodeprof = await attach(t, workload, ['-e', events], { outputs: ['prom', 'jsonl'] });

  const recursion = await workload.call('recurse', 200, 20_000);
  const threads = await workload.call('napOnTwoThreads', 30_000, 5000);
  await workload.call('maybeThrow', 10);
  await workload.call('collect', 2);
  await workload.call('hot', 200);
  const { metrics, events: lines } = await nodeprof.stop();
  const durations = (name, keeps = () => true) =>
    lines.filter((line) => line.name === name && keeps(line)).map((line) => line.duration_seconds);

  const [outermost, ...inner] = durations('planted::recurse');
  assert.equal(inner.length, 199);
  assertBetween(outermost, Math.max(...inner) + 0.02, recursion, 'the outermost call');
  assert.equal(countOf(metrics, 'func', 'planted::nap'), 2, 'once, although two patterns match');
  assertBetween(durations('planted::nap', (line) => line.tid !== workload.pid)[0], 0.03, threads, 'the other thread');
  assertBetween(durations('planted::nap', (line) => line.tid === workload.pid)[0], 0.005, threads, 'the main thread');
  assert.equal(countOf(metrics, 'func', 'planted::maybe_throw'), 5);
  assert.equal(countOf(metrics, 'func', 'planted::hot'), 200);
  assert.equal(countOf(metrics, 'func', 'v8::internal::GCExtension::GC'), 2);
  assert.equal(metrics.sum('nodeprof_dropped_total', { reason: 'func_no_return' }), 5);
  assert.equal(await workload.call('semaphores'), 0, 'it still runs');
});

test('func:malloc on a busy server trips the budget, and the server goes on', async (t) => {
  const workload = await startTraced(t);
  const url = `http://127.0.0.1:${(await workload.call('serve')).port}/`;
  const nodeprof = await attach(t, workload, ['-e', 'func:malloc']);
  const load = start(t, 'wrk', [ '-t1', '-c8', '-d60s', '--timeout', '30s', url]);

  await nodeprof.waitFor(/func:malloc: .*detached.*rate budget/, 'stderr');
  const { stdout: served } = await load.kill('SIGINT');
  const { metrics } = await nodeprof.stop();
  assert.equal(metrics.find('nodeprof_probe_up', { event: 'func:malloc' })[0].value, 0);
  assert.ok(countOf(metrics, 'func', 'malloc') > 100);
  assert.match(served, /[1-9]\d* requests in/);
  assert.doesNotMatch(served, /Socket errors|Non-2xx/);
  assert.equal((await fetch(url)).status, 200);
});

test('over --max-overhead the dearest probe is shed, with a warning, and its count stops', async (t) => {
  const workload = await startTraced(t, { withAddon: false });
  const nodeprof = await attach(t, workload, ['-e', 'syscall:*access*,gc', '--max-overhead', '0.1']);
  let calls = 0;
  await until(async () => {
    calls += await workload.call('miss', 50_000);
    return /--max-overhead 0\.1%, the syscall probes no longer watch/.test(nodeprof.stderr);
  }, () => `a warning in ${nodeprof.stderr}`);
  await workload.call('miss', 100_000);
  await workload.call('collect', 2);
  const { metrics } = await nodeprof.stop();

  // It may be shed in the middle of the first batch.
  assertBetween(metrics.sum('nodeprof_event_duration_seconds_count'), 1, calls, 'calls counted');
  assert.equal(metrics.sum('nodeprof_probe_up', { event: 'syscall:*access*' }), 0);
  assert.ok(metrics.sum('nodejs_gc_duration_seconds_count', { kind: 'major' }) >= 2);
});

test('probes and functions of a library that is loaded later, and deleted', async (t) => {
  const copy = path.join(scratch(t), 'late.node');
  fs.copyFileSync(buildAddon('traced.cc'), copy);
  const workload = await startTraced(t, { withAddon: false });
  const trace = await startTrace(t, workload, ['--json', '-e', 'func:late.node:planted::nap,usdt:traced:values']);
  assert.match(trace.stderr, /no USDT probe traced:values yet/);

  await workload.call('load', copy);
  fs.rmSync(copy);
  await until(async () => (await workload.call('semaphores')) === 1, 'a raised semaphore');
  await workload.call('values', 2, '/path?secret');
  await workload.call('nap', 1, 10);

  await trace.next();
  const { time, service, duration_seconds: duration, ...values } = await trace.next();
  assert.deepEqual(values, {
    event: 'usdt', pid: workload.pid, tid: workload.pid, name: 'traced:values',
    arg1: -1, arg2: '/path', arg3: -5, arg4: '18446744073709551615', arg5: 77, arg6: '[unreadable]',
  }, `${time} ${service} ${duration}`);
  assert.equal((await trace.next()).name, 'planted::nap');

  await trace.kill('SIGKILL');
  await until(async () => (await workload.call('semaphores')) === 0, 'a lowered semaphore');
});

test('a pair without a join is matched within its thread', async (t) => {
  const workload = await startTraced(t);
  const nodeprof = await attach(t, workload, ['-e', `usdt:${PAIR},usdt:traced:values`]);
  const spans = await workload.call('overlap');
  await workload.call('values', 500, 'text');
  const { metrics } = await nodeprof.stop();

  assert.equal(countOf(metrics, 'usdt', 'traced:values'), 500);
  assert.equal(countOf(metrics, 'usdt', PAIR), 3);
  assertBetween(secondsOf(metrics, 'usdt', PAIR), 0.1, total(spans), 'the spans');
});

test('the kind of link that older kernels have works too, semaphores included', async (t) => {
  const workload = await startTraced(t);
  const options = { env: { NODEPROF_NO_MULTI_UPROBES: '1' } };
  const nodeprof = await attach(t, workload, ['-e', 'func:planted::nap,usdt:traced:values'], options);
  const links = spawnSync('grep', ['-rhs', 'link_type', `/proc/${nodeprof.pid}/fdinfo`], { encoding: 'utf8' }).stdout;
  await workload.call('napOnTwoThreads', 10, 10);
  await workload.call('values', 3, 'text');
  assert.equal(await workload.call('semaphores'), 1);
  const { metrics } = await nodeprof.stop();

  assert.match(links, /perf/);
  assert.doesNotMatch(links, /uprobe_multi/);
  assert.deepEqual([countOf(metrics, 'func', 'planted::nap'), countOf(metrics, 'usdt', 'traced:values')], [2, 3]);
  assert.equal(await workload.call('semaphores'), 0);
});

// How many requests went to the ring that the kernel polls, which is libuv's for files. The kernel counts them.
function ringSubmissions({ pid }) {
  const rings = fs.readdirSync(`/proc/${pid}/fdinfo`)
    .map((fd) => fs.readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'utf8'))
    .filter((info) => /^SqThread:\s+[1-9]/m.test(info));
  return total(rings.map((info) => Number(info.match(/^SqTail:\s+(\d+)/m)[1])));
}

// Whether libuv uses the ring depends on its version and on the kernel, so this looks for a build that does.
test('file operations are seen through io_uring too', async (t) => {
  for (const node of matrix.filter(({ isStripped }) => !isStripped)) {
    const workload = await startTraced(t, { node, env: { UV_USE_IO_URING: '1' } });
    await workload.call('system', 1);
    const before = ringSubmissions(workload);
    if (!before) continue;

    const nodeprof = await attach(t, workload, ['-e', 'fs'], { outputs: ['jsonl'] });
    await workload.call('system', 10);
    const opens = (await nodeprof.stop()).events.filter((line) => line.name === 'openat' && line.path === 'data.txt');

    t.diagnostic(node.name);
    assert.ok(ringSubmissions(workload) - before >= 10, 'the opens went through the ring');
    assert.equal(opens.length, 11);
    assert.equal(opens.filter((line) => calledBy(line, 'readsFileLater')).length, 10);
    return;
  }
  assert.fail('no Node build here sends file operations through io_uring');
});

test('a choice that cannot work says why, and what to do', async (t) => {
  const workload = await startTraced(t);
  for (const [event, status, message] of [
    ['func:uv_rum', 1, /no native function .* Did you mean uv_run.* JavaScript function.*-e cpu/],
    ['func:uv_*', 1, /matches \d{3} functions, too many: the limit is 100/],
    ['func:Builtins_ArrayMap', 1, defaultNode.isStripped ? /no native function/ : /Builtins_ArrayMap.*V8 may copy/],
    ['syscall:opn*,syscall:openat', 2, /no system call .* 'opn\*'/],
    ['syscall:openatt', 2, /Near names:.* openat/],
    ['usdt:traced', 2, /Write usdt:PROVIDER:NAME/],
    ['usdt:traced:begin..end:join=13', 2, /from 1 to 12/],
  ]) {
    const result = await run(t, ['trace', '-p', workload.pid, '-d', '1', '-e', event]);
    assert.match(result.stderr, message);
    assert.equal(result.status, status, event);
  }
});
