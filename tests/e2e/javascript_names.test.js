// Names read from the heap of a Node that was started with no flag.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { GRAPH, declared, impossibleStacks, javaScriptFrames, namedShare } = require('./lib/call_graph');
const { attach } = require('./lib/nodeprof');
const { defaultNode, matrix } = require('./lib/nodes');
const { weigh } = require('./lib/parse');
const { fixture, scratch, startWorkload } = require('./lib/process');

async function profile(t, node, phases, flags = []) {
  const workload = await startWorkload(t, 'names/graph.js', { node, flags });
  const nodeprof = await attach(t, workload, ['-e', 'cpu', '-F', 997, '--symbols', 'heap']);
  for (const phase of phases) await workload.ask(phase);
  const result = await nodeprof.stop();
  t.diagnostic(`${(100 * namedShare(result.stacks)).toFixed(2)}% of JavaScript frames named`);
  assert.deepEqual(impossibleStacks(result.stacks), []);
  assert.doesNotMatch(result.stderr, /cannot read/);
  return result;
}

for (const node of matrix) {
  test(`every kind of function has its name, file and line on ${node.name}`, async (t) => {
    const { stacks, metrics } = await profile(t, node, ['churn 300', 'worker 300', 'kinds 800', 'wasm 200', 'backtrack 200']);
    const seen = new Set(stacks.flatMap(javaScriptFrames).map(({ name, file, line }) => `${name} ${file}:${line}`));
    const expected = [
      ...[...declared].filter(([, { isBrief }]) => !isBrief).map(([line, { name }]) => `${name} ${GRAPH}:${line}`),
      'evaluated <eval>:2',
      `fromModule ${fixture('names/módulo uno.mjs')}:2`,
    ];
    assert.deepEqual(expected.filter((frame) => !seen.has(frame)), []);
    // Churn is left out: on a busy machine its functions can die before they are read.
    assert.ok(namedShare(stacks.filter((stack) => weigh([stack], /^kinds /))) > 0.99);

    const shareOf = (inner, outer) => weigh(stacks.filter((stack) => weigh([stack], outer)), inner) / weigh(stacks, outer);
    assert.ok(shareOf(/^mix .*_\[i\]$/, /^kinds /) > 0.3, 'an inlined function is a frame');
    assert.ok(shareOf(/^\/\^\(a\+\)\+b\$\//, /^backtrack /) > 0.5, 'a regular expression shows its pattern');
    for (const name of [/^run( wasm:|$|_)/, /^wasm-function\[2\]/, /^spin/]) assert.ok(shareOf(name, /^wasm \//) > 0.5, `${name}`);
    assert.ok(weigh(stacks, /^outer1\d{6} /) > 0, 'a worker has names of its own');
    assert.ok(weigh(stacks, /^Builtins_JSEntry/) > 0);
    assert.equal(metrics.find('nodejs_version_info')[0].labels.version, `v${node.version}`);
  });

  test(`no name is wrong while code and functions move and die on ${node.name}`, async (t) => {
    const { stacks } = await profile(t, node, ['churn 900', 'kinds 200'], ['--stress-compaction']);
    for (const name of [/^churn \//, /^kinds \//]) assert.ok(weigh(stacks, name) > 0, `${name}`);
  });
}

test('functions that carry coverage data are named', async (t) => {
  const workload = await startWorkload(t, 'names/graph.js', { env: { NODE_V8_COVERAGE: scratch(t) } });
  const nodeprof = await attach(t, workload, ['-e', 'cpu', '-F', 499]);
  await workload.ask('kinds 300');
  const { stacks } = await nodeprof.stop();
  assert.deepEqual(impossibleStacks(stacks), []);
  assert.ok(weigh(stacks, /^burn \//) > weigh(stacks, /^run \//) / 2);
});

test('a Node whose layout cannot be derived is named from its perf map, with a warning', async (t) => {
  const original = defaultNode.libnode ?? defaultNode.path;
  const binary = fs.readFileSync(original);
  const name = 'v8dbg_class_Script__line_ends__';
  assert.ok(binary.includes(name));
  for (let at; (at = binary.indexOf(name)) >= 0;) binary.write('v8dbg_class_Future', at);
  const changed = path.join(scratch(t), path.basename(original));
  fs.writeFileSync(changed, binary, { mode: 0o755 });
  const options = defaultNode.libnode ? { env: { LD_PRELOAD: changed, LD_LIBRARY_PATH: path.dirname(original) } } : { node: { path: changed } };

  const workload = await startWorkload(t, 'shares.js', { ...options, flags: ['--perf-basic-prof'] });
  const nodeprof = await attach(t, workload, ['-e', 'cpu', '-F', 499]);
  await workload.ask('spend 400');
  const { stacks, stderr } = await nodeprof.stop();
  assert.match(stderr, /cannot read JavaScript names from the heap of \d+: .*v8dbg_class_Script__line_ends__.* perf map/);
  assert.ok(weigh(stacks, /^sixty \/.*shares\.js:\d+_\[j\]$/) > 0);
});
