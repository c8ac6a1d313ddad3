// The `deopt` event, against V8's own --trace-deopt.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { attach } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { weigh } = require('./lib/parse');
const { fixture, scratch, startWorkload } = require('./lib/process');

const SOURCE = fixture('deopts.js');
const PLANTED = ['add', 'measure', 'pick'];
const lineOf = (name) => fs.readFileSync(SOURCE, 'utf8').split('\n').findIndex((text) => text.endsWith(`// ${name}`)) + 1;

for (const node of matrix) {
  test(`each deopt has V8's function and reason, and its place, on ${node.name}`, async (t) => {
    const log = path.join(scratch(t), 'trace');
    const flags = ['--allow-natives-syntax', '--trace-deopt', '--redirect-code-traces', `--redirect-code-traces-to=${log}`];
    const workload = await startWorkload(t, 'deopts.js', { node, flags });
    const nodeprof = await attach(t, workload, ['-e', 'deopt'], { outputs: ['folded', 'jsonl'] });
    workload.send();
    await workload.waitFor(/done/, 'stderr');
    const { events: all, stacks } = await nodeprof.stop();

    // Node's own functions may give up too, and before attach.
    const events = all.filter((event) => PLANTED.includes(event.function));
    const traced = [...fs.readFileSync(log, 'utf8').matchAll(/reason: (.*?)\): begin\. deoptimizing .*?<JSFunction (\w+)/g)]
      .filter(([, , name]) => PLANTED.includes(name));
    assert.deepEqual(traced.map(([, , name]) => name), PLANTED);
    assert.deepEqual(
      events.map((event) => [event.function, event.reason, event.tier, event.stack.find((frame) => frame.function_line).function]),
      traced.map(([, reason, name]) => [name, reason, 'turbofan', name]),
    );
    // Before Node 20, V8 forgets at once what it had inlined.
    const inlined = node.major < 20 ? [undefined, undefined, undefined] : [SOURCE, lineOf('measure'), 'readX'];
    assert.deepEqual(
      events.map((event) => [event.file, event.line, event.inlined_function]),
      [[SOURCE, lineOf('add'), undefined], inlined, [SOURCE, lineOf('pick'), undefined]],
    );
    assert.equal(weigh(stacks), all.length);
  });
}
