// Async callers against Error.stack's, and the routes of samples against the code that they are in.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { describe, test } = require('node:test');
const { attach } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { assertNear, parseFolded, total, weigh } = require('./lib/parse');
const { parsePprof } = require('./lib/pprof');
const { fixture, scratch, startWorkload } = require('./lib/process');
const { workspace } = require('./lib/workspace');

const FILE = fixture('awaits.js');
const FREQUENCY = 997;

async function record(t, node, args, outputs) {
  const cwd = scratch(t);
  execFileSync('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-subj', '/CN=test',
    '-addext', 'subjectAltName=IP:127.0.0.1', '-keyout', 'key.pem', '-out', 'cert.pem'], { cwd, stdio: 'pipe' });
  const workload = await startWorkload(t, 'awaits.js', { node, cwd, args: ['key.pem', 'cert.pem'] });
  const nodeprof = await attach(t, workload, ['-F', FREQUENCY, '--max-overhead', 0, ...args], { outputs });
  const callers = await workload.ask('');
  const result = await nodeprof.stop();
  return { ...result, callers, samples: parsePprof(fs.readFileSync(result.file('pb.gz'))).samples };
}

const count = (samples) => total(samples.map((sample) => sample.values['samples/count'] ?? 0));
const burning = (samples, name) => samples.filter(({ frames }) => frames.some((frame) => frame.name === `burn_${name}`));
const routesOf = (samples) => [...new Set(samples.map((sample) => sample.labels.route).filter(Boolean))];
// A walk that was cut never reaches the microtask, and a collection may have its objects half copied.
const isSettled = ({ frames }) => !frames.some(({ name }) => /^\[truncated\]$|Heap::CollectGarbage/.test(name));
const isAwaiting = (frame) => frame.mapping === '[js awaiting]';
const awaiters = ({ frames }) => frames.filter((frame) => isAwaiting(frame) && frame.file === FILE)
  .map((frame) => `${frame.systemName || frame.name}:${frame.line}`);

function checkCallers({ samples, callers }) {
  assert.equal(callers.deep.length, 29);
  assert.deepEqual(callers.shared, []);
  for (const [way, expected] of Object.entries(callers)) {
    const own = burning(samples, way).filter(isSettled);
    assert.ok(count(own) > 0, way);
    for (const sample of own) assert.deepEqual(awaiters(sample), expected, sample.frames.map((frame) => frame.name).join());
  }
  for (const { frames } of burning(samples, 'plain').filter(isSettled)) {
    assert.equal(frames[frames.findIndex(isAwaiting) - 1].name, 'leaf');
  }
}

function checkRoutes({ samples, metrics }) {
  for (const side of ['http', 'https', 'worker']) {
    const handled = [];
    for (const name of ['plain', 'express', 'wrapped', 'context', 'closure', 'observed', 'dictionary']) {
      const own = burning(samples, `${side}_${name}`);
      const route = `/${side}/${name}/:id`;
      assert.deepEqual(routesOf(own), [`GET ${route}`]);
      handled.push(...own);
      assertNear(metrics.sum('nodeprof_route_cpu_seconds_total', { http_request_method: 'GET', http_route: route }),
        count(samples.filter((sample) => sample.labels.route === `GET ${route}`)) / FREQUENCY, 1e-6, route);
    }
    // A collection can be moving the chain just then.
    assert.ok(count(handled.filter((sample) => sample.labels.route)) >= 0.95 * count(handled), side);
    // By then its connection carries another request.
    assert.ok(count(burning(samples, `${side}_unawaited`)) > 0);
    assert.deepEqual(routesOf(burning(samples, `${side}_unawaited`)), []);
  }
}

describe('awaits', { concurrency: 2 }, () => {
  for (const node of matrix) {
    test(`${node.name}: samples have their async callers, and the route that awaits them`, async (t) => {
      const result = await record(t, node, [], ['pb.gz', 'prom']);
      assert.doesNotMatch(result.stderr, /cannot follow/);
      checkCallers(result);
      checkRoutes(result);
    });
  }

  test('every format keeps them', async (t) => {
    const formats = ['pb.gz', 'folded', 'cpuprofile', 'nodeprof'];
    const { file, callers, events } = await record(t, matrix[0], ['-e', 'cpu'], [...formats, 'jsonl']);
    const space = workspace(t);
    const expected = callers.plain.map((caller) => caller.replace(':', ` ${FILE}:`) + '_[w]').reverse();

    for (const format of formats) {
      space.report([file(format), '-o', 'again.folded']);
      const stacks = parseFolded(space.read('again.folded')).filter((stack) => weigh([stack], /^burn_plain /) &&
        isSettled({ frames: stack.frames.map((name) => ({ name })) }));
      assert.ok(stacks.length, format);
      for (const { frames } of stacks) assert.deepEqual(frames.filter((frame) => frame.endsWith('_[w]')), expected, format);
    }
    const { stack } = events.find((event) => event.stack?.some((frame) => frame.function === 'burn_plain') &&
      isSettled({ frames: event.stack.map((frame) => ({ name: frame.function })) }));
    assert.deepEqual(stack.filter((frame) => frame.awaiting).map((frame) => `${frame.function}:${frame.line}`), callers.plain);
  });

  test('--no-async leaves them out', async (t) => {
    const { samples } = await record(t, matrix[0], ['--no-async'], ['pb.gz']);
    assert.ok(count(burning(samples, 'plain')) > 0);
    assert.deepEqual(samples.flatMap(awaiters), []);
  });
});
