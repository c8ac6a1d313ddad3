// Stalls, against the workload's own clock.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const http = require('node:http');
const { test } = require('node:test');
const { attach } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { assertNear, total, weigh } = require('./lib/parse');
const { favour, sleep, start, startWorkload, until } = require('./lib/process');
const { serve } = require('./lib/service');
const { assertBetween } = require('./lib/traced');

const outputs = ['folded', 'prom', 'jsonl'];
const stallsOf = (events) => events.filter(({ event }) => event === 'stall');
const msOf = (stall) => stall.duration_seconds * 1000;
const blames = (stall, name) => stall.stack?.some((frame) => frame.function === name);
const brief = (stalls) =>
  JSON.stringify(stalls.map((stall) => ({ ...stall, delayed: undefined, stack: stall.stack?.map((frame) => frame.function).join(' ') })), null, 1);

// On a busy machine any stall would be `starved`.
const startFavoured = async (t, options) => favour(await startWorkload(t, 'stall_workload.js', options));

function spansMiddle(stall, planted) {
  const offset = planted.start + planted.ms / 2 - Date.parse(stall.time);
  return !stall.ongoing && offset > 0 && offset < msOf(stall);
}

function findStall(stalls, planted) {
  const found = stalls.filter((stall) => spansMiddle(stall, planted));
  assert.equal(found.length, 1, `${JSON.stringify(planted)} in ${brief(stalls)}`);
  return found[0];
}

const CAUSES = {
  busyLoop: 'cpu',
  parseJson: 'cpu',
  backtrack: 'cpu',
  deriveKey: 'cpu',
  runChild: 'blocked',
  waitOnAtomic: 'blocked',
  collectGarbage: 'gc',
};

for (const node of matrix) {
  test(`planted stalls have their cause, function and duration on ${node.name}`, async (t) => {
    const workload = await startFavoured(t, { node });
    await workload.ask('startWorker');
    const nodeprof = await attach(t, workload, ['-e', 'stall'], { outputs });
    const planted = await workload.ask(`${Object.keys(CAUSES).join(' ')} worker:busyLoop worker:runChild`);
    await workload.ask('spinForever');
    await sleep(200);
    const { events, metrics, stacks } = await nodeprof.stop();
    const stalls = stallsOf(events);

    planted.forEach((each, i) => {
      const stall = findStall(stalls, each);
      const wasStarved = stall.cause === 'starved' && each.queuedMs > each.ms / 4;
      if (!wasStarved) assert.equal(stall.cause, CAUSES[each.name], brief([stall]));
      // A wait inside the collector gives no stack, and the rest may be too short for a sample.
      const mayLackStack = wasStarved && each.name === 'collectGarbage' && !stall.stack?.length;
      assert.ok(mayLackStack || blames(stall, each.name), `${each.name}: ${brief([stall])}`);
      assert.equal(stall.tid === workload.pid, i < Object.keys(CAUSES).length);
      assertBetween(msOf(stall), each.ms, each.mostMs, `the duration of ${each.name}`);
    });
    const [endless] = stalls.filter((stall) => stall.ongoing).sort((a, b) => msOf(b) - msOf(a));
    assert.ok(blames(endless, 'spinForever'), brief(stalls));

    const ended = stalls.filter((stall) => !stall.ongoing);
    assert.equal(metrics.sum('nodeprof_eventloop_stalls_total'), ended.length);
    assert.equal(metrics.sum('nodeprof_eventloop_stalls_total', { thread: 'worker-1' }), ended.filter(({ tid }) => tid !== workload.pid).length);
    assert.deepEqual(metrics.find('nodeprof_eventloop_block_seconds_count').map(({ labels }) => labels.thread).sort(), ['main', 'worker-1']);
    const whole = total([...ended, endless].map(msOf));
    assertNear(weigh(stacks) / 1000, whole, whole * 0.05, 'the profile');
    const waited = planted.find(({ name }) => name === 'waitOnAtomic').ms;
    assertNear(weigh(stacks, /^waitOnAtomic /) / 1000, waited, waited * 0.2, 'a sleep in the profile');
  });
}

for (const [name, cause] of [['spinForever', /cpu|starved/], ['sleepForever', /blocked/], ['waitForChildForever', /blocked/], ['worker:waitForChildForever', /blocked/]]) {
  test(`a stall from before attach is found: ${name}`, async (t) => {
    const workload = await startFavoured(t);
    await workload.ask(`startWorker ${name}`);
    await sleep(200);
    const { events, metrics } = await (await attach(t, workload, ['-d', '0.3'], { outputs })).finish();
    const stalls = stallsOf(events).filter((stall) => stall.ongoing);

    assert.equal(new Set(stalls.map(({ id }) => id)).size, 1, brief(stalls));
    assert.ok(blames(stalls[0], name.replace('worker:', '')), brief(stalls));
    assert.match(stalls[0].cause, cause);
    assert.equal(stalls[0].began_before_attach, true);
    assert.ok(metrics.sum('nodeprof_eventloop_blocked_seconds') >= 0.25);
    assert.equal(metrics.sumOrZero('nodeprof_eventloop_stalls_total'), stallsOf(events).length - stalls.length);
  });
}

test('a long stall is reported while it lasts, and counted when it ends', async (t) => {
  const workload = await startFavoured(t);
  const nodeprof = await attach(t, workload, ['-e', 'stall'], { outputs });
  await workload.ask('spinForever');
  await sleep(2500);
  await workload.kill('SIGKILL');
  const { events, metrics, stacks } = await nodeprof.finish();
  const [first, last, ...others] = stallsOf(events).filter((stall) => blames(stall, 'spinForever')).sort((a, b) => msOf(a) - msOf(b));

  assert.deepEqual([first.ongoing, Boolean(last.ongoing), others], [true, false, []]);
  assert.equal(first.id, last.id);
  assert.equal(metrics.find('nodeprof_eventloop_blocked_seconds')[0].value, 0);
  assert.ok(msOf(first) >= 1000 && msOf(last) >= 2400, brief([first, last]));
  assert.equal(metrics.sum('nodeprof_eventloop_stalls_total'), stallsOf(events).length - 1);
  assertNear(weigh(stacks, /^spinForever /) / 1000, msOf(last), msOf(last) * 0.05, 'the profile');
});

// The stall of the last of `line`, which shares one CPU with three other processes.
async function starve(t, line, args = []) {
  const workload = await startWorkload(t, 'stall_workload.js');
  const cpu = fs.readFileSync('/proc/self/status', 'utf8').match(/Cpus_allowed_list:\s*(\d+)/)[1];
  await start(t, 'taskset', ['-apc', cpu, workload.pid]).wait();

  const nodeprof = await attach(t, workload, ['-e', 'stall', ...args], { outputs });
  const hogs = [1, 2, 3].map(() => start(t, 'taskset', ['-c', cpu, 'sh', '-c', 'echo started; while :; do :; done']));
  await Promise.all(hogs.map((hog) => hog.waitFor(/started/)));
  const planted = (await workload.ask(line)).at(-1);
  await Promise.all(hogs.map((hog) => hog.kill()));
  return { planted, stall: findStall(stallsOf((await nodeprof.stop()).events), planted) };
}

test('a collection that waits for a CPU is a stall, also with no sample and in a young thread', async (t) => {
  const { stall } = await starve(t, 'startWorker worker:collectGarbage', ['-F', 1]);
  assert.match(stall.cause, /starved|gc/);
});

test('a loop that waits for a CPU is starved', async (t) => {
  const { planted, stall } = await starve(t, 'computeFixedAmount');

  assert.ok(planted.queuedMs > planted.ms / 2, JSON.stringify(planted));
  assert.equal(stall.cause, 'starved');
  assert.ok(blames(stall, 'computeFixedAmount'), brief([stall]));
});

test('an idle loop and a healthy one have no stalls, and utilisation is Node\'s own', async (t) => {
  const workload = await startFavoured(t);
  await workload.ask('startWorker utilization');
  const began = performance.now();
  const nodeprof = await attach(t, workload, ['--stall', '500ms'], { outputs: [...outputs, 'json'] });
  const attached = performance.now();
  await sleep(600);
  const [before, , after] = await workload.ask('utilization workAndRest utilization');
  const stopping = nodeprof.stop();
  const elapsed = performance.now() - attached;
  const { events, metrics, file } = await stopping;
  const active = after.active - before.active;
  // It watches from some time in its start until some time in its stop, which a busy host draws out.
  const watched = JSON.parse(fs.readFileSync(file('json'), 'utf8')).covered_seconds * 1000;
  assertBetween(watched, elapsed, performance.now() - began, 'the time watched');

  assert.deepEqual(stallsOf(events), []);
  assertNear(metrics.sum('nodeprof_eventloop_block_seconds_sum', { thread: 'main' }) * 1000, active, elapsed * 0.02, 'busy time');
  assertNear(metrics.sum('nodejs_eventloop_utilization_ratio', { thread: 'main' }), active / watched, 0.02, 'utilisation');
  assertNear(metrics.find('nodejs_eventloop_utilization_ratio', { thread: 'worker-1' })[0].value, 0, 0.02, 'the worker');
  assert.ok(metrics.sum('nodeprof_eventloop_block_seconds_count', { thread: 'main' }) >= 60);
});

test('a process that never runs still gains idle time, and its next stall is found', async (t) => {
  // The memory reducer would wake it.
  const workload = await startFavoured(t, { flags: ['--no-memory-reducer'] });
  const service = await serve(t, ['-p', workload.pid]);
  const attached = performance.now();
  const gauge = async (name) => (await service.metrics()).sum(name, { thread: 'main' });
  const [before, , , , after] = await workload.ask('utilization busyLoop busyLoop busyLoop utilization');
  await sleep(6000);
  const asked = performance.now() - attached;
  const utilisation = await gauge('nodejs_eventloop_utilization_ratio');

  // The gauge is up to a second old.
  assertNear(utilisation, (after.active - before.active) / (asked - 500), 0.02, 'utilisation');
  await workload.ask('sleepForever');
  await until(async () => (await gauge('nodeprof_eventloop_blocked_seconds')) >= 1, 'the stall to be found');
});

function get(agent, port, path) {
  return new Promise((resolve, reject) => {
    http.get({ agent, host: '127.0.0.1', port, path }, (response) => response.resume().on('end', resolve)).on('error', reject);
  });
}

async function startServer(t, connections) {
  const workload = await startFavoured(t);
  const [port] = await workload.ask('listen');
  const agent = new http.Agent({ keepAlive: true });
  const getMany = (count, path) => Promise.all(Array.from({ length: count }, () => get(agent, port, path)));
  t.after(() => agent.destroy());
  const nodeprof = await attach(t, workload, [], { outputs });
  await getMany(connections, '/warm');
  return { workload, nodeprof, getMany };
}

test('a stall names its request, and those that waited', async (t) => {
  const { workload, nodeprof, getMany } = await startServer(t, 6);
  const report = getMany(1, '/report/700');
  await workload.next();
  await Promise.all([report, getMany(10, '/users/7')]); // half on new connections
  const stalls = stallsOf((await nodeprof.stop()).events);
  const stall = stalls.find((each) => blames(each, 'busyLoop'));

  assert.deepEqual([stall.method, stall.route, stall.delayed_count], ['GET', '/report/:id', 10], brief(stalls));
  assert.deepEqual(stall.delayed.map(({ route }) => route), Array(10).fill('/users/:id'));
  const waits = stall.delayed.map((request) => request.queue_seconds);
  assert.deepEqual(waits, [...waits].sort((a, b) => b - a));
  assert.ok(waits[0] > 0.2, `${waits}`);
});

// A busy host can hold up a callback until it is no longer short, which the workload's clock shows.
// Samples time a callback to within two periods, so from 30 ms on it may read as the limit of 50.
function assertSaturated(t, stall, longestCallbackMs) {
  assert.ok(stall);
  if (!stall.saturated && longestCallbackMs >= 30) {
    t.diagnostic(`not judged: the host held up a callback for ${longestCallbackMs} ms`);
    return;
  }
  assert.equal(stall.saturated, true, `${longestCallbackMs} ms at most: ${brief([stall])}`);
  assert.equal(stall.stack?.length ?? 0, 0);
}

test('many short callbacks are saturation, and no function is blamed', async (t) => {
  const { workload, nodeprof, getMany } = await startServer(t, 61);
  const report = getMany(1, '/report/400');
  await workload.next();
  await Promise.all([report, getMany(60, '/small/5')]);
  const [longestRequest, immediates, longestImmediate, timers, longestTimer] =
    await workload.ask('longestCallbackMs manyImmediates longestCallbackMs manyTimers longestCallbackMs');
  const stalls = stallsOf((await nodeprof.stop()).events);
  const held = stalls.findIndex((stall) => stall.route === '/report/:id');

  assert.ok(held >= 0 && !stalls[held].saturated, brief(stalls));
  assertSaturated(t, stalls[held + 1], longestRequest);
  assertSaturated(t, findStall(stalls, immediates), longestImmediate);
  assertSaturated(t, findStall(stalls, timers), longestTimer);
});

async function stallsAtStartUp(t, where, ms) {
  const workload = await startWorkload(t, 'stall_start_up.js', { args: [where, ms] });
  const nodeprof = await attach(t, workload, ['-e', 'stall'], { outputs });
  workload.send();
  const { events, metrics } = await nodeprof.finish();
  assert.ok(metrics.find('nodeprof_probe_up', { event: 'stall' }).length, 'the loop was watched');
  return stallsOf(events).filter((stall) => stall.began_before_attach);
}

test('loading modules is no stall, but being stuck at the top level is', async (t) => {
  assert.deepEqual(await stallsAtStartUp(t, 'require', 1200), []);
  const stuck = await stallsAtStartUp(t, 'top', 1200);
  assert.ok(stuck.some((stall) => !stall.ongoing && blames(stall, 'prepare')), brief(stuck));
});
