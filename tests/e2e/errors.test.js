// The `error` event, against the workload's own counts and the lines of its source.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { describe, test } = require('node:test');
const { byLabels } = require('./lib/http');
const { attach } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { assertNear, weigh } = require('./lib/parse');
const { fixture, startWorkload } = require('./lib/process');

const FILE = fixture('errors.js');
const lineOf = (name) => fs.readFileSync(FILE, 'utf8').split('\n').findIndex((line) => line.endsWith(`// fails: ${name}`)) + 1;
const placeOf = (name) => `${name} ${FILE}:${lineOf(name)}`;
const errorCounts = (metrics) => byLabels(metrics, 'nodeprof_errors_total', ['error_type']);
const findingsOf = ({ file }) => JSON.parse(fs.readFileSync(file('json'), 'utf8')).findings;

const watch = (t, workload, args, outputs) => attach(t, workload, args, { outputs });

describe('errors', { concurrency: 2 }, () => {
  for (const node of matrix) {
    test(`${node.name}: they are counted by class, and a failing route and a crash name their lines`, async (t) => {
      const workload = await startWorkload(t, 'errors.js', { node });
      const nodeprof = await watch(t, workload, [], ['prom', 'json', 'html']);
      for (let id = 0; id < 80; id++) {
        await Promise.all(['cart', 'items'].map((route) => fetch(`http://127.0.0.1:${workload.ready}/${route}/${id}`)));
      }
      const counts = await workload.ask('counts');
      workload.send('throw');
      const result = await nodeprof.finish();
      const findings = findingsOf(result);

      assert.deepEqual(errorCounts(result.metrics), { ...counts, StockError: counts.StockError + 1 });
      assert.deepEqual(findings.filter(({ rule }) => rule === 'failed_requests').map(({ text }) => text.split('\n  ')), [[
        'GET /cart/:id failed 40 of 80 times, with 500',
        `TypeError at ${placeOf('price')} (30 times)`,
        `StockError at ${placeOf('reserve')} (10 times)`,
      ]]);
      const death = findings.find(({ rule }) => rule === 'process_died');
      assert.equal(death.error_type, 'StockError');
      assert.ok(death.text.includes(`uncaught: StockError at ${placeOf('reserve')}`), death.text);
      for (const format of ['prom', 'json', 'html']) assert.doesNotMatch(fs.readFileSync(result.file(format), 'utf8'), /topSecret/);
    });
  }

  for (const node of new Set([matrix[0], matrix.at(-1)])) {
    test(`${node.name}: a rejection with one of Node's own errors is told from one that is made after it`, async (t) => {
      const workload = await startWorkload(t, 'errors.js', { node });
      const nodeprof = await watch(t, workload, ['-e', 'error'], ['json']);
      workload.send('reject');
      const { text } = findingsOf(await nodeprof.finish()).find(({ rule }) => rule === 'process_died');
      assert.match(text, new RegExp(`uncaught: TypeError at .* node:.*, called from ${placeOf('open')}$`, 'm'));
    });
  }

  test('in a storm the hook gives way and comes back, counts are marked as estimates, and nothing is a warning', async (t) => {
    const workload = await startWorkload(t, 'errors.js');
    const nodeprof = await watch(t, workload, ['-e', 'error'], ['folded', 'prom', 'json']);
    const counts = await workload.ask('storm 5.6');
    const result = await nodeprof.stop();
    const estimated = result.metrics.sum('nodeprof_dropped_total', { reason: 'errors_estimated' });

    assert.match(result.stdout, /their counts are estimates/);
    assert.ok(estimated > 0.5 * result.metrics.sum('nodeprof_errors_total'));
    // An estimate rests on a moment's rate, in which the workload's code was still cold.
    for (const [type, count] of Object.entries(counts)) assertNear(Math.log2(errorCounts(result.metrics)[type] / count), 0, 1, type);
    // Some 2,000 stacks of unequal weight: five standard deviations.
    assertNear(weigh(result.stacks, /^TypeError$/) / weigh(result.stacks), 0.75, 0.08, 'the share of the first line');
    // The other tests may keep the host busy.
    assert.deepEqual(findingsOf(result).filter(({ severity, rule }) => severity !== 'notice' && rule !== 'busy_host'), []);
  });
});
