// Where requests wait, against the workload's own timers.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { describe, test } = require('node:test');
const { attach, run } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { assertNear, weigh } = require('./lib/parse');
const { readHistory, serve } = require('./lib/service');
const { favour, fixture, scratch, sleep, startWorkload } = require('./lib/process');

const FILE = fixture('waits.js');
const lineOf = (comment) => fs.readFileSync(FILE, 'utf8').split('\n').findIndex((line) => line.endsWith(`// ${comment}`)) + 1;
const findingsOf = ({ file }) => JSON.parse(fs.readFileSync(file('json'), 'utf8')).findings;
const times = (count, action) => Promise.all(Array.from({ length: count }, action));

async function startWaits(t, node) {
  const upstream = http.createServer((request, response) => setTimeout(() => response.end(), 50)).listen(0, '127.0.0.1');
  const fifo = path.join(scratch(t), 'fifo');
  await once(upstream, 'listening');
  t.after(() => upstream.close().closeAllConnections());
  execFileSync('mkfifo', [fifo]);
  const workload = await startWorkload(t, 'waits.js', { node, args: [upstream.address().port], env: { FIFO: fifo } });
  const get = async (route) => (await fetch(`http://127.0.0.1:${workload.ready}${route}`)).text();
  async function feed() {
    const file = await fs.promises.open(fifo, 'w');
    await sleep(80);
    await file.close();
  }
  return Object.assign(workload, { get, feed });
}

async function keepAsking(workload, route, clients, ms) {
  const end = Date.now() + ms;
  await times(clients, async () => {
    while (Date.now() < end) await workload.get(route);
  });
}

describe('await', { concurrency: 3, skip: process.arch !== 'x64' }, () => {
  for (const node of matrix) {
    test(`${node.name}: time by line is that of the application's timers, with what each waited for`, async (t) => {
      // The workload's timers also count the time that it is kept from a CPU between two of its steps.
      const workload = favour(await startWaits(t, node));
      // A cold handler's start is too short for samples to take off its first wait.
      await Promise.all([workload.get('/tour'), workload.feed(), workload.get('/orders')]);
      await workload.ask('');
      // At 99 Hz one sample in a handler's start would be 5% of these few waits.
      const nodeprof = await attach(t, workload, ['-e', 'await', '-F', 997]);
      for (let i = 0; i < 3; i++) await Promise.all([workload.get('/tour'), workload.feed()]);
      await times(8, () => workload.get('/orders'));
      const spent = await workload.ask('');
      const { stacks } = await nodeprof.stop();

      const causes = { timer: 'timer', hash: 'thread pool', file: 'file', fetch: 'socket', query: 'socket', pool: 'another request' };
      for (const [name, cause] of Object.entries(causes)) {
        const there = stacks.filter(({ frames }) => frames.some((frame) => frame.endsWith(` ${FILE}:${lineOf(`waits: ${name}`)}_[w]`)));
        // A hash takes a moment, and is there only for its cause.
        if (name !== 'hash') assertNear(weigh(there) / 1000, spent[name], 0.05 * spent[name], name);
        assert.ok(weigh(there, ({ frames }) => frames.at(-1) === `[${cause}]`) > 0.9 * weigh(there), JSON.stringify(there));
      }
    });
  }

  test('with no flag, a slow route says that it waits for an exhausted pool', async (t) => {
    const workload = await startWaits(t);
    const nodeprof = await attach(t, workload, [], { outputs: ['json'] });
    await keepAsking(workload, '/orders', 10, 3500);
    const spent = await workload.ask('');
    const findings = findingsOf(await nodeprof.stop());
    const place = `waits at withClient ${FILE}:${lineOf('waits: pool')}, called from (anonymous) ${FILE}:${lineOf('calls: withClient')}, for another request`;
    const line = findings.find(({ rule }) => rule === 'slow_route').text.split('\n  ')[1];

    assert.equal(line.replace(/^\d+% of it /, ''), place);
    // The window opens after the first slow second, so it sees other requests than the timers do.
    assertNear(parseInt(line) / 100, spent.pool / (spent.pool + spent.query), 0.1, 'its share');
    assert.match(findings.find(({ rule }) => rule === 'slow_await').text, /exhausted connection pool/);
  });

  test('the service opens a window through its broker', async (t) => {
    const workload = await startWaits(t);
    const service = await serve(t, ['-p', workload.pid]);
    await keepAsking(workload, '/orders', 10, 3000);

    assert.ok((await service.metrics()).find('nodeprof_await_watched_seconds_total').length, service.stderr);
    await service.kill();
    const { text } = await readHistory(t, service.state);
    assert.ok(text.includes(`of it waits at withClient ${FILE}:${lineOf('waits: pool')}`), text);
  });

  for (const [route, args] of [['/users/:id', []], ['/users/:user', ['--route', '/users/:user']]]) {
    test(`hung requests are named by their line, though more of ${route} wait at another for a moment`, async (t) => {
      const workload = await startWaits(t);
      const nodeprof = await attach(t, workload, args, { outputs: ['json'] });
      times(3, () => workload.get('/users/1')).catch(() => {});
      await keepAsking(workload, '/users/2', 6, 3300);
      const { text } = findingsOf(await nodeprof.stop()).find(({ rule }) => rule === 'unanswered_requests');

      assert.ok(text.startsWith(`GET ${route} has `), text);
      assert.ok(text.includes(`3 calls stuck at hang ${FILE}:${lineOf('waits: hang')}, called from (anonymous) ${FILE}:${lineOf('calls: hang')}`), text);
    });
  }

  test('no window opens for routes that are fast', async (t) => {
    const workload = await startWaits(t);
    const nodeprof = await attach(t, workload);
    await keepAsking(workload, '/orders', 1, 2200);
    const { metrics } = await nodeprof.stop();

    assert.deepEqual(metrics.find('nodeprof_await_watched_seconds_total'), []);
    assert.equal(metrics.sum('nodeprof_thread_pool_full_seconds_total'), 0);
  });

  test('it is refused with --no-async', async (t) => {
    const { status, stderr } = await run(t, ['-e', 'await', '--no-async', '-p', (await startWaits(t)).pid]);
    assert.equal(status, 2);
    assert.match(stderr, /--no-async says not to/);
  });
});

// Apart from the others, whose timers it would disturb.
test('with no flag, a full thread pool is a finding', async (t) => {
  const workload = await startWaits(t);
  const nodeprof = await attach(t, workload, [], { outputs: ['json'] });
  await keepAsking(workload, '/login', 24, 1000);
  const finding = findingsOf(await nodeprof.stop()).find(({ rule }) => rule === 'pool_starved');

  assert.match(finding.text, /^Thread pool starved: work was waiting for a thread/);
  assert.ok(finding.total_seconds >= 0.8, finding.text);
});

test("a handler's CPU time before its first await is no wait", { skip: process.arch !== 'x64' }, async (t) => {
  const workload = favour(await startWaits(t));
  const nodeprof = await attach(t, workload, ['-e', 'await', '-F', 997]);
  for (let i = 0; i < 4; i++) await workload.get('/report');
  const { stacks } = await nodeprof.stop();

  // What is left is the time that the handler was kept from a CPU.
  assert.ok(weigh(stacks, ({ frames }) => frames.at(-1) === '[running]') > 0.5 * 4 * 150_000, JSON.stringify(stacks));
});
