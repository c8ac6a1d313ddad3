// Allocation, against the sizes of the objects that the workload makes.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { attach } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { assertNear, total, weigh } = require('./lib/parse');
const { startWorkload } = require('./lib/process');

for (const node of matrix) {
  test(`bytes are charged to the functions that allocate them on ${node.name}`, async (t) => {
    const workload = await startWorkload(t, 'alloc_workload.js', { node });
    const nodeprof = await attach(t, workload, ['-e', 'alloc']);
    const truth = await workload.ask();
    const { stacks, metrics } = await nodeprof.stop();
    const bytes = (name) => weigh(stacks, new RegExp(`^${name} `));
    const whole = total(Object.values(truth));

    assertNear(bytes('allocateMuch') / (bytes('allocateMuch') + bytes('allocateLittle')), 0.8, 0.05, 'the share');
    assertNear(weigh(stacks), whole, whole * 0.2, 'the total');
    for (const name of ['allocateFast', 'allocateLarge', 'allocateKept'])
      assertNear(bytes(name), truth[name], truth[name] * 0.4, name);
    assert.deepEqual(metrics.find('nodeprof_probe_up', { event: 'alloc' }).filter(({ value }) => !value), []);
  });
}
