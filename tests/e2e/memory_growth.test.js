// Leaks, deaths by them, and memory that grows without leaking. Each scenario is also saved whole, and
// must give the same findings when read back. They mostly wait, so they run side by side.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { describe, test } = require('node:test');
const { limitCpu, limitMemory } = require('./lib/cgroups');
const { attach, run } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { assertNear } = require('./lib/parse');
const { fixture, scratch, sleep, startWorkload, until } = require('./lib/process');
const { procStatus, readHistory, serve } = require('./lib/service');

const MIB = 2 ** 20;
const SESSIONS = `Map ← sessions, a variable in ${fixture('growing.js')}`;
const UPLOADS = `Buffer ← Array ← uploads, a variable in ${fixture('growing.js')}`;

const launch = (t, way, { node, heapMib = 1000 } = {}) =>
  startWorkload(t, 'growing.js', { node, args: [way], flags: ['--expose-gc', `--max-old-space-size=${heapMib}`] });

const readJson = (file) => JSON.parse(fs.readFileSync(file, 'utf8'));
const only = (findings, rule) => findings.filter((each) => each.rule === rule);

// Records from before the growth starts until `act` is done, or the process has died.
async function observe(t, app, act) {
  const nodeprof = await attach(t, app, [], { outputs: ['json', 'nodeprof', 'prom', 'jsonl'] });
  // A census counts at the lowest priority, which holds only within its own group.
  limitCpu(t, nodeprof.pid, 8);
  app.send();
  await act();
  const result = await (app.child.signalCode ? nodeprof.finish() : nodeprof.stop());
  const again = await run(t, ['report', result.file('nodeprof'), '-o', result.file('again.json')]);
  assert.equal(again.status, 0, again.stderr);
  assert.deepEqual(readJson(result.file('again.json')), readJson(result.file('json')));
  assert.doesNotMatch(result.stdout + JSON.stringify(result.events), /topSecret/);
  const said = `${result.stdout}\n${JSON.stringify(result.events.filter(({ event }) => event === 'census'))}`;
  return { ...result, said, findings: readJson(result.file('json')).findings };
}

// Its last collection gives the truth, and the finding a reading at the end.
const leakFor = (app, ms) => async () => {
  await sleep(ms);
  app.truth = await app.ask();
  await sleep(1200);
};

function assertLeak({ findings, stdout, said }, app, field, limit) {
  const [leak] = only(findings, 'memory_growth');
  const rate = (app.truth[field] - app.ready[field]) / app.truth.seconds;
  assert.ok(leak, said);
  assert.deepEqual([leak.pid, leak.thread, leak.severity, leak.limit_bytes], [app.pid, 'main', 'critical', limit]);
  // Its two ends are each known to a second.
  assertNear(leak.bytes_per_second, rate, 0.2 * rate, 'the rate');
  assertNear(leak.left_seconds, (limit - app.truth[field]) / rate, (0.3 * limit) / rate, 'the time left');
  assert.ok(stdout.includes(leak.text), said);
  return leak;
}

function assertDeath({ findings, metrics, said }, app, fields) {
  const [death] = only(findings, 'process_died');
  const expected = { pid: app.pid, out_of_memory: true, ...fields };
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, death[key]])), expected, said);
  assert.ok(death.text.includes(`held by ${fields.held_by}`), said);
  assert.equal(metrics.sum('nodeprof_process_exits_total', { reason: 'out_of_memory' }), 1);
  return death;
}

describe('growth', { concurrency: true }, () => {
  test('a Map that leaks is named, with its rate and the time left', async (t) => {
    const app = await launch(t, 'leak');
    const result = await observe(t, app, leakFor(app, 14_000));
    const leak = assertLeak(result, app, 'heapUsed', 1000 * MIB);
    assert.deepEqual([leak.reason, leak.limit, leak.class, leak.held_by], ['heap', 'heap', 'Session', SESSIONS], result.said);
    assert.ok(leak.objects > 0 && leak.objects <= app.truth.sessions);
    // Only the first census goes by size, and so names the catalog too.
    const later = result.events.filter(({ event, growth_seconds: since }) => event === 'census' && since);
    assert.deepEqual([...new Set(later.map((census) => census.held_by))], [SESSIONS]);
    assert.match(leak.text, /is leaking: its heap grows \d+ MB a minute, and will be full in about .*\n {2}Session: /);
  });

  test('buffers that leak are judged against the limit of the cgroup', async (t) => {
    const app = await launch(t, 'buffers');
    limitMemory(t, app.pid, 800 * MIB);
    const result = await observe(t, app, leakFor(app, 14_000));
    const leak = assertLeak(result, app, 'external', 800 * MIB);
    assert.deepEqual([leak.reason, leak.limit, leak.class, leak.held_by], ['buffers', 'cgroup', 'ArrayBuffer', UPLOADS], result.said);
  });

  for (const [way, name] of [['cache', 'a cache that levels off'], ['warming', 'a process that warms up']]) {
    test(`${name} is no leak`, async (t) => {
      const app = await launch(t, way);
      const { findings, metrics, said } = await observe(t, app, () => sleep(16_000));
      assert.ok(metrics.sum('nodejs_heap_size_used_bytes') > app.ready.heapUsed + 50e6);
      assert.deepEqual(only(findings, 'memory_growth'), [], said);
    });
  }
});

describe('deaths', { concurrency: 3 }, () => {
  for (const node of matrix) {
    test(`${node.name}: a full heap is reported with its holder`, async (t) => {
      const app = await launch(t, 'flood', { node, heapMib: 128 });
      const result = await observe(t, app, () => app.wait());
      assert.match(app.stderr, /JavaScript heap out of memory/);
      const death = assertDeath(result, app, { heap_full: true, heap_limit_bytes: 128 * MIB, class: 'Session', held_by: SESSIONS });
      assert.match(death.text, /died with its heap full/);
    });
  }

  test('an abort with a large heap is no full heap', async (t) => {
    const app = await launch(t, 'flood', { heapMib: 128 });
    const { findings } = await observe(t, app, () => sleep(2000).then(() => app.kill('SIGABRT')));
    const [death] = only(findings, 'process_died');
    assert.deepEqual([death.signal, death.out_of_memory, death.heap_full], ['SIGABRT', false, undefined]);
  });
});

test("the service takes censuses in a sandbox, survives one's death, and keeps them", async (t) => {
  const app = await launch(t, 'buffers');
  const state = scratch(t);
  const service = await serve(t, ['-p', app.pid], { state });
  const worker = service.workerPid();
  limitCpu(t, service.pid, 8);
  const children = () => fs.readFileSync(`/proc/${service.pid}/task/${service.pid}/children`, 'utf8').trim().split(' ').map(Number);
  app.send();

  // Stopped, a census stays to be looked at. It may also end first, and then the next one will do.
  const census = await until(() => children().find((pid) => {
    try {
      return pid !== worker && procStatus(pid, 'Seccomp') === '2' && process.kill(pid, 'SIGSTOP') && procStatus(pid, 'VmRSS');
    } catch {
      return false;
    }
  }), 'a census');
  for (const key of ['Uid', 'CapEff', 'CapPrm', 'NoNewPrivs']) assert.equal(procStatus(census, key), procStatus(worker, key), key);
  assert.equal(fs.readFileSync(`/proc/${census}/oom_score_adj`, 'utf8'), '1000\n');
  process.kill(census, 'SIGKILL');
  await until(async () => (await service.metrics()).sumOrZero('nodeprof_dropped_total', { reason: 'census_failed' }), 'the count');

  await service.waitFor(/^nodeprof: census: .* held by Buffer/m, 'stderr');
  limitMemory(t, app.pid, 8 * MIB);
  assert.equal((await app.wait()).signal, 'SIGKILL');
  await service.waitFor(/^nodeprof: exit: .*out of memory; ArrayBuffer: .* held by Buffer/m, 'stderr');
  assert.equal((await service.metrics()).sumOrZero('nodeprof_lost_samples_total'), 0);
  await service.kill();

  const { text, events } = await readHistory(t, state);
  assert.match(text, /ran out of memory and was killed/);
  assert.ok(text.includes(`held by ${UPLOADS}`), text);
  assert.equal(events.findLast(({ event, rank }) => event === 'census' && rank === 1).held_by, UPLOADS);
});
